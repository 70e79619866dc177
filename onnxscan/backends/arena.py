"""onnxruntime's arena: regions that double in size and are never returned, from which it cuts the best fit."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxscan.backends import constants


class ArenaFull(Exception):
    """The device has no room for a request."""


@dataclass(eq=False, repr=False, slots=True)
class Region:
    size: int
    gaps: dict[int, int]
    """The size of each free stretch, by its start."""
    written: dict[int, int] = field(default_factory=dict)
    """The furthest end of what was written from each start."""

    @property
    def touched_bytes(self) -> int:
        """On a CPU, pages that were never written take no memory."""
        total = reached = 0
        for start, end in sorted(self.written.items()):
            total += max(0, end - max(start, reached))
            reached = max(reached, end)
        return total


class Chunk(NamedTuple):
    region: Region
    start: int
    size: int


def rounded(nbytes: int) -> int:
    return max(1, -(-nbytes // constants.ARENA_ALIGNMENT)) * constants.ARENA_ALIGNMENT


class Arena:
    def __init__(self, limit: int | None = None) -> None:
        self.regions: list[Region] = []
        self.held = 0
        self._limit = limit
        self._next_size = constants.ARENA_FIRST_REGION

    def take(self, nbytes: int) -> Chunk:
        """Raises OutOfMemory."""
        wanted = rounded(nbytes)
        fitting = [
            (gap, start, region) for region in self.regions for start, gap in region.gaps.items() if gap >= wanted
        ]
        size, start, region = min(fitting, key=lambda found: found[0]) if fitting else self._grow(wanted)
        del region.gaps[start]
        if size >= 2 * wanted or size - wanted >= constants.ARENA_MOST_WASTE:
            region.gaps[start + wanted] = size - wanted
            size = wanted
        region.written[start] = max(region.written.get(start, 0), start + nbytes)
        return Chunk(region, start, size)

    def give_back(self, chunk: Chunk) -> None:
        gaps = chunk.region.gaps
        size = chunk.size + gaps.pop(chunk.start + chunk.size, 0)
        start = next((start for start, gap in gaps.items() if start + gap == chunk.start), chunk.start)
        gaps[start] = chunk.start - start + size

    def _grow(self, wanted: int) -> tuple[int, int, Region]:
        was_too_small = wanted > self._next_size
        while wanted > self._next_size:
            self._next_size *= 2
        size = self._next_size
        while self._limit is not None and self.held + size > self._limit:
            size = int(size * constants.ARENA_RETRY_SHARE) // constants.ARENA_ALIGNMENT * constants.ARENA_ALIGNMENT
            if size < wanted:
                raise ArenaFull
        if not was_too_small:
            self._next_size = min(2 * self._next_size, constants.ARENA_LARGEST_STEP)
        self.regions.append(Region(size, {0: size}))
        self.held += size
        return size, 0, self.regions[-1]
