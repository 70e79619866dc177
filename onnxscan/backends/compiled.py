"""torch.compile, in broad strokes. Its memory is taken to be onnxruntime's."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from onnxscan.backends import constants
from onnxscan.backends.allocator import Allocator
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.chains import Chain, fuse_chains
from onnxscan.backends.kernels.compiling import fuse_attention, fuse_light_kernels, read_with_strides
from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.kernels.quantised import fuse_packed_weights, fuse_quantisers
from onnxscan.backends.onnxruntime.cpu import OnnxruntimeOnCpu
from onnxscan.backends.onnxruntime.cuda import WithoutFallback
from onnxscan.backends.onnxruntime.fusions import FOLDED
from onnxscan.backends.onnxruntime.layouts import block_convolutions
from onnxscan.backends.pricing.cpu import CpuRoofline
from onnxscan.backends.pricing.gpu import GpuRoofline
from onnxscan.backends.pricing.interface import Pricing
from onnxscan.graph.ir import Graph

_BIASES = [Chain(None, "MatMul Add", lambda fused, kernels: len(fused.varying(kernels[1])) == 1)]


class Compiled(Backend):
    memory_like: ClassVar[type[Backend]]
    """Whose memory is shown."""

    @cached_property
    def memory_backend(self) -> Backend:
        return self.memory_like(self.target, self.dtype)

    @property
    def float_type(self) -> int | None:
        return self.memory_backend.float_type

    def fuse(self, graph: Graph) -> FusedGraph:
        fused = FusedGraph(graph, self.device_of, is_compiled=True)
        fuse_packed_weights(fused)
        fuse_quantisers(fused)
        fuse_chains(fused, [*FOLDED, *_BIASES])
        self.fuse_into_layers(fused)
        read_with_strides(fused)
        fuse_light_kernels(fused)
        fuse_attention(fused)
        return fused

    def fuse_into_layers(self, fused: FusedGraph) -> None:
        """What a convolution or a matmul does besides, on its way out."""

    def allocator(self, plan: Plan) -> Allocator:
        return self.memory_backend.allocator(plan)

    def notes(self) -> Iterator[str]:
        return self.memory_backend.notes()


class CompiledOnGpu(Compiled):
    device, memory_like = DeviceKind.GPU, WithoutFallback

    def pricing(self) -> Pricing:
        return GpuRoofline(self.target, constants.LAUNCH_TIMES.kernel, constants.COMPILED_ERROR)


class CompiledOnCpu(Compiled):
    device, memory_like = DeviceKind.CPU, OnnxruntimeOnCpu

    def fuse(self, graph: Graph) -> FusedGraph:
        fused = super().fuse(graph)
        if self.target.channel_block:
            block_convolutions(fused, self.target.channel_block)
        return fused

    def pricing(self) -> Pricing:
        return CpuRoofline(self.target, constants.CPU_LAUNCH_SECONDS, constants.COMPILED_ERROR)

    def notes(self) -> Iterator[str]:
        yield from super().notes()
        if self.target.calibration:
            yield (
                "The predicted time is unchecked for a compiler on a CPU. It takes the rates of onnxruntime's kernels."
            )
