"""What each kernel of a plan asks of the hardware."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from onnxscan.analyses.cost import Costs, Work
from onnxscan.analyses.predict.plan import Plan
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.model import Node
from onnxscan.ops.entry import Kind
from onnxscan.ops.kernels.draft import Draft, Kernel
from onnxscan.ops.kernels.loops import Loop, loops_of
from onnxscan.ops.kernels.sorts import Matrix, Sort, matrix_of, sort_of
from onnxscan.ops.traffic import operands


class Demand(NamedTuple):
    """Over all the times that the kernel runs."""

    node: Node
    sort: Sort
    dtype: int
    macs: int
    flops: int
    loops: tuple[Loop, ...]
    """On a CPU, for one launch."""
    traffic: int
    unavoidable: int
    """The traffic that no fusion could save: that of weights, and of the model's inputs and outputs."""
    launches: int
    matrix: Matrix | None


def demands_of(plan: Plan, costs: Costs, on_gpu: bool) -> list[Demand]:
    """A kernel that is not fully counted is left out, so the result is then a lower bound."""
    counter, found = _Demands(plan, costs, on_gpu), []
    for kernel in plan.draft.kernels:
        if not kernel.is_view and kernel.kind is not Kind.CONTROL_FLOW:
            with suppress(*NO_RESULT):
                if demand := counter.demand_of(kernel):
                    found.append(demand)
    if not on_gpu and not plan.draft.is_compiled:
        found += _bookkeeping(plan.draft, {demand.node for demand in found})
    return found


def _bookkeeping(draft: Draft, working: set[Node]) -> Iterator[Demand]:
    """Its nodes have no rows in a table, so each launch stands on the next node that works, or else on the last."""
    hosts = [op for op in draft.graph.ops if op.node in working]
    places = [draft.places[op] for op in hosts]
    launches: Counter[Node] = Counter()
    for op in draft.bookkeeping():
        host = hosts[min(bisect(places, draft.places[op]), len(hosts) - 1)] if hosts else op
        launches[host.node] += op.repeat or 0
    for node, count in launches.items():
        yield Demand(
            node, Sort.COPY, 0, macs=0, flops=0, loops=(), traffic=0, unavoidable=0, launches=count, matrix=None
        )


class _Demands:
    def __init__(self, plan: Plan, costs: Costs, on_gpu: bool) -> None:
        self.plan, self.costs, self.on_gpu = plan, costs, on_gpu
        graph = plan.draft.graph
        self.visits = Counter(op.node for op in graph.ops) if len(graph.ops) > len(graph.last_visits) else {}
        self.ends = {*graph.inputs, *graph.outputs}

    def _work(self, op: Operation) -> Work | None:
        """A node whose passes through a loop differ has an op for each, which gets an equal part."""
        work, visits = self.costs.of_nodes.get(op.node, Work()), self.visits.get(op.node, 1)
        return work if work is None or visits == 1 else Work(*(figure // visits for figure in work))

    def demand_of(self, kernel: Kernel) -> Demand | None:
        works = [work for op in kernel.ops if (work := self._work(op))]
        repeat = kernel.lead.repeat
        if len(works) < len(kernel.ops) or repeat is None:
            return None
        macs = sum(work.macs for work in works)
        moved = {tensor: repeat * self.plan.nbytes(tensor) for tensor in (*kernel.reads, *kernel.writes)}
        for op, work in zip(kernel.ops, works, strict=True):
            self._limit_to_what_is_touched(op, work, moved)
        varying = [*self.plan.draft.varying(kernel), *kernel.writes]
        weights = sum(moved.values()) - sum(moved[tensor] for tensor in varying)
        ends = sum(moved[tensor] for tensor in varying if tensor in self.ends)
        self.ends.difference_update(varying)
        flops = sum(work.flops for work in works)
        runs, largest = max(repeat, 1), max((tensor.size for tensor in varying), default=0)
        sort, loops, matrix = self._way_of_working(kernel, macs // runs, flops // runs, largest)
        return Demand(
            node=kernel.lead.node,
            sort=sort,
            dtype=self.plan.dtype_of(kernel.lead.inputs[0] if kernel.lead.inputs else kernel.lead.output),
            macs=macs,
            flops=flops,
            loops=loops,
            traffic=sum(moved.values()),
            unavoidable=weights + ends,
            launches=repeat,
            matrix=matrix,
        )

    def _way_of_working(
        self, kernel: Kernel, macs: int, flops: int, largest: int
    ) -> tuple[Sort, tuple[Loop, ...], Matrix | None]:
        """A kernel that fits none of the rules is still priced, by its FLOPs and its traffic."""
        try:
            sort = sort_of(kernel, macs > 0, self.on_gpu)
            loops = () if self.on_gpu else tuple(loops_of(kernel, sort, macs, flops, largest))
            return sort, loops, matrix_of(kernel, macs) if macs else None
        except NO_RESULT:
            return Sort.ARITHMETIC, (), None

    def _limit_to_what_is_touched(self, op: Operation, work: Work, moved: dict[Tensor, int]) -> None:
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
