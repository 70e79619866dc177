"""Predictions for one target, of one graph after another."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.analyses.cost import Costs
from onnxscan.backends import constants
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.fused_graph import DeviceKind
from onnxscan.backends.kernels.plan import Plan, TensorSizes
from onnxscan.backends.pricing.interface import KernelCost
from onnxscan.backends.pricing.peaks import notes_on_types
from onnxscan.graph.ir import DATA, Graph
from onnxscan.graph.model import Node
from onnxscan.hardware.target import Target
from onnxscan.ops.entry import ML
from onnxscan.predict.costs import kernel_costs_of
from onnxscan.predict.devices import devices_of, fallbacks_of, placement_of
from onnxscan.predict.latency import Timing, in_ms, timing_of
from onnxscan.predict.memory import KeptCache, Memory, memory_of
from onnxscan.predict.options import PredictionOptions
from onnxscan.report.predict import Placement, Predicted, PredictedMemory


class Prediction(NamedTuple):
    whole: Predicted
    timing: Timing | None
    memory: Memory
    loads: bool
    """Where it does, a refusal is one to run."""


class Predictor:
    def __init__(self, options: PredictionOptions) -> None:
        self.options, self.target = options, options.target
        self.backend = options.backend()
        self.pricing = self.backend.pricing() if self.target.has_rates else None
        self.nbytes = TensorSizes(self.backend.float_type).nbytes
        self._latest: dict[Backend, Plan] = {}

    def memory_of(self, graph: Graph, cache: KeptCache | None = None, is_rising: bool = False) -> Memory:
        backend = self.backend.memory_backend
        return memory_of(self._plan(graph, backend), backend, cache, is_rising)

    def kernel_costs(self, graph: Graph, costs: Costs) -> list[KernelCost]:
        return kernel_costs_of(self._plan(graph, self.backend), costs, self.backend)

    def timing_of(self, graph: Graph, costs: Costs) -> Timing | None:
        """None if the target has no rates."""
        return timing_of(self.kernel_costs(graph, costs), self.pricing, self.target) if self.pricing else None

    def range_ms(
        self, seconds: float, shares: Mapping[str, float], floor: float, complete: bool
    ) -> tuple[float, float | None]:
        assert self.pricing is not None
        low, high = self.pricing.error_range(shares)
        return in_ms(max(floor, seconds * low)), in_ms(seconds * high) if complete else None

    def notes(self) -> Iterator[str]:
        """What a reader of the predictions must know of their grounds, whatever the model."""
        if self.options.remark:
            yield self.options.remark
        yield from self.backend.notes()
        if self.pricing:
            yield from self.pricing.notes()
        elif self.target.name == "cpu":
            yield "For predicted times on this CPU, run onnxscan calibrate once."
        else:
            yield f"No time is predicted, as the target {self.target.name} lacks bandwidth_gb_s or fp32_tflops."

    def devices_of(self, graph: Graph) -> dict[Node, DeviceKind]:
        return devices_of(self._plan(graph, self.backend), self.backend)

    def placement_of(self, graph: Graph, costs: Costs) -> Placement | None:
        """None if every node stays on the target."""
        plan = self._plan(graph, self.backend)
        fallbacks = fallbacks_of(plan, self.backend)
        return placement_of(plan, fallbacks, costs) if fallbacks else None

    def refusal(self, graphs: Sequence[Graph]) -> str | None:
        """Why the runtime does not load or run one of these, unless it only needs a library of the user's."""
        for stage, ask in (("load", self.backend.refusals), ("run", self.backend.failures)):
            for refusal in [each for graph in graphs for each in ask(graph) if not each.needs_a_library]:
                return f"It does not {stage} in {self.backend.runtime}: {refusal.reason}. {refusal.fix}"
        return None

    def _notes_on(self, graphs: Sequence[Graph], placement: Placement | None) -> Iterator[str]:
        """Those for this model, after the general ones."""
        yield from self.notes()
        if self.pricing:
            dtype_of = TensorSizes(self.backend.float_type).dtype_of
            tensors = (tensor for graph in graphs for op in graph.ops if op.origin is DATA for tensor in op.outputs)
            yield from notes_on_types(self.target, set(map(dtype_of, tensors)))
        if needy := [each for graph in graphs for each in self.backend.refusals(graph) if each.needs_a_library]:
            yield f"It loads only with a library of yours, as {needy[0].reason}."
        if placement and self.pricing:
            yield f"Nodes on the CPU are priced on {_described(self.options.host)}."

    def memory_figures(
        self, memory: Memory, graphs: Sequence[Graph], placement: Placement | None, is_counted: bool
    ) -> PredictedMemory:
        """Of a process that runs these graphs."""
        gaps = list(dict.fromkeys(gap for graph in graphs for gap in _gaps_in(graph)))
        complete, refusal = is_counted and memory.has_all_sizes and not gaps, self.refusal(graphs)
        return PredictedMemory(
            target=self.target.name,
            method=memory.method,
            complete=complete,
            dtype=self.options.dtype,
            engine=self.options.engine,
            peak_bytes=memory.peak,
            peak_range_bytes=(memory.low, memory.high if complete else None),
            causes=memory.causes,
            capacity_bytes=self.target.memory_bytes,
            fits=None if refusal else memory.fits(self.target.memory_bytes, complete),
            notes=(*gaps, *self._notes_on(graphs, placement)),
            runtime=self.backend.runtime,
            refusal=refusal,
            placement=placement,
        )

    def predict(self, graph: Graph, costs: Costs) -> Prediction:
        memory, timing = self.memory_of(graph), self.timing_of(graph, costs)
        common = self.memory_figures(memory, [graph], self.placement_of(graph, costs), costs.complete)
        whole = Predicted(
            **vars(common),
            latency_ms=timing and in_ms(timing.seconds),
            latency_range_ms=timing and self.range_ms(timing.seconds, timing.shares, timing.floor, common.complete),
            floor_ms=timing and in_ms(timing.floor),
            bounds=timing.shares if timing else {},
            peak_gflops=timing and round(timing.peak / 1e9, 3),
            bandwidth_gb_s=self.target.bandwidth_gb_s,
            _source=self.target.source,
        )
        return Prediction(whole, timing, memory, all(each.needs_a_library for each in self.backend.refusals(graph)))

    def _plan(self, graph: Graph, backend: Backend) -> Plan:
        """Memory and time mostly read the same one."""
        if backend not in self._latest or self._latest[backend].fused.graph is not graph:
            self._latest[backend] = backend.plan(graph)
        return self._latest[backend]


def _described(host: Target | None) -> str:
    if host:
        return f"the host {host.name}"
    usual = constants.ORDINARY_HOST
    return f"{usual.name}, with {usual.fp32_tflops} TFLOPS and {usual.bandwidth_gb_s} GB/s. --host names another"


def _gaps_in(graph: Graph) -> Iterator[str]:
    """Why the predictions are only lower bounds, although all is counted."""
    if any(note.code == "worst_case_branch" for note in graph.diagnostics):
        yield (
            "The predictions are lower bounds, since a branch that is not counted may take more. "
            "In a scan, --value can settle which is taken."
        )
    has_text = any(tensor.dtype == TensorProto.STRING for tensor in (*graph.inputs, *graph.outputs))
    if has_text or graph.ops_where(lambda node: node.key.startswith(ML)):
        yield (
            "The predictions are lower bounds, since onnxruntime's time and memory for text and for the operators "
            "of classical machine learning are not modelled. Use --measure."
        )
