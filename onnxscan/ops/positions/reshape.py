"""Follow a track through a Reshape, which may split its axis or fold others into it."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import lcm, prod

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Shape
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.limits import check_entries
from onnxscan.ops.positions.track import Track


def reshaped(track: Track, old: Shape, new: Shape) -> tuple[Track, Fraction]:
    """Give the new track, and how many old positions make a new one. Raises Unknown if they are torn apart."""
    if any(track.margins):
        return _around_margins(track, old, new), Fraction(1)
    result, ratio = _reshaped(track, old, new)
    if track.finer:
        with suppress(Unknown):
            finer, _ = _reshaped(*track.finer, new)
            if (finer.axis, finer.outer, finer.stride) == (result.axis, result.outer, result.stride):
                return finer, ratio
    return result, ratio


def _around_margins(track: Track, old: Shape, new: Shape) -> Track:
    """Reshape a track with margins. Raises Unknown unless its axis stays as it is."""
    length = old[track.axis]
    before = prod(old[: track.axis])
    axis = next((axis for axis, size in enumerate(new) if size == length and prod(new[:axis]) == before), None)
    if axis is None:
        raise Unknown
    core = length - sum(track.margins)
    old = (*old[: track.axis], core, *old[track.axis + 1 :])
    new = (*new[:axis], core, *new[axis + 1 :])
    result, _ = _reshaped(track, old, new)
    if result.axis != axis:
        raise Unknown
    return result.settled


def _reshaped(track: Track, old: Shape, new: Shape) -> tuple[Track, Fraction]:
    before, after = prod(old[: track.axis]) * track.outer, prod(old[track.axis + 1 :])
    if old[track.axis] == track.outer:  # One position: follow it only if it stays in its place.
        axis = track.axis
        if prod(new[: axis + 1]) != before or new[axis : axis + 1] != (1,):
            raise Unknown
    else:
        axis = next(axis for axis in range(len(new)) if prod(new[: axis + 1]) > before)
    outer, rest = divmod(before, prod(new[:axis]))
    ratio = Fraction(prod(new[axis + 1 :]), after)
    if rest or new[axis] % outer or 1 not in (ratio.numerator, ratio.denominator):
        raise Unknown
    period = lcm(track.period, ratio.numerator)
    new_period = int(period / ratio)
    check_entries(period * ratio.denominator)
    by_repeat = _regroup(
        np.expand_dims(track.at(track.axis, np.arange(period)), track.axis),
        (*old[: track.axis], track.outer, period, *old[track.axis + 1 :]),
        (*new[:axis], outer, new_period, *new[axis + 1 :]),
    )
    ends = by_repeat.min(axis)
    ends = ends.repeat(new_period // ends.shape[axis], axis)
    result = replace(track, axis=axis, stride=track.stride * ratio, outer=outer).compact(ends)
    if by_repeat.shape[axis] > 1:
        result = replace(result, finer=(track, old))
    return result, ratio


def _regroup(ends: Array, old: Shape, new: Shape) -> Array:
    """Reshape as the tensor is reshaped, without spelling out the axes along which nothing changes."""
    result: list[int] = []
    start = new_start = 0
    while start < len(old) and new_start < len(new):
        stop, new_stop = start + 1, new_start + 1
        while (left := prod(old[start:stop])) != (right := prod(new[new_start:new_stop])):
            if left < right:
                stop += 1
            else:
                new_stop += 1
        if prod(ends.shape[start:stop]) == 1:
            result += [1] * (new_stop - new_start)
        else:
            check_entries(ends.size // prod(ends.shape[start:stop]) * left)
            for axis in range(start, stop):
                ends = ends.take(np.arange(old[axis]) % ends.shape[axis], axis)
            result += new[new_start:new_stop]
        start, new_start = stop, new_stop
    return ends.reshape(*result, *new[new_start:], 2)
