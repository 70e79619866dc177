"""The parts of an output: groups of values on clearly different scales, such as scores beside boxes or a mask."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from onnxscan.graph.weights import Array

_GAP = 20
"""The ratio between two neighbouring scales from which they are of different parts."""
_LEAST_MASK, _MASK_SPREAD = 50, 4
"""A mask is at least so large, and its largest value at most so many times its smallest."""
_SAME_SIZE = 0.01
_ENOUGH_VALUES, _LEAST_COORDINATE = 8, 10
_NEAR_ZERO = 0.1
_RECORD_WIDTHS = range(3, 9)
"""The widths of records in a row, such as x, y and a score for each keypoint."""


class OutputPart(NamedTuple):
    axis: int | None
    members: Array
    """Its places along that axis. Without an axis, a flag for each value."""
    size: int
    norm: float
    """What its distance is a share of."""

    def sum_of(self, values: Array) -> float:
        if self.axis is None:
            return float(values.sum(where=self.members))
        return float(values.take(self.members, self.axis).sum())


def parts_of(output: Array) -> list[OutputPart]:
    """Split an output into parts, of which the first is the whole.

    They may overlap, and leave out what is not finite.
    """
    is_finite = np.isfinite(output)
    sizes = np.abs(np.where(is_finite, output, 0), dtype=np.float64)
    is_plain = is_finite & ~masked_in(output)
    plain = np.where(is_plain, sizes, 0)
    parts = [OutputPart(None, is_finite, int(is_finite.sum()), float(np.linalg.norm(sizes)))]
    if not np.array_equal(is_plain, is_finite):
        parts.append(_part(None, is_plain, plain[is_plain], scale=1))
    for axis in [axis for axis, length in enumerate(output.shape) if length > 1]:
        parts += _parts_along(axis, plain, is_plain)
    return [*parts, *(_part(None, flags, sizes[flags], scale=1) for flags in _scores_beside_coordinates(output))]


def _scores_beside_coordinates(output: Array) -> Iterator[Array]:
    """Flag the values from 0 to 1 that fill neighbouring columns, or come again at a fixed distance in a row."""
    if output.ndim == 0 or not output.max(initial=0) >= _GAP:
        return
    tables = [(output, axis) for axis in range(output.ndim)]
    tables += [(output.reshape(-1, width), 1) for width in _RECORD_WIDTHS if output.shape[-1] % width == 0]
    for table, axis in [(table, axis) for table, axis in tables if table.size >= _ENOUGH_VALUES * table.shape[axis]]:
        others = tuple(each for each in range(table.ndim) if each != axis)
        is_a_score = ((table > 0) & (table <= 1)).all(others, keepdims=True)
        columns = np.flatnonzero(is_a_score)
        if len(columns) and np.ptp(columns) < len(columns):
            yield np.broadcast_to(is_a_score, table.shape).reshape(output.shape)


def masked_in(output: Array) -> Array:
    """Flag the finite values that are of one sign or one size, and far above all others, wherever they stand."""
    sizes = np.abs(np.where(np.isfinite(output), output, 0), dtype=np.float64)
    is_masked = np.zeros(output.shape, bool)
    while (largest := sizes.max(initial=0, where=~is_masked)) >= _LEAST_MASK:
        is_top = ~is_masked & (sizes >= largest / _MASK_SPREAD)
        is_rest = ~is_masked & ~is_top
        is_far_above = sizes.min(initial=largest, where=is_top) >= _GAP * sizes.max(initial=0, where=is_rest)
        is_of_one_sign = len(np.unique(np.sign(output[is_top]))) == 1
        is_alike = (is_of_one_sign and sizes[is_rest].any()) or np.ptp(sizes[is_top]) < _SAME_SIZE * largest
        if not (is_rest.any() and is_far_above and is_alike):
            break
        is_masked |= is_top
    return is_masked


def _parts_along(axis: int, sizes: Array, is_plain: Array) -> Iterator[OutputPart]:
    """Yield the groups of places along an axis that lie on a smaller scale than others.

    A few values say little of a scale, so then only a run of small ones beside coordinates counts, and no zeros.
    """
    others = tuple(each for each in range(sizes.ndim) if each != axis)
    counts = is_plain.sum(others)
    scales = np.sqrt(np.square(sizes).sum(others) / np.maximum(counts, 1))
    order = np.argsort(scales)
    order = order[counts[order] > 0]
    cuts = 1 + np.flatnonzero(scales[order[1:]] > _GAP * scales[order[:-1]])
    if counts.max() < _ENOUGH_VALUES:
        cuts = cuts[scales[order[cuts]] >= _LEAST_COORDINATE]
    for start, end in pairwise([0, *cuts]):
        members = np.sort(order[start:end])
        if counts.max() >= _ENOUGH_VALUES or (np.ptp(members) < len(members) and scales[members].any()):
            yield _part(axis, members, sizes.take(members, axis), scale=min(1.0, float(scales.max())))


def _part(axis: int | None, members: Array, sizes: Array, scale: float) -> OutputPart:
    """Make a part. The nearer it is to zero, the more it is judged on the rest's `scale`, not on its own noise."""
    nearness = max(0.0, 1 - float(sizes.max(initial=0)) / (_NEAR_ZERO * scale))
    return OutputPart(axis, members, sizes.size, max(float(np.linalg.norm(sizes)), nearness * scale * sizes.size**0.5))


def is_a_distribution(output: Array) -> bool:
    """Whether the values are probabilities that sum to 1 along some axis, as the output of a softmax does."""
    if output.ndim == 0 or not (output >= 0).all():
        return False
    axes = [axis for axis, length in enumerate(output.shape) if length > 1]
    return any(np.allclose(output.sum(axis, np.float64), 1, atol=0.01) for axis in axes)
