"""What onnxruntime's providers have in common as back ends."""

from onnxscan.backends.backend import Backend, Refusal
from onnxscan.backends.kernels.fused_graph import DeviceKind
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

    def refusals(self, graph: Graph) -> tuple[Refusal, ...]:
        """They are the same at every size."""
        if graph.model not in self._refusals:
            loading = Loader(graph).in_release(self.release, on_cuda=self.device is DeviceKind.GPU)
            self._refusals[graph.model] = loading.refusals
        return self._refusals[graph.model]
