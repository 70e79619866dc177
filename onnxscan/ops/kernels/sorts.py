"""Kernels that work alike, and so run at one rate."""

from collections.abc import Sequence
from enum import StrEnum, auto
from math import prod
from typing import NamedTuple

from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation, Shape, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Kind, entry_of
from onnxscan.ops.families.activation import FLOPS
from onnxscan.ops.feature_maps import channels_last
from onnxscan.ops.kernels.compiler import FUSED_ATTENTION
from onnxscan.ops.kernels.draft import Kernel, Layout


class Sort(StrEnum):
    """Those up to ATTENTION work at a rate of FLOPs, and the others at a rate of elements."""

    MATMUL = auto()
    BATCHED_MATMUL = auto()
    """Of two activations, so that neither is packed beforehand."""
    PACKED_MATMUL = auto()
    """With weights of 4 or 8 bits that it unpacks."""
    INTEGER_MATMUL = auto()
    CONV = auto()
    POINTWISE_CONV = auto()
    FIRST_CONV = auto()
    """With very few input channels."""
    PLAIN_CONV = auto()
    """On a CPU, by way of a matrix product."""
    GROUPED_CONV = auto()
    DEPTHWISE_CONV = auto()
    PLAIN_DEPTHWISE_CONV = auto()
    INTEGER_DEPTHWISE_CONV = auto()
    TRANSPOSED_CONV = auto()
    RECURRENT = auto()
    """On a CPU. It goes through its weights once for each step."""
    ATTENTION = auto()

    ARITHMETIC = auto()
    CLIP = auto()
    SIGMOID = auto()
    GELU = auto()
    BIAS_GELU = auto()
    SOFTPLUS = auto()
    FUNCTION = auto()
    SOFTMAX = auto()
    NORM = auto()
    INSTANCE_NORM = auto()
    BATCH_NORM = auto()
    REDUCTION = auto()
    """A sum, a mean or an extreme over the last axes."""
    SLOW_REDUCTION = auto()
    """Any other, which is not vectorised."""
    POOL = auto()
    PLAIN_POOL = auto()
    RESIZE = auto()
    CUBIC_RESIZE = auto()
    SELECTION = auto()
    TRANSPOSITION = auto()
    """Of one axis to or from the end, which goes tile by tile."""
    REGROUPING = auto()
    """A copy that works out where each row comes from, as a slice does. A row may be a single element."""
    EXPANSION = auto()
    UNFOLDING = auto()
    """Of the windows of a convolution into a matrix."""
    REORDER = auto()
    COPY = auto()


PRODUCTS = tuple(Sort)[: list(Sort).index(Sort.ATTENTION) + 1]
UNFOLDED = (Sort.PLAIN_CONV, Sort.GROUPED_CONV)
"""The convolutions that a CPU turns into matrix products."""

_BY_NAME = {
    name: sort
    for sort, names in {
        Sort.ARITHMETIC: "Add Sub Mul Div Sum Mean Max Min Neg Abs Cast",
        Sort.CLIP: "Relu Clip LeakyRelu PRelu HardSigmoid HardSwish",
        Sort.SIGMOID: "Sigmoid Tanh Exp Swish QuickGelu",
        Sort.GELU: "Gelu Erf",
        Sort.BIAS_GELU: "BiasGelu",
        Sort.SOFTPLUS: "Softplus Mish",
        Sort.REDUCTION: "GlobalAveragePool GlobalMaxPool",
        Sort.SOFTMAX: "Softmax LogSoftmax",
        Sort.INSTANCE_NORM: "InstanceNormalization GroupNormalization",
        Sort.RESIZE: "Resize Upsample GridSample RoiAlign",
        Sort.SELECTION: "Where",
        Sort.TRANSPOSITION: "DepthToSpace SpaceToDepth",
        Sort.REGROUPING: "Slice Pad Gather GatherElements",
        Sort.EXPANSION: "Expand",
    }.items()
    for name in names.split()
}
_FEW_CHANNELS = 8
_VECTORISED_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")


def sort_of(kernel: Kernel, has_macs: bool, on_gpu: bool) -> Sort:
    if not kernel.ops:
        return Sort.REORDER
    is_plain = not on_gpu and kernel.layout is Layout.PLAIN and not _is_blocked(kernel)
    if has_macs:
        return _product(kernel, is_plain) if on_gpu else _product_on_a_cpu(kernel, is_plain)
    name = kernel.name.rpartition(".")[2]
    if sort := _by_its_arguments(name, kernel.lead) or _BY_NAME.get(name):
        return sort
    if name == "BatchNormalization":
        return Sort.BATCH_NORM if is_plain else Sort.ARITHMETIC
    if kernel.kind is Kind.POOL or "Pool" in name:
        return Sort.POOL if _is_blocked(kernel) or on_gpu or name == "MaxPool" else Sort.PLAIN_POOL
    words = {"Norm": Sort.NORM, "Reduce": Sort.SLOW_REDUCTION, "Gelu": Sort.GELU, "Reorder": Sort.REORDER}
    for word, sort in words.items():
        if word in name:
            return sort
    if entry_of(kernel.lead.node).moves or name == "ConstantOfShape":
        return Sort.COPY
    return Sort.FUNCTION if name in (*FLOPS, "Log", "Pow", "Sin", "Cos") else Sort.ARITHMETIC


def _by_its_arguments(name: str, op: Operation) -> Sort | None:
    if name == "Transpose":
        return sort_of_transposition(op.inputs[0].shape, order_of(op))
    if name == "Resize" and op.attributes.text("mode", "nearest") == "cubic":
        return Sort.CUBIC_RESIZE
    if name == "Pow" and values.scalar(op.inputs[1]) in (2, 3):  # It multiplies, one element at a time.
        return Sort.BATCH_NORM
    if name in _VECTORISED_REDUCTIONS:
        return Sort.REDUCTION if _reduces_last_axes(op) else None
    return None


def _reduces_last_axes(op: Operation) -> bool:
    shape = op.inputs[0].shape
    axes = {axis % len(shape) for axis in values.operand(op, "axes")}
    is_reduced = [axis in axes for axis, size in enumerate(shape) if size != 1]
    return is_reduced == sorted(is_reduced)


def order_of(transposition: Operation) -> Sequence[int]:
    return transposition.attributes.integers("perm") or range(len(transposition.output.shape))[::-1]


def sort_of_transposition(shape: Shape, order: Sequence[int]) -> Sort:
    def is_in_order(axes: list[int]) -> bool:
        return axes == sorted(axes)

    if is_in_order([axis for axis in order if shape[axis] != 1]):
        return Sort.COPY
    moves_one_axis = any(is_in_order([axis for axis in order if axis != moved]) for moved in order)
    return Sort.TRANSPOSITION if moves_one_axis and order[-1] != len(order) - 1 else Sort.REGROUPING


def _is_blocked(kernel: Kernel) -> bool:
    return kernel.layout is Layout.BLOCKED or kernel.name.startswith(MS + "nchwc.")


def _product_on_a_cpu(kernel: Kernel, is_plain: bool) -> Sort:
    if kernel.kind is Kind.RECURRENT:
        return Sort.RECURRENT
    if works_on_integers(kernel) and _is_depthwise(kernel):
        return Sort.INTEGER_DEPTHWISE_CONV
    return _product(kernel, is_plain)


def _product(kernel: Kernel, is_plain: bool) -> Sort:
    op = kernel.lead
    if kernel.kind is Kind.ATTENTION or kernel.name == FUSED_ATTENTION:
        return Sort.ATTENTION
    if works_on_integers(kernel) and not _is_depthwise(kernel):
        return Sort.INTEGER_MATMUL
    if kernel.kind is Kind.CONVOLUTION:
        return _convolution(kernel, is_plain)
    if entry_of(op.node).unpacked_size or any(x.dtype in dtypes.INTEGERS for x in kernel.reads[1:2]):
        return Sort.PACKED_MATMUL
    weights = op.given(Role.WEIGHT)
    return Sort.BATCHED_MATMUL if weights and all(len(x.shape) > 2 for x in weights) else Sort.MATMUL


def works_on_integers(kernel: Kernel) -> bool:
    factors = [kernel.lead.inputs[0], *kernel.lead.given(Role.WEIGHT)]
    return kernel.on_integers or "DynamicQuantize" in kernel.name or all(x.dtype in dtypes.INTEGERS for x in factors)


def weight_of(op: Operation) -> Tensor:
    return op.given(Role.WEIGHT)[-1]


def _is_depthwise(kernel: Kernel) -> bool:
    if kernel.kind is not Kind.CONVOLUTION:
        return False
    return kernel.lead.attributes.integer("group", 1) > 1 and weight_of(kernel.lead).shape[1] == 1


def _convolution(kernel: Kernel, is_plain: bool) -> Sort:
    op = kernel.lead
    _, inputs, *taps = weight_of(op).shape
    if entry_of(op.node).workspace:
        return Sort.TRANSPOSED_CONV
    if _is_depthwise(kernel):
        return Sort.PLAIN_DEPTHWISE_CONV if is_plain else Sort.DEPTHWISE_CONV
    if op.attributes.integer("group", 1) > 1 and not _is_blocked(kernel):
        return Sort.GROUPED_CONV
    if is_plain:
        return Sort.BATCHED_MATMUL if prod(taps) == 1 else Sort.PLAIN_CONV
    if prod(taps) == 1:
        return Sort.POINTWISE_CONV
    return Sort.FIRST_CONV if inputs < _FEW_CHANNELS else Sort.CONV


class Matrix(NamedTuple):
    """A product as one of matrices. Each result sums over `inner` terms."""

    rows: int
    columns: int
    inner: int
    sharing: int = 1
    """The heads of an attention that have the same keys."""
    taps: int = 1
    """The inner terms that each input channel of a convolution gives."""


def matrix_of(kernel: Kernel, macs: int) -> Matrix:
    """Of one group or head."""
    op = kernel.lead
    if kernel.kind is Kind.RECURRENT:
        return _matrix_of_a_step(kernel, macs)
    shape = op.output.shape or (1,)
    columns = shape[-1]
    if kernel.kind is Kind.ATTENTION and len(shape) > 1:  # Each sequence has keys of its own.
        heads = op.attributes.integer("num_heads", 0) or op.attributes.integer("q_num_heads", 1)
        sharing = heads // op.attributes.integer("kv_num_heads", heads)
        return Matrix(shape[-2], columns, macs // max(op.output.size, 1), max(sharing, 1))
    taps = 1
    if kernel.kind is Kind.CONVOLUTION and not channels_last(op):
        columns, taps = shape[1] // op.attributes.integer("group", 1), prod(weight_of(op).shape[2:])
    return Matrix(op.output.size // max(columns, 1), columns, macs // max(op.output.size, 1), taps=taps)


def _matrix_of_a_step(kernel: Kernel, macs: int) -> Matrix:
    """Only the sequences of a batch can take a step together. Any of the cell's outputs may be left out."""
    x, units = kernel.lead.inputs[0].shape, kernel.writes[0].shape[-1]
    batch = x[0 if kernel.lead.attributes.flag("layout") else 1]
    return Matrix(batch, units, macs // (prod(x[:2]) * units))
