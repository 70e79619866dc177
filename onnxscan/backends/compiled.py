"""A compiler such as TensorRT or torch.compile, in broad strokes. Its memory is taken to be onnxruntime's."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from onnxscan.backends import constants
from onnxscan.backends.allocator import Allocator
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.chains import Chain, fuse_chains
from onnxscan.backends.kernels.fused_graph import FUSED_ATTENTION, DeviceKind, FusedGraph, Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.kernels.quantised import fuse_packed_weights, fuse_quantisers
from onnxscan.backends.onnxruntime.cpu import OnnxruntimeOnCpu
from onnxscan.backends.onnxruntime.cuda import WithoutFallback
from onnxscan.backends.onnxruntime.fusions import FOLDED, is_scalar_step
from onnxscan.backends.onnxruntime.layouts import block_convolutions
from onnxscan.backends.pricing.cpu import CpuRoofline
from onnxscan.backends.pricing.gpu import GpuRoofline
from onnxscan.backends.pricing.interface import Pricing
from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import Kind

_BIASES = [Chain(None, "MatMul Add", lambda fused, kernels: len(fused.varying(kernels[1])) == 1)]


class _Compiled(Backend):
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
        _read_with_strides(fused)
        _fuse_light_kernels(fused)
        _fuse_attention(fused)
        return fused

    def allocator(self, plan: Plan) -> Allocator:
        return self.memory_backend.allocator(plan)

    def notes(self) -> Iterator[str]:
        return self.memory_backend.notes()


class CompiledOnGpu(_Compiled):
    device, memory_like = DeviceKind.GPU, WithoutFallback

    def pricing(self) -> Pricing:
        return GpuRoofline(self.target, constants.COMPILED_LAUNCH_SECONDS, constants.COMPILED_ERROR)


class CompiledOnCpu(_Compiled):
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


def _readers_of(fused: FusedGraph, kernel: Kernel) -> list[Kernel]:
    return [reader for tensor in kernel.writes for reader in fused.readers.get(tensor, ())]


def _is_light(kernel: Kernel) -> bool:
    return not kernel.is_heavy and kernel.kind is not Kind.CONTROL_FLOW


def _only_rearranges(fused: FusedGraph, kernel: Kernel) -> bool:
    """Or picks a part, or scales by one number."""
    if kernel.name in ("Mul", "Div"):
        return is_scalar_step(fused, kernel)
    if kernel.name == "Gather":
        return kernel.lead.input("indices").type.dims == ()
    return kernel.is_view or kernel.name in ("Transpose", "Slice", "Split")


def _read_with_strides(fused: FusedGraph) -> None:
    """A matmul reads its factors in any order of axes, so nothing is copied for it."""
    for kernel in reversed(fused.in_order_of_ops()):
        readers = _readers_of(fused, kernel)
        if readers and all(reader.kind is Kind.MATMUL or reader.is_strided for reader in readers):
            kernel.is_strided = _only_rearranges(fused, kernel) and fused.outputs.isdisjoint(kernel.writes)


def _fuse_light_kernels(fused: FusedGraph) -> None:
    """From the end, each light kernel joins the light one that first reads it. What others need is still written."""
    for kernel in reversed(fused.in_order_of_ops()):
        readers = _readers_of(fused, kernel)
        if _is_light(kernel) and readers and not kernel.is_strided:
            reader = min(readers, key=lambda each: min(map(fused.places.__getitem__, each.ops)))
            can_take_more = len(reader.ops) < constants.LONGEST_COMPILED_KERNEL and not reader.is_strided
            if _is_light(reader) and can_take_more and reader.can_join(kernel):
                fused.merge([kernel, reader], lead=kernel if reader.is_view else reader)


def _fuse_attention(fused: FusedGraph) -> None:
    """Between two matmuls of activations, the scores never reach memory."""
    for scores in fused.named("MatMul"):
        softmax = fused.only_reader(scores)
        if softmax and any(op.key == "Softmax" for op in softmax.ops) and not fused.has_constant_weights(scores):
            mixing = fused.only_reader(softmax)
            if mixing and mixing.name == "MatMul":
                fused.merge([scores, softmax, mixing], FUSED_ATTENTION)
