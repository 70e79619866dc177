"""Between floats and integer codes, and the elementwise operators on such codes."""

from dataclasses import replace

from onnx import TensorProto

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Input, Signature, bias, data, optional, other, quantiser
from onnxscan.graph.stream import Stream
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Kind, Moves, Operator, define
from onnxscan.ops.families.activation import FLOPS, activation
from onnxscan.ops.families.elementwise import WHERE, per_element, pointwise
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import broadcast_of
from onnxscan.ops.streams import dequantised, stream_of, whole


def quantisers_of(name: str) -> tuple[Input, Input]:
    """The scale and the zero point of a tensor, as most of onnxruntime's operators name them."""
    return quantiser(f"{name}_scale"), optional(quantiser(f"{name}_zero_point"))


def first_only(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    """The field of an operator whose first output follows its first input, element by element."""
    return flow if index == output == 0 else None


def _quantised_stream(op: Operation) -> Stream | None:
    if op.attributes.integer("block_size", 0) or op.input("y_scale").size != 1:
        return None
    quantisers = [whole(tensor) for tensor in op.inputs[1:]]
    return stream_of(op.input("x")).map(lambda slab, _: values.evaluate(op, [slab, *quantisers])[0])


def _dequantised_stream(op: Operation) -> Stream:
    axis, block = op.attributes.integer("axis", 1), op.attributes.integer("block_size", 0)
    return dequantised(stream_of(op.input("x")), op.input("x_scale"), op.input("x_zero_point"), axis, block)


def _codes_shape(op: Operation) -> list[TensorType]:
    return [TensorType(op.input("y_zero_point").dtype or TensorProto.UINT8, op.input("x").dims)]


def _floats_shape(op: Operation) -> list[TensorType]:
    return [TensorType(op.input("x_scale").dtype, op.input("x").dims)]


_QUANTISE = Operator(
    inputs=Signature(data("x"), *quantisers_of("y")),
    kind=Kind.QUANTISER,
    cost=per_element(3),
    field=pointwise,
    moves=Moves.ALL,
    stream=_quantised_stream,
)
_DEQUANTISE = replace(
    _QUANTISE,
    inputs=Signature(data("x"), *quantisers_of("x")),
    kind=Kind.DEQUANTISER,
    cost=per_element(2),
    stream=_dequantised_stream,
)

define("QuantizeLinear", _QUANTISE)
define("DequantizeLinear", _DEQUANTISE)
define(MS + "QuantizeLinear", replace(_QUANTISE, shape=_codes_shape))
define(MS + "DequantizeLinear", replace(_DEQUANTISE, shape=_floats_shape))
# Its scale depends on all positions, but reaches the codes only through rounding.
define("DynamicQuantizeLinear", Operator(inputs=Signature(data("x")), cost=per_element(5), field=first_only))
define(
    "DequantizePacked",
    Operator(inputs=Signature(data("x")), cost=per_element(2), unpacked_size=lambda op, index: op.output.size),
)

_ON_CODES = Signature(data("X"), *quantisers_of("X"), *quantisers_of("Y"))

define(MS + "QLinearLeakyRelu", activation(FLOPS["LeakyRelu"], _ON_CODES))
define(MS + "QLinearSigmoid", activation(FLOPS["Sigmoid"], _ON_CODES))


define(
    [MS + "QLinearAdd", MS + "QLinearMul"],
    Operator(
        # Stored codes are learned values here, as in a bias, though they are integers.
        inputs=Signature(bias("A"), *quantisers_of("A"), bias("B"), *quantisers_of("B"), *quantisers_of("C")),
        shape=broadcast_of("A", "B"),
        cost=per_element(1),
        field=pointwise,
    ),
)
define(
    MS + "QLinearWhere",
    replace(
        WHERE,
        inputs=Signature(
            other("condition"), data("X"), *quantisers_of("x"), data("Y"), *quantisers_of("y"), *quantisers_of("z")
        ),
    ),
)
