"""The fusions that compilers have in common."""

from onnxscan.backends import constants
from onnxscan.backends.kernels.fused_graph import FUSED_ATTENTION, FusedGraph, Kernel
from onnxscan.backends.onnxruntime.fusions import is_scalar_step
from onnxscan.ops.entry import Kind


def readers_of(fused: FusedGraph, kernel: Kernel) -> list[Kernel]:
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


def read_with_strides(fused: FusedGraph) -> None:
    """A matmul reads its factors in any order of axes, so nothing is copied for it."""
    for kernel in reversed(fused.in_order_of_ops()):
        readers = readers_of(fused, kernel)
        if readers and not kernel.is_strided and all(x.kind is Kind.MATMUL or x.is_strided for x in readers):
            kernel.is_strided = _only_rearranges(fused, kernel) and fused.outputs.isdisjoint(kernel.writes)


def fuse_light_kernels(fused: FusedGraph) -> None:
    """From the end, each light kernel joins the light one that first reads it. What others need is still written."""
    for kernel in reversed(fused.in_order_of_ops()):
        readers = readers_of(fused, kernel)
        if _is_light(kernel) and readers and not kernel.is_strided:
            reader = min(readers, key=lambda each: min(map(fused.places.__getitem__, each.ops)))
            can_take_more = len(reader.ops) < constants.LONGEST_COMPILED_KERNEL and not reader.is_strided
            if _is_light(reader) and can_take_more and reader.can_join(kernel):
                fused.merge([kernel, reader], lead=kernel if reader.is_view else reader)


def fuse_attention(fused: FusedGraph) -> None:
    """Between two matmuls of activations, the scores never reach memory."""
    for scores in fused.named("MatMul"):
        softmax = fused.only_reader(scores)
        if softmax and any(op.key == "Softmax" for op in softmax.ops) and not fused.has_constant_weights(scores):
            shares = max(softmax.writes, key=lambda x: x.type == scores.writes[0].type)  # It may write a mask too.
            readers = fused.readers.get(shares, [])
            if [each.name for each in readers] == ["MatMul"] and readers[0].can_join(softmax):
                fused.merge([scores, softmax, *readers], FUSED_ATTENTION)
