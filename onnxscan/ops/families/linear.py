"""Matmuls, with their fused and quantised forms."""

from collections.abc import Hashable
from dataclasses import replace

from onnx import TensorProto

from onnxscan.graph.attributes import Attributes
from onnxscan.graph.faults import Mismatch, Unknown
from onnxscan.graph.ir import Dims, Operation, Shape, Tensor, TensorType
from onnxscan.graph.signature import Role, Signature, bias, data, optional, other, quantiser, weight
from onnxscan.ops.entry import MS, Cost, DetailedCost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families.activation import fused_activation
from onnxscan.ops.families.quantisation import quantisers_of
from onnxscan.ops.layout import summed_over
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree, broadcast, typed_as, unchanged
from onnxscan.ops.traffic import bias_adds

_FORMULA = "MACs: output elements × inner size; FLOPs: also a fused activation"


def _factor_places(op: Operation) -> tuple[int, int]:
    """The numbers of the two inputs that are multiplied."""
    return 0, op.roles.index(Role.WEIGHT, 1)


def _factor(op: Operation, place: int, letter: str) -> Dims:
    """The shape of the factor A or B, after the transpositions that the attributes ask for."""
    dims = op.inputs[place].dims
    if op.attributes.flag("transBatch" + letter) and len(dims) > 2:
        dims = (*dims[1:-1], dims[0], dims[-1])
    if op.attributes.flag("trans" + letter) and len(dims) > 1:
        dims = (*dims[:-2], dims[-1], dims[-2])
    return dims


def _shape(op: Operation) -> list[TensorType]:
    left, right = _factor_places(op)
    a, b = _factor(op, left, "A"), _factor(op, right, "B")
    if not a or not b:
        raise Mismatch("its factors are not matrices")
    agree(a[-1], b[-2] if len(b) > 1 else b[0], "the inner sizes")
    rows = a[-2:-1]
    columns = b[-1:] if len(b) > 1 else ()
    return [TensorType(op.inputs[0].dtype, (*broadcast(a[:-2], b[:-2]), *rows, *columns))]


def _gemm_shape(op: Operation) -> list[TensorType]:
    ranks = len(op.input("A").dims), len(op.input("B").dims)
    if op.node.opset < 29 and ranks not in ((2, 2), (1, 2)):
        raise Mismatch("its factors are not matrices")
    (result,) = _shape(op)
    if op.node.opset < 29 and ranks == (1, 2):  # onnxruntime takes it as one row, where the rank shows only in a run.
        result = result._replace(dims=(1, *(result.dims or ())))
    if op.has("C") and op.input("C").type.known:
        broadcast(result.dims or (), op.input("C").dims)
    return [result]


def _int32_shape(op: Operation) -> list[TensorType]:
    return [_shape(op)[0]._replace(dtype=TensorProto.INT32)]


def _qgemm_shape(op: Operation) -> list[TensorType]:
    return [_shape(op)[0]._replace(dtype=op.input("y_zero_point").dtype or TensorProto.FLOAT)]


def projected(x: Tensor, inner: int, outer: int) -> TensorType:
    """The result of multiplying by a weight that takes `inner` features to `outer`."""
    agree(x.dims[-1], inner, "the inner sizes")
    return TensorType(x.dtype, (*x.dims[:-1], outer))


def matmul_cost(op: Operation, inner: int | None, activation: str = "none", extra_flops: int = 0) -> Cost:
    if inner is None:
        raise Unknown
    macs, fused = op.output.size * inner, fused_activation(op, activation)
    flops = 2 * macs + extra_flops
    return DetailedCost(macs=macs, flops=flops + fused.standard, rigl_flops=flops + fused.rigl + bias_adds(op))


@counted_as(_FORMULA)
def _cost(op: Operation) -> Cost:
    return matmul_cost(op, _factor(op, 0, "A")[-1])


@counted_as(_FORMULA)
def _cost_with_gelu(op: Operation) -> Cost:
    return matmul_cost(op, op.input("X").dims[-1], "Gelu")


def _matrix_axes(op: Operation, index: int) -> list[str]:
    """What the last axes of a factor are, as it is stored."""
    if len(op.inputs[index].shape) == 1:
        return ["inner"]
    if index == 0:
        return ["inner", "row"] if op.attributes.flag("transA") else ["row", "inner"]
    return ["column", "inner"] if op.attributes.flag("transB") else ["inner", "column"]


def through_matmul(op: Operation, flow: Flow, factor: list[str], result: list[str]) -> Flow:
    """The last axes of the factor and of the result have these names. Those before them are broadcast."""

    def labels(names: list[str], rank: int) -> list[Hashable]:
        return [*range(len(names) - rank, 0), *names]

    shape = op.output.shape
    return flow.relabel(labels(factor, len(flow.shape)), labels(result, len(shape)), shape)


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    left, right = _factor_places(op)
    if index not in (left, right):
        return flow.broadcast(op.output.shape)
    if op.attributes.flag("transBatchA") or op.attributes.flag("transBatchB"):
        raise Unknown
    present = _matrix_axes(op, left) + _matrix_axes(op, right)
    return through_matmul(op, flow, _matrix_axes(op, index), [name for name in ("row", "column") if name in present])


def _weight(op: Operation, index: int) -> WeightLayout:
    axes = _matrix_axes(op, index)
    return summed_over(op, index, [axes.index("inner") - len(axes)])


def _demands(attributes: Attributes, matrix: Shape, axis: int, rank: int) -> int | None:
    if axis != rank - 1 or attributes.flag("transA"):
        return None
    return matrix[-1] if attributes.flag("transB") else matrix[-2]


_MATMUL = Operator(
    inputs=Signature(weight("A"), weight("B")),
    kind=Kind.MATMUL,
    shape=_shape,
    cost=_cost,
    field=_field,
    weight=_weight,
)
_WITH_BIAS = Signature(weight("A"), weight("B"), optional(bias("C")))
_CODES_A = weight("A", scale="a_scale", zero_point="a_zero_point")
_CODES_B = weight("B", scale="b_scale", zero_point="b_zero_point")
_ZERO_POINTS = optional(quantiser("a_zero_point")), optional(quantiser("b_zero_point"))

define("MatMul", replace(_MATMUL, demands=_demands))
define("Gemm", replace(_MATMUL, inputs=_WITH_BIAS, shape=_gemm_shape, demands=_demands))
define(MS + "FusedGemm", replace(_MATMUL, inputs=_WITH_BIAS))
define([MS + "FusedMatMul", MS + "FusedMatMulActivation", MS + "TransposeMatMul"], _MATMUL)
define(
    MS + "GemmFastGelu",
    replace(_MATMUL, inputs=Signature(data("X"), weight("W"), optional(bias("bias"))), cost=_cost_with_gelu),
)
define(
    MS + "GemmFloat8",
    replace(
        _MATMUL,
        inputs=Signature(*_WITH_BIAS.inputs, *(optional(quantiser(f"scale{name}")) for name in "ABY")),
        shape=lambda op: [_shape(op)[0]._replace(dtype=op.attributes.integer("dtype", TensorProto.FLOAT))],
    ),
)
define(MS + "MatMulInteger16", replace(_MATMUL, shape=_int32_shape))
define(
    "MatMulInteger",
    replace(
        _MATMUL,
        inputs=Signature(weight("A", zero_point="a_zero_point"), weight("B", zero_point="b_zero_point"), *_ZERO_POINTS),
        shape=_int32_shape,
    ),
)
define(
    "QLinearMatMul",
    replace(
        _MATMUL,
        inputs=Signature(
            _CODES_A,
            *quantisers_of("a"),
            _CODES_B,
            *quantisers_of("b"),
            quantiser("y_scale"),
            quantiser("y_zero_point"),
        ),
        shape=typed_as("y_zero_point", _shape),
    ),
)
define(
    MS + "QGemm",
    replace(
        _MATMUL,
        inputs=Signature(
            _CODES_A,
            *quantisers_of("a"),
            _CODES_B,
            *quantisers_of("b"),
            optional(bias("C")),
            *map(optional, quantisers_of("y")),
        ),
        shape=_qgemm_shape,
    ),
)
define(
    MS + "DynamicQuantizeMatMul",
    replace(_MATMUL, inputs=Signature(data("A"), _CODES_B, *quantisers_of("b"), optional(bias("bias")))),
)
define(
    MS + "MatMulIntegerToFloat",
    replace(
        _MATMUL,
        inputs=Signature(
            _CODES_A, _CODES_B, quantiser("a_scale"), quantiser("b_scale"), *_ZERO_POINTS, optional(bias("bias"))
        ),
        shape=typed_as("a_scale", _shape),
    ),
)


@counted_as("MACs: output elements × inner size, for the selected groups only")
def _grouped_cost(op: Operation) -> Cost:
    return matmul_cost(op, op.input("input").shape[-1])


define(
    "GroupedMatMul",
    Operator(
        inputs=Signature(data("input"), weight("weights"), other("group_indices"), optional(bias("bias"))),
        cost=_grouped_cost,
        weight=_weight,
    ),
)


def _distances_shape(op: Operation) -> list[TensorType]:
    (rows, width), (columns, other_width) = op.input("A").dims, op.input("B").dims
    agree(width, other_width, "the widths of the points")
    return [TensorType(op.input("A").dtype, (rows, columns))]


@counted_as("MACs: output elements × inner size; FLOPs: also 2 per input and output element, and 1 for a root")
def _distances_cost(op: Operation) -> Cost:
    """A squared distance is the two squared lengths, less twice the product."""
    a, b = op.input("A"), op.input("B")
    macs = op.output.size * a.shape[-1]
    per_pair = 3 if op.attributes.text("metric", "sqeuclidean") == "euclidean" else 2
    return Cost(macs=macs, flops=2 * (macs + a.size + b.size) + per_pair * op.output.size)


@counted_as("FLOPs: 2 n³ for each matrix of side n")
def _inverse_cost(op: Operation) -> Cost:
    return Cost(flops=2 * op.output.shape[-1] * op.output.size)


define(MS + "CDist", Operator(inputs=Signature(weight("A"), weight("B")), shape=_distances_shape, cost=_distances_cost))
define(MS + "Inverse", Operator(inputs=Signature(data("X")), shape=unchanged, cost=_inverse_cost))
