"""Find the rates at which the predicted times of the probes are the measured ones."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from onnxscan.analyses.predict.demand import Demand
from onnxscan.analyses.predict.latency import time_of
from onnxscan.analyses.predict.rates import READING, STREAMING, Rates
from onnxscan.targets.target import Target

_LEAST, _MOST = 1e-3, 1e6
_PASSES = 20


@dataclass(frozen=True)
class Timed:
    key: str
    demands: list[Demand]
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
    def _distinct_demands(self) -> Counter[Demand]:
        """The layers of a probe differ only in their nodes."""
        return Counter(demand._replace(node=self.demands[0].node) for demand in self.demands)

    def predicted_seconds(self, rates: Rates) -> float:
        return sum(count * time_of(demand, rates).seconds for demand, count in self._distinct_demands.items())


def with_rates(target: Target, timed: Sequence[Timed]) -> Target:
    """Each rate is found with the others as they stand. Further passes settle those that depend on each other."""
    timed = [each for each in timed if _shows_its_rate(target, each)]
    found = {each.key: _LEAST if _is_a_time(each.key) else _MOST for each in timed}
    for key in list(found) * _PASSES:
        found[key] = _solved(target, found, key, [each for each in timed if each.key == key])
    return replace(target, measured={key: _rounded(rate) for key, rate in found.items()})


def _shows_its_rate(target: Target, timed: Timed) -> bool:
    """A probe may run as another sort of kernel on this machine, as convolutions do where there are no blocks."""
    one, other = (timed.predicted_seconds(_rates(target, {timed.key: rate})) for rate in (_LEAST, _MOST))
    return one != other


def _rates(target: Target, measured: dict[str, float]) -> Rates:
    return Rates.of_target(replace(target, measured=measured), "onnxruntime")


def _is_a_time(key: str) -> bool:
    return key.endswith(("_us", "_ns"))


def _solved(target: Target, found: dict[str, float], key: str, timed: Sequence[Timed]) -> float:
    """By bisection. A higher rate makes the time shorter, and a longer launch makes it longer."""
    low, high = _LEAST, _MOST
    for _ in range(18):
        middle = math.sqrt(low * high)
        rates = _rates(target, found | {key: middle})
        is_too_slow = statistics.geometric_mean(x.predicted_seconds(rates) / x.usual_seconds for x in timed) > 1
        low, high = (low, middle) if is_too_slow == _is_a_time(key) else (middle, high)
    return low


def with_peaks(target: Target, timed: Sequence[Timed]) -> Target:
    """The peaks are the best rates of any single run."""

    def best(figure: Callable[[Demand], int], *keys: str) -> float:
        own = [each for each in timed if each.key in keys]
        return max((sum(map(figure, each.demands)) / min(each.seconds) for each in own), default=0)

    def tflops(*sorts: str) -> float | None:
        return _rounded(best(lambda demand: 2 * demand.macs, *(f"{sort}_gflops" for sort in sorts)) / 1e12) or None

    floats = "matmul", "conv", "pointwise_conv"
    return replace(
        target,
        bandwidth_gb_s=_rounded(best(lambda demand: demand.traffic, READING, STREAMING) / 1e9),
        fp32_tflops=tflops(*floats),
        fp16_tflops=tflops(*(f"fp16_{sort}" for sort in floats)),
        int8_tops=tflops("integer_matmul"),
    )


def _rounded(rate: float) -> float:
    return float(f"{rate:.4g}")
