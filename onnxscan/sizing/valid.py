"""The sizes that a model takes along one dimension, from one size that it is known to take.

They are taken to repeat with some period between a minimum and a maximum, as strides and tables make them do.
"""

from collections.abc import Callable, Iterator, Sequence
from math import isqrt

from onnxscan.report.sizes import ValidSizes
from onnxscan.sizing.space import Fits

_FAR = (1 << 13, 1 << 19, 1 << 20)
"""A model that takes sizes this much larger is said to have no maximum.

The nearer ones are needed since positions are not computed, and so not held against their table, at the farthest.
"""

_STRIDES = (1, 2, 3, 5, 9, 17, 33, 65)
"""Steps up from a valid size. A pattern made by strides of 2 fails at one of them."""

_PERIODS = (*range(2, 65), 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512)


def valid_sizes(fits: Fits, known: int) -> ValidSizes:
    """Find the minimum, the maximum and the period of the sizes that fit. `known` is one that does."""
    step, remainders = 1, [0]
    gap = next((known + stride for stride in _STRIDES if not fits(known + stride)), None)
    if gap is not None:
        end = last_that_holds(fits, known, gap)
        periods = sorted({*_PERIODS, *_divisors(end), *_divisors(known)})
        step = next((period for period in periods if _repeats(fits, end, period)), 1)
        remainders = _remainders(fits, end, step) if step > 1 else [0]

    def size_at(index: int) -> int:
        """Give the size with this number, where the sizes of the pattern are numbered in order."""
        periods, place = divmod(index, len(remainders))
        return periods * step + remainders[place]

    def fits_at(index: int) -> bool:
        return fits(size_at(index))

    start = max(index for index in range(len(remainders)) if size_at(index) <= known % step or index == 0)
    start += known // step * len(remainders)
    first = 0 if size_at(0) or fits(0) else 1
    if start > first and not fits_at(start - 1):
        lowest = start
    elif fits_at(first) and fits_at(min(first + 1, start)):
        lowest = first
    else:
        lowest = last_that_holds(fits_at, start, first)
    if step == 1 and gap is not None:
        highest: int | None = last_that_holds(fits, known, gap)
    else:
        far = (start + distance // step * len(remainders) for distance in _FAR)
        too_far = next((index for index in far if not fits_at(index)), None)
        highest = None if too_far is None else last_that_holds(fits_at, start, too_far)
    return ValidSizes(
        minimum=size_at(lowest),
        maximum=None if highest is None else size_at(highest),
        step=step,
        remainders=tuple(remainders) if len(remainders) > 1 else (),
    )


def last_that_holds(holds: Callable[[int], bool], good: int, bad: int) -> int:
    """Bisect for the last number that holds on the way from `good` to `bad`, in either direction."""
    while abs(bad - good) > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good


def _divisors(size: int) -> set[int]:
    """Find the divisors other than 1. A model that cuts its input into frames takes the multiples of one of them."""
    small = [number for number in range(1, isqrt(min(size, _FAR[-1])) + 1) if size % number == 0]
    return {*small, *(size // number for number in small)} - {1}


def _repeats(fits: Fits, end: int, period: int) -> bool:
    """Whether a run of valid sizes that ends at `end` comes again: twice above it or, near a maximum, below it."""

    def ends_a_run(size: int) -> bool:
        return fits(size) and not fits(size + 1)

    if ends_a_run(end + period):
        return ends_a_run(end + 2 * period) or ends_a_run(end - period)
    return end - 2 * period > 0 and ends_a_run(end - period) and ends_a_run(end - 2 * period)


def _remainders(fits: Fits, end: int, period: int) -> list[int]:
    top = end + period if fits(end + period) else end
    if period <= 64:
        sizes: Sequence[int] = [size for size in range(top - period + 1, top + 1) if fits(size)]
    else:  # Too many to try, so there is taken to be one run in each period.
        sizes = range(last_that_holds(fits, top, top - period + 1), top + 1)
    return sorted(size % period for size in sizes)


def nearest(fits: Fits, wanted: int, known: int) -> list[int]:
    """Find the closest sizes below and above `wanted` that fit, where there are any. `known` is a size that does."""
    found = []
    for direction in (-1, 1):
        if (size := next(filter(fits, _outwards(wanted, known, direction)), None)) is not None:
            found.append(last_that_holds(fits, size, wanted))
    return found


def _outwards(wanted: int, known: int, direction: int) -> Iterator[int]:
    """Give the next few sizes, then those a usual stride away from the known one, and last that one."""
    sizes = {wanted + direction * distance for distance in range(1, 9)}
    for period in (12, 14, 16, 24, 28, 32, 48, 64, 128, 256, *_divisors(known)):
        sizes.add(wanted + direction * ((direction * (known - wanted)) % period))
    beyond = [size for size in {*sizes, known} if direction * (size - wanted) > 0]
    return iter(sorted(beyond, key=lambda size: abs(size - wanted)))
