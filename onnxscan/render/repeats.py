"""Find runs of numbered modules that are the same block, such as the layers of a transformer."""

from collections.abc import Iterator

from onnxscan.render.rows import Branch, Row, merged

_DIGITS = "0123456789"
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
    stem, number = _stem_and_number(before.row.name)
    if number is None or _stem_and_number(after.row.name) != (stem, number + 1):
        return False
    a, b = before.row.counts, after.row.counts
    if (before.row.type, before.row.shape, a.complete) != (after.row.type, after.row.shape, b.complete):
        return False
    if before.children or after.children:
        earlier_parts, parts = _parts(before), _parts(after)
        if not (parts <= earlier_parts if tolerance else parts == earlier_parts):
            return False
    work, earlier_work = b.macs or b.flops or 0, a.macs or a.flops or 0
    is_as_large = a.buffers == b.buffers and abs(a.params - b.params) <= tolerance * (b.params + b.buffers)
    return is_as_large and abs(earlier_work - work) <= tolerance * work


def _stem_and_number(name: str) -> tuple[str, int | None]:
    stem = name.rstrip(_DIGITS)
    return stem, int(name[len(stem) :]) if 0 < len(name) - len(stem) <= 9 else None


def _parts(branch: Branch) -> set[str]:
    """The names of its children that hold parameters."""
    return {child.row.name.removeprefix(branch.row.name) for child in branch.children if child.row.counts.params}


def _folded(run: list[Branch], analyses: tuple[str, ...]) -> Branch:
    first, last = run[0].row, run[-1].row
    last_number = last.name.removeprefix(last.name.rstrip(_DIGITS))
    span = f"–{last_number} ×{len(run)}"
    row = merged([branch.row for branch in run], first.name + span, first.type, analyses)
    is_first_typical = (first.counts.params, first.counts.macs) == (last.counts.params, last.counts.macs)
    example = run[0 if is_first_typical else 1]
    example = example._replace(row=example.row._replace(short_name=_with_container(example.row)))
    return Branch(row._replace(short_name=_with_container(first) + span), [example] if example.children else [])


def _with_container(row: Row) -> str:
    """`layers.0` says more than `0`."""
    return ".".join(row.name.split(".")[-2:]) if row.short_name.isdigit() else row.short_name
