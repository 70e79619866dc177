"""The time of a plan: a roofline for each kernel, and its launch.

On a GPU, arithmetic and traffic overlap in part, so a kernel takes the root of the sum of their squares, and not just
the longer of the two. A CPU core mostly waits for its data, so with its calibration the two add up.
"""

from collections import Counter
from collections.abc import Iterable
from math import hypot
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.analyses.cost import Costs
from onnxscan.analyses.predict.demand import Demand, demands_of
from onnxscan.analyses.predict.plan import Plan
from onnxscan.analyses.predict.rates import Rates, has_all_cpu_rates
from onnxscan.graph.model import Node
from onnxscan.ops.kernels.sorts import Sort

BOUNDS = ("compute", "memory", "launch")


class Time(NamedTuple):
    seconds: float
    bound: str


class Timing(NamedTuple):
    of_nodes: dict[Node, Time]
    seconds: float
    shares: dict[str, float]
    floor: float
    peak: float
    """The FLOPs a second of the hardware, for the type in which most are done."""

    @property
    def launch_share(self) -> float:
        return self.shares["launch"]


def time_of(demand: Demand, rates: Rates) -> Time:
    compute = _seconds_to_compute(demand, rates)
    memory = rates.seconds_to_move(demand.unavoidable, demand.traffic - demand.unavoidable)
    launch = demand.launches * rates.launch_of(demand.sort)
    parts = dict(zip(BOUNDS, (compute, memory, launch), strict=True))
    work = compute + memory if has_all_cpu_rates(rates.target) else hypot(compute, memory)
    return Time(launch + work, max(parts, key=parts.__getitem__))


def _seconds_to_compute(demand: Demand, rates: Rates) -> float:
    in_loops = demand.launches * sum(map(rates.seconds_in, demand.loops))
    if demand.matrix:
        return in_loops + rates.seconds_to_multiply(demand.sort, demand.dtype, demand.flops, demand.matrix)
    return in_loops or demand.flops / rates.plain


def timing_of(plan: Plan, costs: Costs, rates: Rates) -> Timing:
    demands = demands_of(plan, costs, rates.target.is_gpu)
    of_nodes: dict[Node, Time] = {}
    by_bound = dict.fromkeys(BOUNDS, 0.0)
    for demand in demands:
        time = time_of(demand, rates)
        by_bound[time.bound] += time.seconds
        if earlier := of_nodes.get(demand.node):
            time = Time(earlier.seconds + time.seconds, max(earlier, time).bound)
        of_nodes[demand.node] = time
    seconds = sum(by_bound.values())
    shares = {bound: round(part / seconds, 4) if seconds else 0.0 for bound, part in by_bound.items()}
    at_peak = _flops_by_peak(demands, rates)
    compute = sum(flops / peak for peak, flops in at_peak.items())
    memory = sum(demand.unavoidable for demand in demands) / rates.peak_bandwidth
    peak = max(at_peak, key=at_peak.__getitem__, default=rates.peak(TensorProto.FLOAT, on_integers=False))
    return Timing(of_nodes, seconds, shares, min(seconds, max(compute, memory)), peak)


def _flops_by_peak(demands: Iterable[Demand], rates: Rates) -> dict[float, int]:
    found: dict[float, int] = Counter()
    for demand in demands:
        if demand.macs:
            found[rates.peak(demand.dtype, demand.sort is Sort.INTEGER_MATMUL)] += 2 * demand.macs
    return found
