"""The inputs of a generating model, and what each holds at any point of a request.

The scan and the child that runs the model both read this, so it imports only numpy.
"""

from enum import StrEnum, auto
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Position(NamedTuple):
    """One pass of a model."""

    batch: int
    past: int
    """The tokens that came before it."""
    new: int
    source: int = 0
    """The length of the encoder's input."""
    encoded: int = 0
    """The length of the encoder's output."""


class Content(StrEnum):
    TOKENS = auto()
    FEATURES = auto()
    """Floats, such as a spectrogram or embeddings."""
    ONES = auto()
    ZEROS = auto()
    POSITIONS = auto()
    HAS_PAST = auto()
    PAST_LENGTH = auto()
    TOTAL_LENGTH = auto()
    LAST_POSITION = auto()
    BOUNDS = auto()
    """Where each sequence starts and ends in a list of tokens."""
    LAST_ROWS = auto()
    """Where the last token of each sequence is in a list of tokens."""
    BLOCK_TABLE = auto()
    ENCODED = auto()
    CACHE = auto()


class CacheKind(StrEnum):
    """How a cache gets from one step to the next."""

    SHARED = auto()
    """One buffer is both the past and the present."""
    SLIDING = auto()
    """One buffer is both the past and the present, and holds the latest tokens only."""
    PAGED = auto()
    RING = auto()
    """A few pages for the latest tokens, which are written over in turn."""
    COPIED = auto()
    """Each step writes a longer one."""
    STATE = auto()
    """Each step writes a new one of the same size."""
    CROSS = auto()
    """It is made once, from the encoder's output."""


IN_PLACE = (CacheKind.SHARED, CacheKind.SLIDING, CacheKind.PAGED, CacheKind.RING)
GROWING = (CacheKind.SHARED, CacheKind.PAGED, CacheKind.COPIED)


class Port(NamedTuple):
    name: str
    content: Content
    dtype: str
    axes: list[int | str]
    """Each is a size, or a name that `shape_at` knows."""
    cache_kind: CacheKind | None = None
    output: str | None = None
    """The output that a cache is fed from."""
    block: int = 1
    """The tokens in a block of a paged cache."""
    ring: int = 0
    """The blocks of one sequence, for a ring and for its block table."""

    def shape_at(self, at: Position) -> tuple[int, ...]:
        blocks_each = ceil((at.past + at.new) / self.block)
        sizes = {
            **at._asdict(),
            "total": at.past + at.new,
            "listed": at.batch * at.new,
            "bounds": at.batch + 1,
            "blocks_each": blocks_each,
            "blocks": at.batch * (self.ring or blocks_each),
        }
        return tuple(axis if isinstance(axis, int) else sizes[axis] for axis in self.axes)

    def value_at(self, at: Position) -> NDArray[Any]:
        """Give the value of an input that follows from the position alone."""
        shape = self.shape_at(at)
        total = at.past + at.new
        values: Any
        match self.content:
            case Content.POSITIONS:
                values = np.resize(np.arange(at.past, total), shape)
            case Content.BOUNDS:
                values = np.arange(at.batch + 1) * at.new
            case Content.LAST_ROWS:
                values = np.arange(1, at.batch + 1) * at.new - 1
            case Content.BLOCK_TABLE if self.ring:
                values = np.arange(shape[0])[:, None] * self.ring + np.arange(shape[1]) % self.ring
            case Content.BLOCK_TABLE:
                values = np.arange(np.prod(shape)).reshape(shape)
            case _:
                values = {
                    Content.ONES: 1,
                    Content.ZEROS: 0,
                    Content.HAS_PAST: at.past > 0,
                    Content.PAST_LENGTH: at.past,
                    Content.TOTAL_LENGTH: total,
                    Content.LAST_POSITION: total - 1,
                }[self.content]
        return np.full(shape, values, self.dtype)
