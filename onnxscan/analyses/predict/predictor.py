"""Predictions for one model and target, at one size after another."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from onnx import TensorProto

from onnxscan.analyses.cost import Costs
from onnxscan.analyses.predict.latency import Timing, timing_of
from onnxscan.analyses.predict.loading import PROCESS, estimated_loading
from onnxscan.analyses.predict.memory import Cache, Memory, on_a_cpu, on_a_gpu
from onnxscan.analyses.predict.notes import gaps_in, notes_on
from onnxscan.analyses.predict.plan import DTYPES, Plan
from onnxscan.analyses.predict.rates import Rates, error_of
from onnxscan.graph.ir import Graph
from onnxscan.ops.kernels.compiler import as_a_compiler_runs
from onnxscan.ops.kernels.onnxruntime import Provider, as_onnxruntime_runs
from onnxscan.report.predict import Predicted
from onnxscan.targets.find import uncalibrated_cpu
from onnxscan.targets.options import PredictionOptions
from onnxscan.targets.target import Target

if TYPE_CHECKING:
    from onnxscan.analyses.predict.session import Session

_MOST_FOR_A_SESSION = 1 << 30
"""Bytes of weights. Loading more would take longer than a scan should."""


class Prediction(NamedTuple):
    whole: Predicted
    timing: Timing | None


class Predictor:
    def __init__(self, prediction: PredictionOptions, first: Graph) -> None:
        """A session, if one is started, is of the `first` graph."""
        self.prediction, self.target, self._first = prediction, prediction.target, first
        self.rates = Rates.of_target(prediction.target, prediction.engine) if prediction.target.has_rates else None
        self._provider = provider_of(self.target)
        # On a CPU, onnxruntime converts shorter floats and computes in float32.
        self._dtype = DTYPES.get(prediction.dtype or "") if self.target.is_gpu else TensorProto.FLOAT

    def plan_of(self, graph: Graph) -> Plan:
        return Plan(as_onnxruntime_runs(graph, self._provider), self._dtype)

    def memory_of(self, plan: Plan, cache: Cache | None = None) -> Memory:
        if self.target.is_gpu:
            return on_a_gpu(plan, self.target, cache)
        if self._session is None:
            process = round(self.target.overhead_mb * 1e6) if self.target.overhead_mb else PROCESS
            return on_a_cpu(plan, estimated_loading(plan, process), cache)
        return on_a_cpu(self._session.plan_at(plan.draft.graph) or plan, self._session.loading, cache)

    def timing_of(self, plan: Plan, costs: Costs) -> Timing | None:
        if self.rates is None:
            return None
        if self.prediction.engine == "compiled":
            plan = Plan(as_a_compiler_runs(plan.draft.graph, self._provider.block), self._dtype)
        return timing_of(plan, costs, self.rates)

    @cached_property
    def _session(self) -> "Session | None":
        """This machine can stand for a CPU with the same blocks of channels."""
        model = self._first.model
        if self.target.is_gpu or self.prediction.dtype or model.why_weights_are_missing:
            return None
        if self.target.channel_block != uncalibrated_cpu().channel_block:
            return None
        if sum(stored.nbytes for stored in model.stored()) > _MOST_FOR_A_SESSION:
            return None
        from onnxscan.analyses.predict.session import start_session  # It takes a while to import.

        return start_session(self._first)

    @property
    def method(self) -> str:
        return "static" if self._session is None else "session"

    def predict(self, graph: Graph, costs: Costs) -> Prediction:
        plan = self.plan_of(graph)
        memory, timing = self.memory_of(plan), self.timing_of(plan, costs)
        gaps = list(gaps_in(graph))
        complete = costs.complete and not plan.has_unknown_sizes and not gaps
        whole = Predicted(
            target=self.target.name,
            method=self.method,
            complete=complete,
            dtype=self.prediction.dtype,
            engine=self.prediction.engine,
            peak_bytes=memory.peak,
            peak_range_bytes=(memory.low, memory.high if complete else None),
            causes=memory.causes,
            capacity_bytes=self.target.memory_bytes,
            fits=fits(memory, self.target.memory_bytes, complete),
            latency_ms=timing and in_ms(timing.seconds),
            latency_range_ms=timing and self.range_of(timing.seconds, timing.launch_share, timing.floor, complete),
            floor_ms=timing and in_ms(timing.floor),
            bounds=timing.shares if timing else {},
            peak_gflops=timing and round(timing.peak / 1e9, 3),
            bandwidth_gb_s=self.target.bandwidth_gb_s,
            notes=(*gaps, *notes_on(self.prediction)),
        )
        return Prediction(whole, timing)

    def range_of(self, seconds: float, launch_share: float, floor: float, complete: bool) -> tuple[float, float | None]:
        below, above = error_of(self.target, self.prediction.engine, launch_share)
        return in_ms(max(floor, seconds * below)), in_ms(seconds * above) if complete else None


def provider_of(target: Target) -> Provider:
    return Provider(target.is_gpu, None if target.is_gpu else target.channel_block)


def in_ms(seconds: float) -> float:
    return round(1000 * seconds, 6)


def fits(memory: Memory, capacity: int | None, complete: bool) -> bool | None:
    if capacity is None:
        return None
    if memory.peak > capacity:
        return False
    return True if complete and memory.high <= capacity else None
