"""The fusions of onnxruntime's optimiser that matter to memory or time, at its default level."""

from collections.abc import Sequence

from onnxscan.backends.kernels.chains import Chain
from onnxscan.backends.kernels.fused_graph import FusedGraph, Kernel
from onnxscan.graph.ir import Operation, Tensor


def _one_input(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    """Whether all the rest that they read is constant."""
    made = {tensor for kernel in kernels for tensor in kernel.writes}
    return len({x for kernel in kernels for x in kernel.reads if x not in made and not fused.is_constant(x)}) == 1


def _others(kernel: Kernel, before: Kernel) -> list[Tensor]:
    return [tensor for tensor in kernel.reads if tensor not in before.writes]


def _varies_by_channel(tensor: Tensor) -> bool:
    return tensor.type.known and tensor.shape[-1:] in ((), (1,))


def _folds_into_weights(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    convolution, step = kernels
    by_channel = step.name == "BatchNormalization" or all(map(_varies_by_channel, _others(step, convolution)))
    return by_channel and _one_input(fused, kernels)


def _adds_to_a_matrix(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    """A matmul of more axes is flattened for this, if the runtime knows their sizes."""
    is_matrix = len(kernels[0].writes[0].type.dims or ()) == 2
    return (is_matrix or not fused.has_open_sizes) and _one_input(fused, kernels)


def is_scalar_step(fused: FusedGraph, step: Kernel) -> bool:
    return any(fused.is_constant(tensor) and tensor.type.known and tensor.size == 1 for tensor in step.reads)


def _swaps_last_axes(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    order = list(kernels[0].lead.attributes.integers("perm"))
    return len(order) > 1 and order == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


def _adds_a_bias(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    return any(fused.is_constant(tensor) and len(tensor.type.dims or ()) == 1 for tensor in kernels[0].reads)


def _adds_a_residual(fused: FusedGraph, kernels: Sequence[Kernel]) -> bool:
    """The runtime must know that the two have one shape, of three axes."""
    terms, declared = fused.varying(kernels[0]), fused.graph.model.body.declared
    is_known = not fused.has_open_sizes or all(tensor.name in declared for tensor in terms)
    return is_known and len(terms) == 2 and terms[0].type == terms[1].type and len(terms[0].type.dims or ()) == 3


_ACTIVATIONS = "Relu|Sigmoid|Tanh|Clip|LeakyRelu|HardSigmoid"

FUNCTIONS = [
    Chain("LayerNormalization", "ReduceMean Sub Cast? Pow ReduceMean Add Sqrt Div Cast? Mul Add", _one_input),
    Chain("RMSNormalization", "Pow ReduceMean Add Sqrt Div Mul Cast? Mul?", _one_input),
    Chain("Gelu", "Div Erf Add Mul Mul", _one_input),
    Chain("Gelu", "Pow Mul Add Mul Tanh Add Mul", _one_input),
    Chain("Swish", "Mul Sigmoid Mul", _one_input),
    Chain("Swish", "Sigmoid Mul", _one_input),
]
"""That exporters write out in several operators."""

FOLDED = [
    Chain(None, "Conv BatchNormalization", _folds_into_weights),
    Chain(None, "Conv Mul", _folds_into_weights),
    Chain(None, "Conv Add", _folds_into_weights),
]
"""Into the weights of a convolution."""

ON_ALL_PROVIDERS = [
    *FOLDED,
    *FUNCTIONS,
    Chain("Gemm", "MatMul Add", _adds_to_a_matrix),
    Chain(None, "com.microsoft.MatMulNBits Add", _one_input),
    Chain(None, "Mul|Div MatMul", lambda fused, kernels: is_scalar_step(fused, kernels[0])),
    Chain(None, "MatMul Mul|Div", lambda fused, kernels: is_scalar_step(fused, kernels[1])),
    Chain(None, "Transpose MatMul", _swaps_last_axes),
    Chain("BiasGelu", "Add Gelu", _adds_a_bias),
    Chain("LayerNormalization", "Add LayerNormalization", _adds_a_residual),
]
ON_CUDA = [Chain(None, "ConvTranspose BatchNormalization", _folds_into_weights)]
ON_THE_CPU = [
    Chain(None, f"Conv|Gemm {_ACTIVATIONS}", lambda fused, kernels: fused.has_constant_weights(kernels[0])),
    Chain(None, "MatMulInteger Cast Mul Add?"),
]


def crashes_the_optimiser_in_float16(transpose: Operation, reader: Operation) -> bool:
    """As after an LSTM whose batch comes first.

    On the CPU, MatMulTransposeFusion moves the cast to float32 past the Transpose. It then gives up because the ranks
    of the factors differ, and leaves the graph damaged.
    """
    if (transpose.key, reader.key) != ("Transpose", "MatMul"):
        return False
    ranks = {len(factor.type.dims or ()) for factor in reader.inputs}
    return len(ranks) > 1 and max(ranks) > 2 and list(transpose.attributes.get("perm", ()))[:1] == [1]
