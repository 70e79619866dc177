"""onnxruntime's CPU provider."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from onnx import TensorProto

from onnxscan.backends import constants
from onnxscan.backends.allocator import Allocator
from onnxscan.backends.kernels.chains import fuse_chains
from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph, Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.kernels.quantised import fuse_packed_weights, fuse_quantisers
from onnxscan.backends.onnxruntime.cpu_memory import CpuAllocator, estimated_loading
from onnxscan.backends.onnxruntime.cpu_workspace import workspace_on_a_cpu
from onnxscan.backends.onnxruntime.fusions import ON_ALL_PROVIDERS, ON_THE_CPU
from onnxscan.backends.onnxruntime.layouts import use_blocked_layout, use_channels_last
from onnxscan.backends.onnxruntime.provider import Onnxruntime
from onnxscan.backends.pricing.cpu import CpuRoofline
from onnxscan.backends.pricing.interface import Pricing
from onnxscan.graph.ir import Graph, Operation
from onnxscan.graph.model import Model
from onnxscan.runtime.provider import CPU
from onnxscan.stored.find_target import uncalibrated_cpu

if TYPE_CHECKING:
    from onnxscan.backends.onnxruntime.cpu_session import LoadedSession

_MOST_FOR_A_SESSION = 1 << 30
"""Bytes of weights. Loading more would take longer than a scan should."""


class OnnxruntimeOnCpu(Onnxruntime):
    device = DeviceKind.CPU
    provider = CPU
    keeps_attention_scores = True

    @cached_property
    def _sessions(self) -> "dict[Model, LoadedSession | None]":
        return {}

    def fuse(self, graph: Graph) -> FusedGraph:
        fused, block = super().fuse(graph), self.target.channel_block
        fuse_packed_weights(fused)
        fuse_quantisers(fused, unsigned_only=block is not None)
        fuse_chains(fused, ON_ALL_PROVIDERS)
        fuse_chains(fused, ON_THE_CPU)
        use_channels_last(fused)
        if block:
            use_blocked_layout(fused, block)
        return fused

    def workspace(self, kernel: Kernel, plan: Plan) -> list[int]:
        return workspace_on_a_cpu(kernel) or super().workspace(kernel, plan)

    def allocator(self, plan: Plan) -> Allocator:
        if session := self._session(plan.fused.graph):
            return CpuAllocator(session.loading, method="session")
        stated = self.target.overhead_mb
        return CpuAllocator(estimated_loading(plan, round(stated * 1e6) if stated else constants.CPU_PROCESS_BYTES))

    def pricing(self) -> Pricing:
        return CpuRoofline(self.target, constants.CPU_LAUNCH_SECONDS, constants.UNCHECKED_ERROR)

    def overhead_launches(self, fused: FusedGraph) -> list[Operation]:
        return fused.bookkeeping()

    def saved_plan(self, graph: Graph) -> Plan | None:
        session = self._session(graph)
        return session and session.plan_at(graph)

    def notes(self) -> Iterator[str]:
        if self.dtype not in (None, "float32"):
            yield f"On a CPU, onnxruntime converts {self.dtype} to float32, so converting the model saves nothing."
            yield f"onnxscan precision tells whether the results survive {self.dtype} on a GPU."

    @property
    def float_type(self) -> int:
        """It converts shorter floats."""
        return TensorProto.FLOAT

    def _session(self, graph: Graph) -> "LoadedSession | None":
        """One serves all sizes of a model."""
        if graph.model not in self._sessions:
            self._sessions[graph.model] = self._started(graph)
        return self._sessions[graph.model]

    def _started(self, graph: Graph) -> "LoadedSession | None":
        """This machine can stand for a CPU with the same blocks of channels."""
        model = graph.model
        if self.dtype or model.why_weights_are_missing or self.target.channel_block != uncalibrated_cpu().channel_block:
            return None
        if sum(stored.nbytes for stored in model.stored()) > _MOST_FOR_A_SESSION:
            return None
        from onnxscan.backends.onnxruntime.cpu_session import start_session  # It takes a while to import.

        return start_session(graph)
