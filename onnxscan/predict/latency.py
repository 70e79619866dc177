"""The time of a plan: the sum over its kernels, and the least that the hardware allows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.backends.pricing.interface import KernelCost, KernelTime, Pricing
from onnxscan.backends.pricing.peaks import peak_bandwidth, peak_flops
from onnxscan.graph.model import Node
from onnxscan.hardware.target import Target

BOUNDS = ("compute", "memory", "launch")


class Duration(NamedTuple):
    """In seconds."""

    by_bound: dict[str, float]
    floor: float

    @property
    def seconds(self) -> float:
        return sum(self.by_bound.values())

    @property
    def shares(self) -> dict[str, float]:
        return {bound: part / self.seconds for bound, part in self.by_bound.items()}

    @property
    def bound(self) -> str:
        return max(self.by_bound, key=self.by_bound.__getitem__)


class Timing(NamedTuple):
    """Of one run."""

    of_nodes: dict[Node, KernelTime]
    seconds: float
    shares: dict[str, float]
    floor: float
    peak: float
    """The FLOPs a second of the hardware, for the type in which most are done."""

    def repeated(self, count: float) -> Duration:
        return Duration(
            {bound: count * share * self.seconds for bound, share in self.shares.items()}, count * self.floor
        )


def one_after_the_other(durations: Sequence[Duration]) -> Duration | None:
    """None if they take no time at all."""
    bounds = dict.fromkeys([*BOUNDS, *(bound for each in durations for bound in each.by_bound)])
    by_bound = {bound: sum(each.by_bound.get(bound, 0) for each in durations) for bound in bounds}
    return Duration(by_bound, sum(each.floor for each in durations)) if any(by_bound.values()) else None


def timing_of(kernel_costs: Sequence[KernelCost], pricing: Pricing, target: Target) -> Timing:
    of_nodes: dict[Node, KernelTime] = {}
    by_bound = dict.fromkeys(BOUNDS, 0.0)
    for cost in kernel_costs:
        time = pricing.price(cost)
        by_bound[time.bound] = by_bound.get(time.bound, 0) + time.seconds
        if earlier := of_nodes.get(cost.node):
            time = KernelTime(earlier.seconds + time.seconds, max(earlier, time).bound)
        of_nodes[cost.node] = time
    seconds = sum(by_bound.values())
    shares = {bound: round(part / seconds, 4) if seconds else 0.0 for bound, part in by_bound.items()}
    at_peak = _flops_by_peak(kernel_costs, target)
    compute = sum(_fewest_flops(cost) / _peak_of(cost, target) for cost in kernel_costs if cost.macs)
    memory = sum(cost.unavoidable for cost in kernel_costs) / peak_bandwidth(target)
    peak = max(at_peak, key=at_peak.__getitem__, default=peak_flops(target, TensorProto.FLOAT))
    return Timing(of_nodes, seconds, shares, min(seconds, max(compute, memory)), peak)


def _flops_by_peak(kernel_costs: Iterable[KernelCost], target: Target) -> dict[float, int]:
    found: dict[float, int] = Counter()
    for cost in kernel_costs:
        if cost.macs:
            found[_peak_of(cost, target)] += 2 * cost.macs
    return found


def _peak_of(cost: KernelCost, target: Target) -> float:
    return peak_flops(target, cost.dtype, cost.workload.kernel_class)


def _fewest_flops(cost: KernelCost) -> float:
    return 2 * cost.macs * (cost.workload.winograd_share if cost.dtype == TensorProto.FLOAT else 1)


def in_ms(seconds: float) -> float:
    return round(1000 * seconds, 6)
