"""Fit a few constants between 0 and 1 to published times."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

Constants = TypeVar("Constants", bound=NamedTuple)


def best_constants(start: Constants, ratios: Sequence[Callable[[Constants], float]]) -> Constants:
    """One at a time, in ever smaller steps, for the least mean error in the logarithm of predicted over real time."""

    def loss(constants: Constants) -> float:
        return statistics.fmean(abs(math.log(ratio(constants))) for ratio in ratios)

    best, least = start, loss(start)
    for step in (1.5, 1.5, 1.2, 1.2, 1.07, 1.07, 1.02):
        for name in start._fields:
            for factor in (step, 1 / step):
                tried = best._replace(**{name: min(1, getattr(best, name) * factor)})
                if (error := loss(tried)) < least:
                    best, least = tried, error
    return best
