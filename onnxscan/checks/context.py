"""What every check is given."""

from dataclasses import dataclass
from functools import cached_property

from onnxscan.analyses.cost import Costs
from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.cuda import OnnxruntimeOnCuda
from onnxscan.backends.onnxruntime.loading import Loader, Loading
from onnxscan.checks.runtime import Runtime
from onnxscan.graph.ir import Graph
from onnxscan.infer.inference import Inference
from onnxscan.infer.inputs import Sizes
from onnxscan.predict.devices import fallbacks_of
from onnxscan.targets.target import Target


@dataclass(eq=False, repr=False)
class CheckContext:
    inference: Inference
    sizes: Sizes
    graph: Graph
    costs: Costs
    runtime: Runtime
    gpu: Target | None = None
    """Without one, the checks are for the CPU provider."""
    dtype: str | None = None
    reads_weights: bool = True

    @cached_property
    def loader(self) -> Loader:
        return Loader(self.graph)

    @cached_property
    def loading(self) -> Loading:
        """What the newest tables refuse, a later release may load, unless the file is damaged."""
        loading = self.loader.in_release(self.runtime.release, on_cuda=self.gpu is not None)
        if loading.loads is False and self.runtime.is_newer_than_the_tables:
            lasting = tuple(each for each in loading.refusals if each.is_damage or each.needs_a_library)
            return Loading(False if lasting else None, lasting)
        return loading

    @cached_property
    def cuda(self) -> OnnxruntimeOnCuda | None:
        """None if there is no GPU, no table for it, or no session in which to place nodes."""
        refusals = self.loader.in_release(self.runtime.release, on_cuda=True).refusals if self.gpu else ()
        if self.gpu and self.runtime.release.has_cuda_table and all(each.needs_a_library for each in refusals):
            return OnnxruntimeOnCuda(self.gpu, self.dtype, release=self.runtime.release)
        return None

    @cached_property
    def plan(self) -> Plan:
        assert self.cuda is not None
        return self.cuda.plan(self.graph)

    @property
    def fallbacks(self) -> list[Kernel]:
        return fallbacks_of(self.plan, self.cuda) if self.cuda else []
