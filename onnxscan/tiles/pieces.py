"""Where the tiles of a volume lie."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple


class Span(NamedTuple):
    """Where one tile lies along one axis."""

    kept: range
    given: range
    """The positions that the model is given: with the halo, cut off at the borders."""


def rounded_up(sizes: Sequence[int], multiples: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // multiple) * multiple for size, multiple in zip(sizes, multiples, strict=True))


def spans(length: int, tile: int, halo: int) -> Iterator[Span]:
    """Yield the span of each tile along one axis. The last may be shorter."""
    for start in range(0, length, tile):
        stop = min(start + tile, length)
        yield Span(range(start, stop), range(max(0, start - halo), min(length, stop + halo)))


def given_lengths(length: int, tile: int, halo: int) -> Counter[int]:
    """Count the tiles by the length that the model is given along one axis."""
    count = -(-length // tile)
    near_a_border = -(-halo // tile) + 1
    outer = {*range(min(near_a_border, count)), *range(max(0, count - near_a_border), count)}
    lengths = Counter(min(length, (number + 1) * tile + halo) - max(0, number * tile - halo) for number in outer)
    return lengths + Counter({tile + 2 * halo: count - len(outer)})


def input_extents(volume: Sequence[int], tile: Sequence[int], halo: Sequence[int]) -> dict[tuple[int, ...], int]:
    """Count the tiles by the extent that the model is given. The first extent is the largest."""
    axes = [given_lengths(*axis) for axis in zip(volume, tile, halo, strict=True)]
    extents = product(*(sorted(lengths, reverse=True) for lengths in axes))
    return {extent: prod(axis[length] for axis, length in zip(axes, extent, strict=True)) for extent in extents}
