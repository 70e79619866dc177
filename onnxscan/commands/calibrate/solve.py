"""Find the rates at which the predicted times of the probes are the measured ones."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from onnxscan.backends.pricing.interface import KernelCost
from onnxscan.hardware.calibration import Calibration, least_cost
from onnxscan.hardware.rates import READING, STREAMING, KernelClass, Rate, float16_speed, speed
from onnxscan.hardware.target import Target
from onnxscan.predict.options import PredictionOptions

_LEAST, _MOST = 1e-3, 1e6
_PASSES = 20


@dataclass(frozen=True)
class TimedProbe:
    rate: Rate
    kernel_costs: list[KernelCost]
    seconds: list[float]

    @property
    def _middle_half(self) -> list[float]:
        quarter = len(self.seconds) // 4
        return sorted(self.seconds)[quarter : len(self.seconds) - quarter]

    @cached_property
    def usual_seconds(self) -> float:
        """The mean without the slowest quarter and the fastest. A median would jump between a machine's two speeds."""
        return statistics.fmean(self._middle_half)

    @property
    def spread(self) -> float:
        """The longest of the times that count, over the shortest."""
        return self._middle_half[-1] / self._middle_half[0]

    @cached_property
    def _distinct_costs(self) -> Counter[KernelCost]:
        """The layers of a probe differ only in their nodes."""
        return Counter(cost._replace(node=self.kernel_costs[0].node) for cost in self.kernel_costs)

    def predicted_seconds(self, target: Target, rates: dict[Rate, float]) -> float:
        pricing = PredictionOptions(replace(target, calibration=Calibration(rates))).backend().pricing()
        return sum(count * pricing.price(cost).seconds for cost, count in self._distinct_costs.items())


def solve(target: Target, timed: Sequence[TimedProbe]) -> Calibration:
    """Each rate is found with the others as they stand. Further passes settle those that depend on each other."""
    shown = [each for each in timed if _shows_its_rate(target, each)]
    found = {each.rate: _LEAST if each.rate.is_a_time else _MOST for each in shown}
    for rate in list(found) * _PASSES:
        found[rate] = _solved(target, found, rate, [each for each in shown if each.rate == rate])
    negligible = tuple(rate for rate, value in found.items() if _rounded(value) == least_cost(rate))
    rates = {rate: _rounded(value) for rate, value in found.items() if rate not in negligible}
    spread = _rounded(statistics.median(each.spread for each in timed))
    return Calibration(rates, negligible=negligible, speed_spread=spread)


def _shows_its_rate(target: Target, timed: TimedProbe) -> bool:
    """A probe may run as another class of kernel on this machine, as convolutions do where there are no blocks."""
    one, other = (timed.predicted_seconds(target, {timed.rate: value}) for value in (_LEAST, _MOST))
    return one != other


def _solved(target: Target, found: dict[Rate, float], rate: Rate, timed: Sequence[TimedProbe]) -> float:
    """By bisection. A higher speed makes the time shorter, and a longer launch makes it longer."""
    low, high = _LEAST, _MOST
    for _ in range(18):
        middle = math.sqrt(low * high)
        ratios = (each.predicted_seconds(target, found | {rate: middle}) / each.usual_seconds for each in timed)
        is_too_slow = statistics.geometric_mean(ratios) > 1
        low, high = (low, middle) if is_too_slow == rate.is_a_time else (middle, high)
    return low


def with_peaks(target: Target, timed: Sequence[TimedProbe]) -> Target:
    """The peaks are the best rates of any single run."""

    def best(figure: Callable[[KernelCost], int], *rates: Rate) -> float:
        own = [each for each in timed if each.rate in rates]
        return max((sum(map(figure, each.kernel_costs)) / min(each.seconds) for each in own), default=0)

    def tflops(*rates: Rate) -> float | None:
        return _rounded(best(lambda cost: 2 * cost.macs, *rates) / 1e12) or None

    dense = KernelClass.MATMUL, KernelClass.CONV, KernelClass.POINTWISE_CONV
    return replace(
        target,
        bandwidth_gb_s=_rounded(best(lambda cost: cost.traffic, READING, STREAMING) / 1e9),
        fp32_tflops=tflops(*map(speed, dense)),
        fp16_tflops=tflops(*map(float16_speed, dense)),
        int8_tops=tflops(speed(KernelClass.INTEGER_MATMUL)),
    )


def _rounded(rate: float) -> float:
    return float(f"{rate:.4g}")
