"""What onnxruntime's providers have in common as back ends."""

from onnxscan.backends.backend import Backend, Refusal
from onnxscan.backends.kernels.fused_graph import DeviceKind, Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.loading import Loader
from onnxscan.backends.onnxruntime.releases.table import Release, newest
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.targets.target import Target


class Onnxruntime(Backend):
    def __init__(
        self, target: Target, dtype: str | None = None, host: Target | None = None, release: Release | None = None
    ) -> None:
        """Predictions are for the newest release in the tables, so that they are the same on every machine."""
        super().__init__(target, dtype, host)
        self.release = release or newest()
        self.runtime = f"onnxruntime {self.release.name}"
        self._refusals: dict[Model, tuple[Refusal, ...]] = {}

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
        """They are the same at every size."""
        if graph.model not in self._refusals:
            loading = Loader(graph).in_release(self.release, on_cuda=self.device is DeviceKind.GPU)
            self._refusals[graph.model] = loading.refusals
        return self._refusals[graph.model]
