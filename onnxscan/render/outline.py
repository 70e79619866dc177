"""The module tree for a reader: repeats are folded, and branches are opened as deep as they matter."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from onnxscan.render.repeats import with_repeats_folded
from onnxscan.render.rows import Branch, Row, branches_of, merged
from onnxscan.report import Report

SCREENFUL = 64
"""Rows. With its header and totals, a table then stays under 100 lines."""

_NEGLIGIBLE_SHARE = 0.0001
_FEWEST_TO_OPEN = 12
_LARGE_SHARE = 0.3
"""A branch with this share is opened even if only its largest children fit."""


@dataclass(eq=False)
class _Item:
    row: Row
    children: list[Branch]
    weight: float
    shown: list["_Item"] = field(default_factory=list)


class Outline:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.hides_layers = self.has_repeats = False
        self.prefix, branches = _without_prefix(branches_of(report))
        self._top = self._items(branches, SCREENFUL, least_weight=0)
        self._open(SCREENFUL - len(self._top))

    def rows(self) -> list[Row]:
        return list(self._rows(self._top, 1))

    def _rows(self, items: list[_Item], depth: int) -> Iterator[Row]:
        for item in items:
            name = item.row.name.removeprefix(self.prefix).lstrip(". ") if self.prefix else item.row.name
            short = name if depth == 1 else item.row.short_name
            yield item.row._replace(name=name, short_name=short, depth=depth, leaf=not item.shown)
            yield from self._rows(item.shown, depth + 1)

    def _open(self, room: int) -> None:
        """The branch with the largest share first, for as long as there are rows left."""
        order = count()
        waiting = [(-item.weight, next(order), item) for item in self._top]
        heapq.heapify(waiting)
        while waiting:
            item = heapq.heappop(waiting)[2]
            if not item.children:
                continue
            if item.weight < _NEGLIGIBLE_SHARE:
                self.hides_layers = True
                continue
            is_run = len(item.children) == 1
            may_cut = item.weight >= _LARGE_SHARE and room >= _FEWEST_TO_OPEN
            inside = self._items(item.children, room if may_cut else None, item.weight if is_run else 0)
            if len(inside) + (is_run and len(self._items(inside[0].children, None, 0))) > room:
                self.hides_layers = True
                continue
            item.shown, room = inside, room - len(inside)
            for child in inside:
                heapq.heappush(waiting, (-child.weight, next(order), child))

    def _items(self, branches: list[Branch], most: int | None, least_weight: float) -> list[_Item]:
        items = [self._item(branch, least_weight) for branch in self._tidied(branches)]
        if most is None or len(items) <= most:
            return items
        self.hides_layers = True
        largest = set(sorted(items, key=lambda item: -item.weight)[: most - 1])
        others = [item.row for item in items if item not in largest]
        rest = merged(others, f"({len(others):,} smaller)", "", self._report.analyses)._replace(shape="")
        return [*(item for item in items if item in largest), _Item(rest, [], 0)]

    def _tidied(self, branches: list[Branch]) -> list[Branch]:
        folded = with_repeats_folded(branches, self._report.analyses)
        self.has_repeats |= len(folded) < len(branches)
        return _with_light_operators_merged(folded, self._report.analyses)

    def _item(self, branch: Branch, least_weight: float) -> _Item:
        """A module that holds just one thing shares a row with it."""
        row, children, is_module = branch
        while is_module and children and len(inside := self._tidied(children)) == 1:
            (inner, children, is_module), above = inside[0], row
            row = inner._replace(short_name=above.short_name + inner.name.removeprefix(above.name))
        totals, counts = self._report.totals, row.counts
        shares = (counts.flops or 0) / (totals.flops or 1), counts.params / (totals.params or 1) / 2
        return _Item(row, children, max(*shares, least_weight, 0 if counts.complete else _LARGE_SHARE))


def _without_prefix(branches: list[Branch]) -> tuple[str, list[Branch]]:
    """Leave out the modules that hold all others. A few transposes or casts may stand beside them."""
    prefix = ""
    while True:
        heavy = [branch for branch in branches if not _is_light_operator(branch)]
        if len(heavy) != 1 or not heavy[0].children or _is_list(heavy[0]):
            return prefix, branches
        prefix = heavy[0].row.name
        branches = [x for branch in branches for x in (branch.children if branch is heavy[0] else [branch])]


def _is_list(branch: Branch) -> bool:
    """Its children would be bare numbers without its name."""
    return any(child.row.name.rpartition(".")[2].isdigit() for child in branch.children)


def _is_light_operator(branch: Branch) -> bool:
    counts = branch.row.counts
    return branch.row.short_name.startswith("(") and counts.complete and not (counts.macs or counts.params)


def _with_light_operators_merged(branches: list[Branch], analyses: tuple[str, ...]) -> list[Branch]:
    """More than two kinds of them become one row, after the others."""
    light = [branch.row for branch in branches if _is_light_operator(branch)]
    if len(light) <= 2:
        return branches
    kinds = ", ".join(dict.fromkeys(row.short_name.strip("()") for row in light[:2])) + ", …"
    other = merged(light, "(other)", kinds, analyses)._replace(shape="")
    return [*(branch for branch in branches if not _is_light_operator(branch)), Branch(other, [])]
