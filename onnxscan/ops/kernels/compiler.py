"""The fusions of a compiler such as TensorRT or torch.compile, in broad strokes."""

from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import Kind
from onnxscan.ops.kernels.chains import Chain, fuse_chains
from onnxscan.ops.kernels.draft import Draft, Kernel
from onnxscan.ops.kernels.layouts import block_convolutions
from onnxscan.ops.kernels.onnxruntime import FOLDED, is_scalar_step
from onnxscan.ops.kernels.quantised import fuse_packed_weights, fuse_quantisers

FUSED_ATTENTION = "attention"

_LONGEST = 64
"""The most ops in one kernel."""


_BIASES = [Chain(None, "MatMul Add", lambda draft, kernels: len(draft.varying(kernels[1])) == 1)]


def as_a_compiler_runs(graph: Graph, block: int | None = None) -> Draft:
    """`block` is the channels in a block, on a CPU that has kernels for blocked ones."""
    draft = Draft(graph, is_compiled=True)
    fuse_packed_weights(draft)
    fuse_quantisers(draft)
    fuse_chains(draft, [*FOLDED, *_BIASES])
    _read_with_strides(draft)
    _fuse_light_kernels(draft)
    _fuse_attention(draft)
    if block:
        block_convolutions(draft, block)
    return draft


def _readers_of(draft: Draft, kernel: Kernel) -> list[Kernel]:
    return [reader for tensor in kernel.writes for reader in draft.readers.get(tensor, ())]


def _is_light(kernel: Kernel) -> bool:
    return not kernel.is_heavy and kernel.kind is not Kind.CONTROL_FLOW


def _only_rearranges(draft: Draft, kernel: Kernel) -> bool:
    """Or picks a part, or scales by one number."""
    if kernel.name in ("Mul", "Div"):
        return is_scalar_step(draft, kernel)
    if kernel.name == "Gather":
        return kernel.lead.input("indices").type.dims == ()
    return kernel.is_view or kernel.name in ("Transpose", "Slice", "Split")


def _read_with_strides(draft: Draft) -> None:
    """A product reads its factors in any order of axes, so nothing is copied for it."""
    for kernel in reversed(draft.in_order_of_ops()):
        readers = _readers_of(draft, kernel)
        if readers and all(reader.kind is Kind.MATMUL or reader.is_strided for reader in readers):
            kernel.is_strided = _only_rearranges(draft, kernel) and draft.outputs.isdisjoint(kernel.writes)


def _fuse_light_kernels(draft: Draft) -> None:
    """From the end, each light kernel joins the light one that first reads it. What others need is still written."""
    for kernel in reversed(draft.in_order_of_ops()):
        readers = _readers_of(draft, kernel)
        if _is_light(kernel) and readers and not kernel.is_strided:
            reader = min(readers, key=lambda each: min(map(draft.places.__getitem__, each.ops)))
            can_take_more = len(reader.ops) < _LONGEST and not reader.is_strided
            if _is_light(reader) and can_take_more and reader.lead.repeat == kernel.lead.repeat:
                draft.merge([kernel, reader], lead=kernel if reader.is_view else reader)


def _fuse_attention(draft: Draft) -> None:
    """Between two products of activations, the scores never reach memory."""
    for scores in draft.named("MatMul"):
        softmax = draft.only_reader(scores)
        if softmax and any(op.key == "Softmax" for op in softmax.ops) and not draft.has_constant_weights(scores):
            mixing = draft.only_reader(softmax)
            if mixing and mixing.name == "MatMul":
                draft.merge([scores, softmax, mixing], FUSED_ATTENTION)
