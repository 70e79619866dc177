"""The largest valid size that fits, from few tries, since each is a whole prediction."""

from collections.abc import Callable
from typing import NamedTuple

from onnxscan.report.sizes import ValidSizes
from onnxscan.sizing.valid import last_that_holds

_LARGEST = 1 << 31
_GUESSES = 8
"""After so many, the rest is bisected. An arena that grows in jumps can mislead every guess."""


class Largest(NamedTuple):
    size: int | None
    """It fits, and the next valid size does not. None if not even the smallest fits."""
    next_size: int | None
    """None if the model takes no larger one."""


class Trend(NamedTuple):
    """A figure that rises about evenly with the size, from which the search guesses where the limit is met."""

    figure_at: Callable[[int], int]
    limit: int
    start: int
    """The size to try first."""


def largest_that_fits(fits: Callable[[int], bool], valid: ValidSizes, trend: Trend | None = None) -> Largest:
    """Find the largest size that fits. Without a trend, the size doubles until it fails. The rest is bisected."""
    sizes = _NumberedSizes(valid)

    def fits_at(number: int) -> bool:
        return number < sizes.count and fits(sizes.at(number))

    good, bad = _along_the_trend(fits_at, sizes, trend) if trend else _by_doubling(fits_at)
    last = last_that_holds(fits_at, good, bad)
    return Largest(sizes.at(last) if last >= 0 else None, sizes.at(last + 1) if last + 1 < sizes.count else None)


def up_to_the_first_gap(
    found: Largest, fits: Callable[[int], bool], valid: ValidSizes, is_even: Callable[[int, int], bool]
) -> Largest:
    """Find the largest size up to which every size fits. An arena can pack a smaller size worse than a larger one.

    `is_even` tells of two sizes that fit whether all between them do too.
    """
    sizes = _NumberedSizes(valid)

    def first_gap(good: int, last: int) -> int | None:
        """Find the number of the first size after `good`, and up to `last`, that does not fit."""
        if fits(sizes.at(last)) and (last - good <= 1 or is_even(sizes.at(good), sizes.at(last))):
            return None
        middle = (good + last) // 2
        return last if middle == good else first_gap(good, middle) or first_gap(middle, last)

    gap = None if found.size is None else first_gap(0, sizes.number_of(found.size))
    return found if gap is None else Largest(sizes.at(gap - 1), sizes.at(gap))


class _NumberedSizes:
    """The valid sizes in order, numbered from 0."""

    def __init__(self, valid: ValidSizes) -> None:
        self._valid = valid
        self._offsets = sorted((each - valid.minimum) % valid.step for each in valid.remainders) or [0]
        self.count = self.number_of(_LARGEST if valid.maximum is None else valid.maximum) + 1

    def at(self, number: int) -> int:
        periods, place = divmod(number, len(self._offsets))
        return self._valid.minimum + periods * self._valid.step + self._offsets[place]

    def number_of(self, size: int) -> int:
        """Give the number of the last valid size up to this one."""
        periods, rest = divmod(size - self._valid.minimum, self._valid.step)
        return periods * len(self._offsets) + sum(offset <= rest for offset in self._offsets) - 1


def _by_doubling(fits_at: Callable[[int], bool]) -> tuple[int, int]:
    """Find the number of a size that fits, or -1, and that of a larger one that does not."""
    good, bad = -1, 0
    while fits_at(bad):
        good, bad = bad, 2 * bad + 1
    return good, bad


def _along_the_trend(fits_at: Callable[[int], bool], sizes: _NumberedSizes, trend: Trend) -> tuple[int, int]:
    good, bad = -1, sizes.count
    tried: list[int] = []
    while bad - good > 1 and len(tried) < _GUESSES:
        number = max(good + 1, min(sizes.number_of(_guess(tried, trend) if tried else trend.start), bad - 1))
        good, bad = (number, bad) if fits_at(number) else (good, number)
        tried.append(sizes.at(number))
    return good, bad


def _guess(tried: list[int], trend: Trend) -> int:
    """Guess the size that meets the limit, along the line through the last two sizes."""
    size = tried[-1]
    earlier_size = tried[-2] if len(tried) > 1 else size
    figure = trend.figure_at(size)
    rise = figure - trend.figure_at(earlier_size)
    if rise * (size - earlier_size) <= 0:
        return 4 * size if figure <= trend.limit else size // 4
    return size + (trend.limit - figure) * (size - earlier_size) // rise
