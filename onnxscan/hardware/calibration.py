"""What `onnxscan calibrate` measured on a device."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from onnxscan.hardware.rates import Rate

SHORTEST_TIME, HIGHEST_SPEED = 0.001, 999_900.0
"""Where the search for a rate ends, in the rate's own unit. A cost that is lower still does not show in any probe."""


class Version(IntEnum):
    """It says how the rates were solved for, and so how they must be combined."""

    OVERLAPPING = 1
    """On a CPU, arithmetic and traffic overlap as on a GPU, and the first row of a matmul comes on top of all rows."""
    ADDITIVE = 2
    """On a CPU they add up, and there are rates for rows and for the cache. On a GPU it is the same as version 1."""


@dataclass(frozen=True)
class Calibration:
    rates: Mapping[Rate, float]
    version: Version = Version.ADDITIVE
    negligible: tuple[Rate, ...] = ()
    """The other costs of their probes took all of the measured time, so these have no figure."""
    failed: tuple[Rate, ...] = ()
    """Their probes did not run, so these are estimated from the peaks."""
    speed_spread: float | None = None
    """A probe's longest time over its shortest, outliers aside, in the median over the probes."""

    def get(self, rate: Rate) -> float | None:
        return least_cost(rate) if rate in self.negligible else self.rates.get(rate)


def least_cost(rate: Rate) -> float:
    return SHORTEST_TIME if rate.is_a_time else HIGHEST_SPEED
