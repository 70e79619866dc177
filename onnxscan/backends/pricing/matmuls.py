"""The class and the matrices of a kernel that has MACs."""

from math import prod
from typing import NamedTuple

from onnxscan.backends import constants
from onnxscan.backends.kernels.fused_graph import FUSED_ATTENTION, SIBLING_MATMULS, Kernel, Layout
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.hardware.rates import KernelClass
from onnxscan.ops.entry import MS, Kind, entry_of
from onnxscan.ops.feature_maps import channels_last


def is_blocked(kernel: Kernel) -> bool:
    return kernel.layout is Layout.BLOCKED or kernel.name.startswith(MS + "nchwc.")


def matmul_class(kernel: Kernel, is_plain: bool = False) -> KernelClass:
    """`is_plain`: it runs on a CPU, and not on blocks of channels."""
    op = kernel.lead
    if kernel.kind is Kind.ATTENTION or kernel.name == FUSED_ATTENTION:
        return KernelClass.ATTENTION
    if works_on_integers(kernel) and not is_depthwise(kernel):
        return KernelClass.INTEGER_MATMUL
    if kernel.kind is Kind.CONVOLUTION:
        return convolution_class(kernel, is_plain)
    if entry_of(op.node).unpacked_size or any(x.dtype in dtypes.INTEGERS for x in kernel.reads[1:2]):
        return KernelClass.PACKED_MATMUL
    weights = op.given(Role.WEIGHT)
    return KernelClass.BATCHED_MATMUL if weights and all(len(x.shape) > 2 for x in weights) else KernelClass.MATMUL


def works_on_integers(kernel: Kernel) -> bool:
    factors = [kernel.lead.inputs[0], *kernel.lead.given(Role.WEIGHT)]
    return kernel.on_integers or "DynamicQuantize" in kernel.name or all(x.dtype in dtypes.INTEGERS for x in factors)


def weight_of(op: Operation) -> Tensor:
    return op.given(Role.WEIGHT)[-1]


def is_depthwise(kernel: Kernel) -> bool:
    if kernel.kind is not Kind.CONVOLUTION:
        return False
    return kernel.lead.attributes.integer("group", 1) > 1 and weight_of(kernel.lead).shape[1] == 1


def convolution_class(kernel: Kernel, is_plain: bool) -> KernelClass:
    op = kernel.lead
    _, inputs, *taps = weight_of(op).shape
    if entry_of(op.node).workspace:
        return KernelClass.TRANSPOSED_CONV
    if is_depthwise(kernel):
        return KernelClass.PLAIN_DEPTHWISE_CONV if is_plain else KernelClass.DEPTHWISE_CONV
    if op.attributes.integer("group", 1) > 1 and not is_blocked(kernel):
        return KernelClass.GROUPED_CONV
    if is_plain:
        return KernelClass.BATCHED_MATMUL if prod(taps) == 1 else KernelClass.PLAIN_CONV
    if prod(taps) == 1:
        return KernelClass.POINTWISE_CONV
    return KernelClass.FIRST_CONV if inputs < constants.FIRST_CONV_CHANNELS else KernelClass.CONV


class Matrix(NamedTuple):
    """A kernel's MACs as one matmul. Each result sums over `inner` terms."""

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
    rows, siblings = op.output.size // max(columns, 1), len(kernel.writes) if kernel.name == SIBLING_MATMULS else 1
    return Matrix(rows, siblings * columns, macs // max(siblings * op.output.size, 1), taps=taps)


def winograd_share(kernel: Kernel) -> float:
    """Winograd's algorithm gets m results along an axis of r taps from m + r - 1 multiplications, at a stride of 1."""
    op, tile = kernel.lead, constants.WINOGRAD_TILE
    if kernel.name != "Conv" or any(step != 1 for x in ("strides", "dilations") for step in op.attributes.get(x, ())):
        return 1
    return prod((tile + taps - 1) / (tile * taps) for taps in weight_of(op).shape[2:])


def _matrix_of_a_step(kernel: Kernel, macs: int) -> Matrix:
    """Only the sequences of a batch can take a step together. Any of the cell's outputs may be left out."""
    x, units = kernel.lead.inputs[0].shape, kernel.writes[0].shape[-1]
    batch = x[0 if kernel.lead.attributes.flag("layout") else 1]
    return Matrix(batch, units, macs // (prod(x[:2]) * units))
