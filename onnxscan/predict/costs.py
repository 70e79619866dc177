"""What each kernel of a plan asks of the hardware."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from onnxscan.analyses.cost import Costs, NodeCost
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph, Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.pricing.interface import KernelCost, Pricing, Workload
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.model import Node
from onnxscan.ops.entry import Kind
from onnxscan.ops.traffic import operands


def kernel_costs_of(plan: Plan, costs: Costs, backend: Backend) -> list[KernelCost]:
    """A kernel that is not fully counted is left out, so the result is then a lower bound."""
    counter, found = _KernelCounter(plan, costs, backend.pricing()), []
    for kernel in plan.fused.kernels:
        if not kernel.is_view and kernel.kind is not Kind.CONTROL_FLOW:
            with suppress(*NO_RESULT):
                if cost := counter.cost_of(kernel):
                    found.append(cost)
    if launched := backend.overhead_launches(plan.fused):
        found += _bare_launches(launched, plan.fused, {cost.node for cost in found})
    return found


def _bare_launches(ops: list[Operation], fused: FusedGraph, working: set[Node]) -> Iterator[KernelCost]:
    """Their nodes have no rows in a table, so each launch stands on the next node that works, or else on the last."""
    hosts = [op for op in fused.graph.ops if op.node in working]
    places = [fused.places[op] for op in hosts]
    launches: Counter[tuple[Node, DeviceKind]] = Counter()
    for op in ops:
        host = hosts[min(bisect(places, fused.places[op]), len(hosts) - 1)] if hosts else op
        launches[host.node, fused.device_of(op)] += op.repeat or 0
    for (node, device), count in launches.items():
        yield KernelCost(node, device, count)


class _KernelCounter:
    def __init__(self, plan: Plan, costs: Costs, pricing: Pricing) -> None:
        self.plan, self.costs, self.pricing = plan, costs, pricing
        graph = plan.fused.graph
        self.visits = Counter(op.node for op in graph.ops) if len(graph.ops) > len(graph.last_visits) else {}
        self.ends = {*graph.inputs, *graph.outputs}

    def _work(self, op: Operation) -> NodeCost | None:
        """A node whose passes through a loop differ has an op for each, which gets an equal part."""
        work, visits = self.costs.of_nodes.get(op.node, NodeCost()), self.visits.get(op.node, 1)
        return work if work is None or visits == 1 else NodeCost(*(figure // visits for figure in work))

    def cost_of(self, kernel: Kernel) -> KernelCost | None:
        works = [work for op in kernel.ops if (work := self._work(op))]
        repeat = kernel.lead.repeat
        if len(works) < len(kernel.ops) or repeat is None:
            return None
        macs = sum(work.macs for work in works)
        moved = {tensor: repeat * self.plan.nbytes(tensor) for tensor in (*kernel.reads, *kernel.writes)}
        for op, work in zip(kernel.ops, works, strict=True):
            self._limit_to_what_is_touched(op, work, moved)
        varying = [*self.plan.fused.varying(kernel), *kernel.writes]
        weights = sum(moved.values()) - sum(moved[tensor] for tensor in varying)
        ends = sum(moved[tensor] for tensor in varying if tensor in self.ends)
        self.ends.difference_update(varying)
        flops = sum(work.flops for work in works)
        runs, largest = max(repeat, 1), max((tensor.size for tensor in varying), default=0)
        return KernelCost(
            node=kernel.lead.node,
            device=kernel.device,
            launches=repeat,
            workload=self._workload(kernel, macs // runs, flops // runs, largest),
            dtype=self.plan.dtype_of(kernel.lead.inputs[0] if kernel.lead.inputs else kernel.lead.output),
            macs=macs,
            flops=flops,
            traffic=sum(moved.values()),
            unavoidable=weights + ends,
        )

    def _workload(self, kernel: Kernel, macs: int, flops: int, largest: int) -> Workload:
        """A kernel that fits none of the rules is still priced, by its FLOPs and its traffic."""
        try:
            return self.pricing.workload(kernel, macs, flops, largest)
        except NO_RESULT:
            return Workload()

    def _limit_to_what_is_touched(self, op: Operation, work: NodeCost, moved: dict[Tensor, int]) -> None:
        """A lookup reads a few rows of its table, and attention only the filled part of its cache."""
        tensors = list(dict.fromkeys((*operands(op), *op.outputs)))
        repeat = op.repeat or 0
        untouched = repeat * sum(tensor.nbytes for tensor in tensors) - work.bytes_moved
        if untouched <= 0 or not work.bytes_moved:
            return
        most = max(tensor.nbytes for tensor in tensors)
        large = [tensor for tensor in tensors if 2 * tensor.nbytes > most and tensor is not op.output]
        whole = repeat * sum(tensor.nbytes for tensor in large)
        for tensor in [tensor for tensor in large if tensor in moved]:
            moved[tensor] = moved[tensor] * max(0, whole - untouched) // whole
