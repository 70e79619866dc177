"""The largest size that fits, from few predictions, since each replays a whole pass."""

from collections.abc import Callable

from onnxscan.sizing.valid import last_that_holds

_GUESSES = 8
"""After so many, the rest is bisected. An arena that grows in jumps can mislead every guess."""


def largest_within(capacity: int, bytes_at: Callable[[int], int], start: int, most: int) -> int:
    """A size that fits while the next does not, or `most`. 0 if none fits."""
    good, bad = 0, most + 1
    tried: list[tuple[int, int]] = []
    size = min(start, most)
    while bad - good > 1 and len(tried) < _GUESSES:
        needed = bytes_at(size)
        tried.append((size, needed))
        good, bad = (size, bad) if needed <= capacity else (good, size)
        size = max(good + 1, min(_guess(tried, capacity), bad - 1))
    return last_that_holds(lambda size: bytes_at(size) <= capacity, good, bad)


def _guess(tried: list[tuple[int, int]], capacity: int) -> int:
    """Memory rises about evenly, so go on along the line through the last two sizes."""
    size, needed = tried[-1]
    earlier_size, earlier_needed = tried[-2] if len(tried) > 1 else tried[-1]
    if (needed - earlier_needed) * (size - earlier_size) <= 0:
        return 4 * size if needed <= capacity else size // 4
    return size + (capacity - needed) * (size - earlier_size) // (needed - earlier_needed)
