"""Matmuls whose weights are floats of 4 or 8 bits, with a scale for each block."""

from dataclasses import replace

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Role, Signature, bias, data, optional, quantiser, weight
from onnxscan.ops.entry import MS, Cost, Kind, Operator, ShapeRule, Weight, counted_as, define
from onnxscan.ops.families.linear import matmul_cost, through_matmul
from onnxscan.ops.layout import as_stored, unpacked
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree
from onnxscan.ops.streams import stream_of


def _shape(per_element: int) -> ShapeRule:
    """For a weight with a row for each output, and so many numbers in each element."""

    def shape(op: Operation) -> list[TensorType]:
        a, (rows, columns) = op.input("A"), op.input("B").shape
        agree(a.dims[-1], columns * per_element, "the inner sizes")
        return [TensorType(a.dtype, (*a.dims[:-1], rows))]

    return shape


@counted_as("MACs: output elements × inner size")
def _cost(op: Operation) -> Cost:
    return matmul_cost(op, op.input("A").shape[-1])


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    return flow.everywhere(op.output.shape) if index else through_matmul(op, flow, ["inner"], ["column"])


def _four_bit_weight(op: Operation, index: int) -> Weight:
    """Only whether a weight is zero is kept. The highest of its bits is the sign."""
    packed = stream_of(as_stored(op.input("B")))
    rows, pairs = packed.shape
    return Weight(packed.along(0).map(lambda codes, _: unpacked(codes, 4) % 8 != 0, (rows, 2 * pairs)), summed=(1,))


_EIGHT_BITS = Operator(
    inputs=Signature(
        data("A"), weight("B"), quantiser("b_scale"), optional(quantiser("a_scale")), optional(bias("bias"))
    ),
    kind=Kind.MATMUL,
    shape=_shape(1),
    cost=_cost,
    field=_field,
)

define(MS + "MatMulBlockQuantizedFp8Weight", _EIGHT_BITS)
define(
    MS + "MatMulBlockQuantizedFp4Weight",
    replace(
        _EIGHT_BITS,
        inputs=Signature(
            data("A"),
            weight("B"),
            quantiser("weight_scale"),
            quantiser("weight_scale_2"),
            optional(quantiser("input_scale")),
            optional(bias("bias")),
        ),
        shape=_shape(2),
        weight=_four_bit_weight,
        unpacked_size=lambda op, index: 2 * op.inputs[index].size if op.roles[index] is Role.WEIGHT else None,
    ),
)
