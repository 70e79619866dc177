"""TensorRT, with the fusions that its developer guide lists. Its memory is taken to be onnxruntime's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from onnxscan.backends import constants
from onnxscan.backends.compiled import CompiledOnGpu
from onnxscan.backends.kernels.chains import Chain, fuse_chains
from onnxscan.backends.kernels.fused_graph import SIBLING_MATMULS, FusedGraph, Kernel
from onnxscan.backends.onnxruntime.cuda import WithoutFallback
from onnxscan.backends.onnxruntime.fusions import FUNCTIONS
from onnxscan.backends.pricing.gpu import SmallBatchRoofline
from onnxscan.backends.pricing.interface import Pricing
from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import Kind

_OLDEST_CAPABILITY = 7.5
_LAYERS = "Conv|ConvTranspose|Gemm|MatMul"
_ACTIVATIONS = "Relu|Clip|LeakyRelu|PRelu|Elu|Sigmoid|HardSigmoid|Tanh|Swish|HardSwish|Gelu"


def _has_weights(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    return fused.has_constant_weights(kernels[0])


def _adds_a_residual(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    """A layer takes one, of the shape of its result."""
    layer, addition = kernels[:2]
    terms = fused.varying(addition)
    is_free = _has_weights(fused, kernels) and len(fused.varying(layer)) == 1
    return is_free and len(terms) == 2 and terms[0].type == terms[1].type


_EPILOGUES = [
    Chain(None, f"{_LAYERS} {_ACTIVATIONS}", _has_weights),
    Chain(None, f"{_LAYERS} Add {_ACTIVATIONS}?", _adds_a_residual),
]


class TensorRt(CompiledOnGpu):
    def fuse_into_layers(self, fused: FusedGraph) -> None:
        fuse_chains(fused, [*FUNCTIONS, *_EPILOGUES])
        _concatenate_in_place(fused)

    def fuse(self, graph: Graph) -> FusedGraph:
        fused = super().fuse(graph)
        _merge_siblings(fused)
        return fused

    def pricing(self) -> Pricing:
        return SmallBatchRoofline(self.target, constants.LAUNCH_TIMES.kernel, constants.TENSORRT_ERROR)

    def notes(self) -> Iterator[str]:
        yield "Not tried in TensorRT, and the memory is onnxruntime's. See docs/predictions.md."
        if 0 < (self.target.compute_capability or 0) < _OLDEST_CAPABILITY:
            yield f"TensorRT 10.5 and later do not run on {self.target.name}, so this needs an older release."
        yield from (note for note in super().notes() if note != WithoutFallback.caveat)


def _merge_siblings(fused: FusedGraph) -> None:
    """Such as the projections to the queries, keys and values."""
    siblings = defaultdict(list)
    for kernel in fused.named("MatMul", "Gemm"):
        if fused.has_constant_weights(kernel) and len(inputs := fused.varying(kernel)) == len(kernel.writes) == 1:
            siblings[inputs[0], kernel.writes[0].type, kernel.lead.repeat].append(kernel)
    for kernels in siblings.values():
        if len(kernels) > 1:
            fused.merge(kernels, SIBLING_MATMULS)


def _concatenate_in_place(fused: FusedGraph) -> None:
    """Layers write straight into their channels of a joined tensor, and read their channels of a split one."""
    for kernel in fused.named("Split"):
        made_by_a_layer = fused.maker.get(kernel.reads[0])
        if made_by_a_layer and made_by_a_layer.kind is Kind.CONVOLUTION and _is_along_channels(kernel):
            kernel.is_strided = fused.outputs.isdisjoint(kernel.writes)
    for kernel in fused.named("Concat"):
        kernel.is_strided = _is_along_channels(kernel) and all(tensor in fused.maker for tensor in kernel.reads)


def _is_along_channels(kernel: Kernel) -> bool:
    rank = len(kernel.writes[0].type.dims or ())
    return rank > 2 and kernel.lead.attributes.integer("axis", 0) % rank == 1
