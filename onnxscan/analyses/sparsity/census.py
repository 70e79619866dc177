"""Count the zeros of one weight, and the patterns in them that hardware can use."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from onnxscan.graph.stream import Stream
from onnxscan.graph.weights import CHUNK, Array
from onnxscan.ops.entry import WeightLayout
from onnxscan.report.sparsity import WeightStructure

_BLOCK = 4
_INFINITY_BITS = {"float16": 0x7C00, "bfloat16": 0x7F80}


class Census(NamedTuple):
    size: int
    zeros: int
    structure: WeightStructure


def take_census(weight: WeightLayout, advance: Callable[[int], None]) -> Census:
    values, summed = weight
    shape, inner = values.shape, summed[0] if summed else None
    zeros = zero_blocks = zero_channels = non_finite = 0
    two_of_four = inner is not None and shape[inner] % _BLOCK == 0
    still_zero: Any = True
    for slab in _slabs(values, _BLOCK if values.axis == inner else 1):
        is_zero, bad = _classify(slab)
        count = int(np.count_nonzero(is_zero))
        zeros, non_finite = zeros + count, non_finite + bad
        two_of_four &= 2 * count >= slab.size
        if inner is not None and (count >= _BLOCK or two_of_four):
            per_block = _zeros_per_block(is_zero, inner)
            zero_blocks += int(np.count_nonzero(per_block == _BLOCK))
            two_of_four = two_of_four and bool(per_block.min(initial=_BLOCK) >= 2)
        empty = count >= prod(slab.shape[axis] for axis in summed) and is_zero.all(summed)
        if values.axis in summed:
            still_zero = still_zero & empty
        else:
            zero_channels += int(np.count_nonzero(empty))
        advance(slab.size)
    size = prod(shape)
    structure = WeightStructure(
        two_of_four=two_of_four,
        blocks=0 if inner is None else size // shape[inner] * (shape[inner] // _BLOCK),
        zero_blocks=zero_blocks,
        channels=prod(length for axis, length in enumerate(shape) if axis not in summed),
        zero_channels=int(np.count_nonzero(still_zero)) if values.axis in summed else zero_channels,
        non_finite=non_finite,
    )
    return Census(size, zeros, structure)


def count_non_finite(values: Stream) -> int:
    return sum(_classify(slab)[1] for slab in _slabs(values, 1))


def _slabs(values: Stream, unit: int) -> Iterator[Array]:
    row = prod(values.shape) // max(1, values.shape[values.axis])
    return values.slabs(max(1, CHUNK // max(1, row * unit)) * unit)


def _classify(slab: Array) -> tuple[Array, int]:
    """Which values are zero, of either sign, and how many are NaN or infinite."""
    if infinity := _INFINITY_BITS.get(slab.dtype.name):  # numpy would convert each one to compare it.
        magnitude = slab.view(np.uint16) & 0x7FFF
        return magnitude == 0, int(np.count_nonzero(magnitude >= infinity))
    if slab.dtype.type.__module__ != "numpy":
        slab = slab.astype(np.float32)
    return slab == 0, slab.size - int(np.count_nonzero(np.isfinite(slab)))


def _zeros_per_block(is_zero: Array, axis: int) -> Array:
    length = is_zero.shape[axis] // _BLOCK * _BLOCK
    rows = is_zero.reshape(prod(is_zero.shape[:axis]), is_zero.shape[axis], -1)[:, :length]
    if rows.shape[2] == 1:  # Four flags in a row are one word, and this product sums its bytes into the highest.
        return (np.ascontiguousarray(rows[..., 0]).view(np.uint32) * np.uint32(0x01010101)) >> 24
    ones = rows.view(np.uint8)
    return ones[:, 0::4] + ones[:, 1::4] + ones[:, 2::4] + ones[:, 3::4]
