"""The fusions of a compiler such as TensorRT or torch.compile, in broad strokes."""

from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import Kind
from onnxscan.ops.kernels.chains import fuse_chains
from onnxscan.ops.kernels.draft import Draft, Kernel
from onnxscan.ops.kernels.onnxruntime import FOLDED
from onnxscan.ops.kernels.quantised import fuse_packed_weights, fuse_quantisers

FUSED_ATTENTION = "attention"

_LONGEST = 64
"""The most ops in one kernel."""


def as_a_compiler_runs(graph: Graph) -> Draft:
    draft = Draft(graph, at_these_sizes_only=True)
    fuse_packed_weights(draft)
    fuse_quantisers(draft)
    fuse_chains(draft, FOLDED)
    _fuse_light_kernels(draft)
    _fuse_attention(draft)
    return draft


def _is_light(kernel: Kernel) -> bool:
    return not kernel.is_heavy and kernel.kind is not Kind.CONTROL_FLOW


def _fuse_light_kernels(draft: Draft) -> None:
    """From the end, each light kernel joins the one that reads it, if all its readers have become one light kernel."""
    for kernel in reversed(draft.in_order_of_ops()):
        readers = {reader for tensor in kernel.writes for reader in draft.readers.get(tensor, ())}
        if _is_light(kernel) and len(readers) == 1 and draft.outputs.isdisjoint(kernel.writes):
            (reader,) = readers
            if _is_light(reader) and reader.lead.repeat == kernel.lead.repeat and len(reader.ops) < _LONGEST:
                draft.merge([kernel, reader], lead=kernel if reader.is_view else reader)


def _fuse_attention(draft: Draft) -> None:
    """Between two products of activations, the scores never reach memory."""
    for scores in draft.named("MatMul"):
        softmax = draft.only_reader(scores)
        if softmax and any(op.key == "Softmax" for op in softmax.ops) and not draft.has_constant_weights(scores):
            mixing = draft.only_reader(softmax)
            if mixing and mixing.name == "MatMul":
                draft.merge([scores, softmax, mixing], FUSED_ATTENTION)
