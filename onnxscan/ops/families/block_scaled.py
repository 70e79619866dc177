"""Matmuls whose weights are floats of 4 or 8 bits, with a scale for each block."""

from dataclasses import replace

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Role, Signature, bias, data, optional, quantiser, weight
from onnxscan.ops.entry import MS, Kind, Operator, WeightLayout, define
from onnxscan.ops.families.linear import projected
from onnxscan.ops.families.packed import packed_cost, through_packed
from onnxscan.ops.layout import as_stored, unpacked
from onnxscan.ops.streams import stream_of


def _shape(op: Operation, per_element: int) -> list[TensorType]:
    """For a weight with a row for each output, and so many numbers in each element."""
    rows, columns = op.input("B").shape
    return [projected(op.input("A"), columns * per_element, rows)]


def _four_bit_weight(op: Operation, index: int) -> WeightLayout:
    """Only whether a weight is zero is kept. The highest of its bits is the sign."""
    packed = stream_of(as_stored(op.input("B")))
    rows, pairs = packed.shape
    return WeightLayout(
        packed.along(0).map(lambda codes, _: unpacked(codes, 4) % 8 != 0, (rows, 2 * pairs)), summed=(1,)
    )


_EIGHT_BITS = Operator(
    inputs=Signature(
        data("A"), weight("B"), quantiser("b_scale"), optional(quantiser("a_scale")), optional(bias("bias"))
    ),
    kind=Kind.MATMUL,
    shape=lambda op: _shape(op, per_element=1),
    cost=packed_cost,
    field=through_packed,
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
        shape=lambda op: _shape(op, per_element=2),
        weight=_four_bit_weight,
        unpacked_size=lambda op, index: 2 * op.inputs[index].size if op.roles[index] is Role.WEIGHT else None,
    ),
)
