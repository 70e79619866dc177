"""Make a case as small as it can be while it still shows a difference."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from onnxscan.commands.deconv.case import DeconvCase
from onnxscan.graph.faults import Mismatch

_MOST_TRIES = 300
_SMALLEST = {"size": 1, "kernel": 1, "stride": 1, "dilation": 1, "padding": 0, "output_padding": 0}


def shrink(case: DeconvCase, differs: Callable[[DeconvCase], bool]) -> DeconvCase | None:
    """The result has seeded weights. None if the difference needs the model's own."""
    case = replace(case, node=None, weights={})
    tried = {case}
    if not differs(case):
        return None
    while len(tried) < _MOST_TRIES:
        for candidate in _smaller(case):
            if candidate not in tried:
                tried.add(candidate)
                if differs(candidate):
                    case = candidate
                    break
        else:
            break
    return case


def _smaller(case: DeconvCase) -> Iterator[DeconvCase]:
    """The valid cases that are one step simpler. A target shape keeps its distance from the uncropped size."""
    cuts = [full - target for full, target in zip(case.uncropped(), case.target_shape or (), strict=False)]
    for change, dropped in _changes(case):
        try:
            candidate = replace(replace(case, **change), target_shape=None)
            if cuts and "target_shape" not in change:
                kept = [cut for axis, cut in enumerate(cuts) if axis != dropped]
                fulls = replace(candidate, padding=(0,) * 2 * candidate.rank).uncropped()
                candidate = replace(candidate, target_shape=tuple(map(int.__sub__, fulls, kept)))
            candidate.windows()
        except Mismatch:
            continue
        yield candidate


def _changes(case: DeconvCase) -> Iterator[tuple[dict[str, Any], int | None]]:
    """Each with the axis that it drops, if any."""
    for change in (
        {"batch": 1, "in_channels": 1, "out_channels": 1, "groups": 1},
        {"in_channels": case.groups, "out_channels": case.groups},
        {"in_channels": max(case.groups, case.in_channels // 2)},
        {"out_channels": max(case.groups, case.out_channels // 2)},
        *({"batch": 1}, {"groups": 1}, {"bias": False}, {"auto_pad": "NOTSET"}, {"target_shape": None}, {"seed": 0}),
    ):
        yield dict(change), None
    for axis in range(case.rank if case.rank > 1 else 0):
        yield (
            {name: tuple(v for i, v in enumerate(getattr(case, name)) if i % case.rank != axis) for name in _SMALLEST},
            axis,
        )
    for name, least in _SMALLEST.items():
        values = getattr(case, name)
        for axis in range(case.rank):
            most = max(values[axis :: case.rank])
            for limit in (least, max(least, most // 2), max(least, most - 1)):
                yield {name: tuple(min(v, limit) if i % case.rank == axis else v for i, v in enumerate(values))}, None
