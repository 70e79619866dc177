"""Operators that work on each element by itself. A function such as exp is 1 FLOP."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, bias, data, optional, other, repeated
from onnxscan.graph.stream import Stream
from onnxscan.graph.weights import Array
from onnxscan.ops.entry import MS, Cost, CostRule, Operator, counted_as, define
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import broadcast, broadcast_of, typed_as, unchanged
from onnxscan.ops.streams import stream_of


def per_element(flops: int) -> CostRule:
    return CostRule(f"FLOPs: {flops} per output element", lambda op: Cost(flops=flops * op.output.size))


def per_input_element(flops: int) -> CostRule:
    return CostRule(f"FLOPs: {flops} per input element", lambda op: Cost(flops=flops * op.inputs[0].size))


def pointwise(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    """The field of an operator whose output elements each depend on the same element of every input."""
    return flow.broadcast(op.outputs[output].shape)


def _by(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda op, *arrays: function(*arrays)


_UNARY = Operator(inputs=Signature(data("X")), shape=unchanged, cost=per_element(1), field=pointwise)

define(["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"], _UNARY)
define(["Abs", "BitwiseNot", "Erf", "Exp", "Expm1", "Log", "Log1p", "Reciprocal", "Round", "Sign", "Sqrt"], _UNARY)
define(["IsInf", "IsNaN"], replace(_UNARY, shape=None))
define("Ceil", replace(_UNARY, evaluate=_by(np.ceil)))
define("Floor", replace(_UNARY, evaluate=_by(np.floor)))
define("Neg", replace(_UNARY, evaluate=_by(np.negative)))
define("Not", replace(_UNARY, evaluate=_by(np.logical_not)))


def _arithmetic_shape(op: Operation) -> list[TensorType]:
    a, b = op.inputs[:2]
    if op.node.opset < 7:  # Only the second input could be broadcast then.
        return [a.type]
    return [TensorType(a.dtype, broadcast(a.dims, b.dims))]


def _comparison_shape(op: Operation) -> list[TensorType]:
    return [TensorType(TensorProto.BOOL, _arithmetic_shape(op)[0].dims)]


def _divide(op: Operation, a: Array, b: Array) -> Any:
    if a.dtype.kind not in "iu":
        return a / b
    if not b.all():
        raise Unknown
    return np.sign(a) * np.sign(b) * (abs(a) // abs(b))  # ONNX truncates, where Python rounds down.


def _remainder(op: Operation, a: Array, b: Array) -> Any:
    return np.fmod(a, b) if op.attributes.flag("fmod") else np.mod(a, b)


def _masked(op: Operation) -> Stream | None:
    """A weight times a pruning mask."""
    if any(factor.shape != op.output.shape for factor in op.inputs):
        return None
    left = stream_of(op.input("A"))
    right = stream_of(op.input("B")).along(left.axis)
    return replace(left, slabs=lambda step: map(np.multiply, left.slabs(step), right.slabs(step)))


_BINARY = replace(_UNARY, inputs=Signature(data("A"), data("B")), shape=_arithmetic_shape)
_COMPARISON = replace(_BINARY, shape=_comparison_shape)

define("Add", replace(_BINARY, evaluate=_by(np.add)))
define("Sub", replace(_BINARY, evaluate=_by(np.subtract)))
define("Mul", replace(_BINARY, evaluate=_by(np.multiply), stream=_masked))
define("Div", replace(_BINARY, evaluate=_divide))
define("Mod", replace(_BINARY, evaluate=_remainder))
define(["Pow", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"], _BINARY)
define("Equal", replace(_COMPARISON, evaluate=_by(np.equal)))
define("Less", replace(_COMPARISON, evaluate=_by(np.less)))
define("Greater", replace(_COMPARISON, evaluate=_by(np.greater)))
define(["LessOrEqual", "GreaterOrEqual", "And", "Or", "Xor"], _COMPARISON)
define(["GeGLU", "SwiGLU"], replace(_BINARY, shape=None, cost=per_element(6)))
define(
    MS + "BiasAdd",
    replace(_UNARY, inputs=Signature(data("X"), bias("bias"), data("skip")), cost=per_element(2)),
)


WHERE = replace(
    _UNARY,
    inputs=Signature(other("condition"), data("X"), data("Y")),
    shape=typed_as("X", broadcast_of("condition", "X", "Y")),
)
define("Where", replace(WHERE, evaluate=_by(np.where)))


@counted_as("FLOPs: inputs − 1 per output element")
def _combining(op: Operation) -> Cost:
    return Cost(flops=(len(op.inputs) - 1) * op.output.size)


@counted_as("FLOPs: number of inputs per output element")
def _averaging(op: Operation) -> Cost:
    return Cost(flops=len(op.inputs) * op.output.size)


_VARIADIC = Operator(inputs=Signature(repeated(data("data_0"))), cost=_combining, field=pointwise)

define(["Sum", "Max", "Min"], _VARIADIC)
define("Mean", replace(_VARIADIC, cost=_averaging))

_RANDOM = Operator(inputs=Signature(), cost=per_element(1), field=pointwise, random=True)

define(["RandomNormal", "RandomUniform"], _RANDOM)
define(["Bernoulli", "RandomNormalLike", "RandomUniformLike"], replace(_RANDOM, inputs=Signature(data("input"))))


def _optimiser(flops: int, lists: int) -> Operator:
    """After a rate and a step count come `lists` lists of tensors, of which the first holds the weights."""

    @counted_as(f"FLOPs: {flops} per weight")
    def cost(op: Operation) -> Cost:
        tensors = op.inputs[2:]
        weights = tensors[: len(tensors) // lists]
        return Cost(flops=flops * sum(tensor.size for tensor in weights))

    return Operator(inputs=Signature(data("R"), data("T"), repeated(optional(data("inputs")))), cost=cost)


define("ai.onnx.preview.training.Momentum", _optimiser(flops=7, lists=3))
define("ai.onnx.preview.training.Adagrad", _optimiser(flops=9, lists=3))
define("ai.onnx.preview.training.Adam", _optimiser(flops=15, lists=4))
