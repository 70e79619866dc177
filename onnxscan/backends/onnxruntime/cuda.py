"""onnxruntime's CUDA provider."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from onnxscan.backends import constants
from onnxscan.backends.allocator import Allocator, Footprint, MemoryUse, Scenario
from onnxscan.backends.arena import Arena
from onnxscan.backends.backend import Refusal, Rejection
from onnxscan.backends.constants import CUDA_HIGH, CUDA_LIKELY, CUDA_LOW, CudaMemoryCase
from onnxscan.backends.kernels.chains import fuse_chains
from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph, Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.kernels.quantised import fuse_packed_weights
from onnxscan.backends.onnxruntime.cuda_scratch import CudaScratch
from onnxscan.backends.onnxruntime.fusions import ON_ALL_PROVIDERS, ON_CUDA
from onnxscan.backends.onnxruntime.loading import Loading
from onnxscan.backends.onnxruntime.placement import CudaPlacement, deciding_op
from onnxscan.backends.onnxruntime.provider import Onnxruntime
from onnxscan.backends.onnxruntime.releases.table import Release, releases
from onnxscan.backends.onnxruntime.releases.wheels import has_code_for
from onnxscan.backends.onnxruntime.support import Support
from onnxscan.backends.onnxruntime.usage import usage_of
from onnxscan.backends.pricing.cpu import CpuRoofline
from onnxscan.backends.pricing.fallback import WithFallback
from onnxscan.backends.pricing.gpu import CudaProviderRoofline
from onnxscan.backends.pricing.interface import Pricing
from onnxscan.graph.ir import Graph, Operation
from onnxscan.hardware.target import Target
from onnxscan.ops.entry import MS, Kind
from onnxscan.runtime.provider import CUDA

_CASES = CUDA_LIKELY, CUDA_LOW, CUDA_HIGH
_CAPABILITY_OF_FLASH = 8
_IN_PLACE = "Swish", "Gelu", MS + "QuickGelu", MS + "Gelu"
"""On CUDA, these write over their input too."""
_WHOLLY_KNOWN = "Attention", MS + "Attention", MS + "MultiHeadAttention"
"""The attentions whose scratch is all that they take."""


class OnnxruntimeOnCuda(Onnxruntime):
    device = DeviceKind.GPU
    provider = CUDA
    runs_the_model = True

    @cached_property
    def support(self) -> Support:
        return Support(self.release, CUDA, self.float_type)

    @cached_property
    def placement(self) -> CudaPlacement:
        return CudaPlacement(self.support)

    def accepts(self, op: Operation) -> bool:
        return self.placement.is_on_cuda(op)

    def rejection(self, op: Operation, graph: Graph) -> Rejection:
        return self.adviser(graph).for_fallback(self.placement.verdict(op), usage_of(deciding_op(op)))

    def loading(self, graph: Graph, release: Release | None = None) -> Loading:
        loading, capability = super().loading(graph, release), self.target.compute_capability
        if not self.runs_the_model or not capability or has_code_for(release or self.release, capability):
            return loading
        reason = (
            f"the onnxruntime-gpu wheel has no code for {self.target.name}, whose compute capability is {capability}"
        )
        with_code = [each for each in releases().values() if has_code_for(each, capability)]
        usable = [each.name for each in with_code if self.loader(graph).in_release(each, CUDA).loads]
        other = f"Use onnxruntime {usable[-1]}, or build" if usable else "Build"
        refusal = Refusal(reason, f"{other} onnxruntime-gpu for this card.", needs_a_library=True)
        return Loading(False, (*loading.refusals, refusal))

    def fuse(self, graph: Graph) -> FusedGraph:
        """It runs quantisers as they are written."""
        fused = super().fuse(graph)
        fuse_packed_weights(fused)
        fuse_chains(fused, [*ON_CUDA, *ON_ALL_PROVIDERS])
        for kernel in fused.named(*_IN_PLACE):
            kernel.overwrites = next(iter(fused.varying(kernel)), None)
        return fused

    def workspace(self, kernel: Kernel, plan: Plan) -> list[int]:
        """cuDNN picks its algorithm on the GPU. The fast ones copy their tensors into a channels-last layout."""
        if kernel.kind in (Kind.CONVOLUTION, Kind.RECURRENT):
            return [sum(map(plan.nbytes, (*kernel.reads, *kernel.writes)))]
        if kernel.kind is Kind.ATTENTION and kernel.name not in _WHOLLY_KNOWN:
            return [constants.CUDA_ATTENTION_WORKSPACE * plan.nbytes(kernel.writes[0])]
        return super().workspace(kernel, plan)

    def scratch(self, kernel: Kernel, plan: Plan) -> list[int]:
        """A card that the target does not name is taken to be an old one, which needs the most."""
        has_flash = (self.target.compute_capability or 0) >= _CAPABILITY_OF_FLASH
        return CudaScratch(plan, has_flash).of(kernel)

    def allocator(self, plan: Plan) -> Allocator:
        return _CudaAllocator(self.target)

    def pricing(self) -> Pricing:
        return WithFallback(
            CudaProviderRoofline(self.target, constants.LAUNCH_TIMES.onnxruntime, constants.CUDA_PROVIDER_ERROR),
            CpuRoofline(self.host or constants.ORDINARY_HOST, constants.CPU_LAUNCH_SECONDS, constants.UNCHECKED_ERROR),
        )

    caveat = "These predictions have not met a real GPU. See docs/predictions.md."

    def notes(self) -> Iterator[str]:
        yield self.caveat
        if self.dtype in ("float16", "bfloat16"):
            yield f"onnxscan precision tells whether the results survive {self.dtype}."


class WithoutFallback(OnnxruntimeOnCuda):
    """For the memory of an engine that keeps every node on the GPU."""

    runs_the_model = False

    def accepts(self, op: Operation) -> bool:
        return True


@dataclass(frozen=True)
class _CudaAllocator(Allocator):
    """The arena holds the weights and the inputs too, and all that it holds counts."""

    target: Target

    def scenarios(self, use: MemoryUse) -> list[Scenario]:
        return [self._scenario(case, use) for case in _CASES]

    def footprint(self, use: MemoryUse, arenas: Sequence[Arena]) -> Footprint:
        peak, low, high = (
            self._overhead(case) + use.cache + arena.held for case, arena in zip(_CASES, arenas, strict=True)
        )
        slack = arenas[0].held - sum(use.weights) - sum(use.inputs) - use.activations - use.workspace
        overheads = self._overhead(CUDA_LOW), self._overhead(CUDA_HIGH)
        return Footprint(peak, min(low, peak), max(high, peak), self._overhead(CUDA_LIKELY), slack, overheads)

    def _scenario(self, case: CudaMemoryCase, use: MemoryUse) -> Scenario:
        """The runtime copies the weights in an order of its own, which packs much like that of their use.

        The smallest first is one that packs badly.
        """
        capacity = self.target.memory_bytes
        return Scenario(
            limit=None if capacity is None else capacity - self._overhead(case) - use.cache,
            resident=sorted(use.weights) if case is CUDA_HIGH else use.weights,
            inputs=use.inputs,
            workspace_factor=case.workspace_factor,
            activation_factor=case.activation_factor,
        )

    def _overhead(self, case: CudaMemoryCase) -> int:
        if self.target.overhead_mb is None:
            return case.overhead + (constants.CUDA_HOST_BYTES if self.target.unified_memory else 0)
        return round(self.target.overhead_mb * 1e6) + (constants.CUDA_OVERHEAD_MARGIN if case is CUDA_HIGH else 0)
