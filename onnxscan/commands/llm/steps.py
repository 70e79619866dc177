"""Sum figures over the steps of a generation, from a few of them.

A count is a polynomial of the past's length between the points where a sliding cache fills up. It is nearly always
linear, and quadratic where an export makes a whole square mask or bias for one token.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from math import comb

_DEGREES = (1, 2)


def pieces_of(steps: range, breaks: Iterable[int]) -> list[range]:
    bounds = sorted({0, len(steps), *(bisect_left(steps, point) for point in breaks)})
    return [steps[start:stop] for start, stop in pairwise(bounds)]


def exact_sum(counts_at: Callable[[int], Sequence[int]], steps: range) -> list[int]:
    """Sum the counts over all steps.

    A polynomial through the first steps must also give the middle and the last one, or the range is halved.
    """
    if len(steps) <= 4:
        return added(map(counts_at, steps))
    for degree in _DEGREES:
        differences = _differences([counts_at(step) for step in steps[: degree + 1]])
        if all(_combined(differences, place, 0) == list(counts_at(steps[place])) for place in _checked(steps)):
            return _combined(differences, len(steps), 1)
    half = len(steps) // 2
    return added([exact_sum(counts_at, steps[:half]), exact_sum(counts_at, steps[half:])])


def samples_of(steps: range) -> list[tuple[int, float]]:
    """Pick a few steps, each with how many it stands for by Simpson's rule.

    This is for times, which are no polynomials.
    """
    if len(steps) <= 4:
        return [(step, 1) for step in steps]
    middle, last = _checked(steps)
    return [(steps[0], len(steps) / 6), (steps[middle], 4 * len(steps) / 6), (steps[last], len(steps) / 6)]


def _checked(steps: range) -> tuple[int, int]:
    return len(steps) // 2, len(steps) - 1


def added(rows: Iterable[Sequence[int]]) -> list[int]:
    return [sum(column) for column in zip(*rows, strict=True)]


def _differences(rows: Sequence[Sequence[int]]) -> list[Sequence[int]]:
    """Compute Newton's forward differences of each order, at the first row."""
    found = []
    while rows:
        found.append(rows[0])
        rows = [[b - a for a, b in zip(before, after, strict=True)] for before, after in pairwise(rows)]
    return found


def _combined(differences: list[Sequence[int]], count: int, summed: int) -> list[int]:
    """Give the value `count` steps on or, if `summed` is 1, the sum of the first `count` values."""
    return added([comb(count, order + summed) * each for each in row] for order, row in enumerate(differences))
