"""Find runs of numbered modules that are the same block, such as the layers of a transformer."""

import re
from collections.abc import Iterator

from onnxscan.render.rows import Branch, Row, merged

_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})")
_A_LITTLE = 0.05
"""The first of a run may differ from the others by this share, as when it alone holds a bias for positions."""


def with_repeats_folded(branches: list[Branch], analyses: tuple[str, ...]) -> list[Branch]:
    """A run becomes one branch with their sum, whose only child is one of them."""
    runs = {id(run[0]): run for run in _runs([branch for branch in branches if branch.is_module])}
    later = {id(branch) for run in runs.values() for branch in run[1:]}
    return [_folded(runs[id(x)], analyses) if id(x) in runs else x for x in branches if id(x) not in later]


def _runs(modules: list[Branch]) -> Iterator[list[Branch]]:
    groups: list[list[Branch]] = []
    for module in modules:
        if groups and _follows(groups[-1][-1], module, tolerance=0):
            groups[-1].append(module)
        else:
            groups.append([module])
    for before, group in zip([[], *groups], groups, strict=False):
        if len(group) > 1 and len(before) == 1 and _follows(before[0], group[0], _A_LITTLE):
            group = before + group
        if len(group) > 2 or (len(group) == 2 and group[0].children):
            yield group


def _follows(before: Branch, after: Branch, tolerance: float) -> bool:
    first, second = (_NUMBERED.fullmatch(branch.row.name) for branch in (before, after))
    if not (first and second and first[1] == second[1] and int(first[2]) + 1 == int(second[2])):
        return False
    a, b = before.row.counts, after.row.counts
    if (before.row.type, before.row.shape, a.complete) != (after.row.type, after.row.shape, b.complete):
        return False
    if not _parts(after) <= _parts(before) or (not tolerance and _parts(before) != _parts(after)):
        return False
    pairs = (a.params + a.buffers, b.params + b.buffers), (a.macs or a.flops or 0, b.macs or b.flops or 0)
    return a.buffers == b.buffers and all(abs(x - y) <= tolerance * y for x, y in pairs)


def _parts(branch: Branch) -> set[str]:
    """The names of its children that hold parameters."""
    return {child.row.name.removeprefix(branch.row.name) for child in branch.children if child.row.counts.params}


def _folded(run: list[Branch], analyses: tuple[str, ...]) -> Branch:
    first, last = run[0].row, run[-1].row
    last_number = last.name.removeprefix(last.name.rstrip("0123456789"))
    span = f"–{last_number} ×{len(run)}"
    row = merged([branch.row for branch in run], first.name + span, first.type, analyses)
    is_first_typical = (first.counts.params, first.counts.macs) == (last.counts.params, last.counts.macs)
    example = run[0 if is_first_typical else 1]
    example = example._replace(row=example.row._replace(short_name=_with_container(example.row)))
    return Branch(row._replace(short_name=_with_container(first) + span), [example] if example.children else [])


def _with_container(row: Row) -> str:
    """`layers.0` says more than `0`."""
    return ".".join(row.name.split(".")[-2:]) if row.short_name.isdigit() else row.short_name
