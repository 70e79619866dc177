"""What onnxruntime's providers have in common as back ends."""

from functools import cached_property
from typing import ClassVar, Self

from onnxscan.backends.backend import Backend, Refusal
from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.advice import Adviser
from onnxscan.backends.onnxruntime.dimension_names import reused_names
from onnxscan.backends.onnxruntime.loading import Loader, Loading
from onnxscan.backends.onnxruntime.releases.table import Release, newest
from onnxscan.backends.onnxruntime.run_limits import failures_in
from onnxscan.backends.onnxruntime.support import Support
from onnxscan.graph.ir import Graph, Operation
from onnxscan.graph.model import Model
from onnxscan.hardware.target import Target
from onnxscan.runtime.provider import CPU, ProviderKind


class Onnxruntime(Backend):
    provider: ClassVar[ProviderKind]

    def __init__(
        self, target: Target, dtype: str | None = None, host: Target | None = None, release: Release | None = None
    ) -> None:
        """Predictions are for the newest release in the tables, so that they are the same on every machine."""
        super().__init__(target, dtype, host)
        self.release = release or newest()
        self.runtime = f"onnxruntime {self.release.name}"
        self._loaders: dict[Model, Loader] = {}
        self._advisers: dict[Model, Adviser] = {}

    @property
    def name(self) -> str:
        return self.provider.title

    def in_release(self, release: Release) -> Self:
        return type(self)(self.target, self.dtype, self.host, release)

    def workspace(self, kernel: Kernel, plan: Plan) -> list[int]:
        """What a loop stacks is there twice, since the results of its passes are copied together at the end."""
        op = kernel.lead
        if kernel.name == "Loop":
            return [plan.nbytes(tensor) for tensor in op.outputs[max(0, len(op.node.inputs) - 2) :]]
        if kernel.name == "Scan":
            states = len(op.node.inputs) - op.attributes.integer("num_scan_inputs", 0)
            return [plan.nbytes(tensor) for tensor in op.outputs[states:]]
        return []

    def refusals(self, graph: Graph) -> tuple[Refusal, ...]:
        return self.with_advice(self.loading(graph).refusals, graph)

    def with_advice(self, refusals: tuple[Refusal, ...], graph: Graph) -> tuple[Refusal, ...]:
        """Those of its own release that have no fix yet share one."""
        advice = "" if all(each.fix for each in refusals) else self.adviser(graph).for_loading()
        return tuple(each._replace(fix=each.fix or advice) for each in refusals)

    def failures(self, graph: Graph) -> tuple[Refusal, ...]:
        return (*failures_in(graph, self.release, self.provider_of), *reused_names(graph))

    def provider_of(self, op: Operation) -> ProviderKind:
        return self.provider if self.accepts(op) else CPU

    def loading(self, graph: Graph, release: Release | None = None) -> Loading:
        """In its own release, or in another. The answer is the same at every size."""
        return self.loader(graph).in_release(release or self.release, self.provider)

    def adviser(self, graph: Graph) -> Adviser:
        if graph.model not in self._advisers:
            self._advisers[graph.model] = Adviser(self.loader(graph), self.support)
        return self._advisers[graph.model]

    @cached_property
    def support(self) -> Support:
        return Support(self.release, self.provider)

    def loader(self, graph: Graph) -> Loader:
        if graph.model not in self._loaders:
            self._loaders[graph.model] = Loader(graph)
        return self._loaders[graph.model]
