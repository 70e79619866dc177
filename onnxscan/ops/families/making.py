"""Operators that make a tensor from nothing but numbers and shapes."""

from math import ceil
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Dims, Operation, TensorType
from onnxscan.graph.signature import Signature, control, data, shape_only
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.ops.entry import Cost, Operator, counted_as, define
from onnxscan.ops.families.elementwise import per_element
from onnxscan.ops.traffic import FREE, reading_only

define("Constant", Operator(inputs=Signature(), cost=FREE))


def _asked_dims(op: Operation) -> Dims:
    dims = op.input("data").dims
    return dims[op.attributes.integer("start", 0) : op.attributes.integer("end", len(dims))]


def _shape_shape(op: Operation) -> list[TensorType]:
    try:
        return [TensorType(TensorProto.INT64, (len(_asked_dims(op)),))]
    except Unknown:
        return [TensorType(TensorProto.INT64, (None,))]


def _shape_values(op: Operation) -> Array:
    dims = _asked_dims(op)
    return np.array(dims, dtype=object if None in dims else np.int64)


_LOOKING = Signature(shape_only("data"))

define("Shape", Operator(inputs=_LOOKING, shape=_shape_shape, cost=FREE, evaluate=_shape_values))
define("Size", Operator(inputs=_LOOKING, cost=FREE, evaluate=lambda op: op.input("data").size))


@counted_as("writes its output, with no FLOPs")
def _filling(op: Operation) -> Cost:
    return reading_only(op, dict.fromkeys(op.inputs, 0))


def _filled_shape(op: Operation) -> list[TensorType]:
    dtype = op.attributes.tensor("value").data_type if "value" in op.attributes else TensorProto.FLOAT
    return [TensorType(dtype, tuple(values.sizes(op.input("input"))))]


def _filled(op: Operation, *_: Any) -> Array:
    if "value" not in op.attributes:
        return np.zeros(op.output.shape)
    fill = op.attributes.tensor("value")
    if fill.data_location == TensorProto.EXTERNAL:
        raise Unknown
    return np.full(op.output.shape, numpy_helper.to_array(fill).item())


define(
    "ConstantOfShape",
    Operator(inputs=Signature(control("input")), shape=_filled_shape, cost=_filling, evaluate=_filled),
)
define("EyeLike", Operator(inputs=Signature(data("input")), cost=_filling))


def range_shape(op: Operation) -> list[TensorType]:
    """onnxruntime also takes vectors of one element, which onnx refuses."""
    start, limit = values.scalar(op.input("start")), values.scalar(op.input("limit"))
    step = values.scalar(op.input("delta")) if op.has("delta") else 1
    dtype = op.input("start").dtype
    if not all(isinstance(number, int | float) for number in (start, limit, step)):
        return [TensorType(dtype, (None,))]
    length = -((start - limit) // step) if isinstance(step, int) else ceil((limit - start) / step)
    return [TensorType(dtype, (max(0, int(length)),))]


def _range_values(op: Operation, start: Array, limit: Array, step: Array) -> Any:
    return start.item() + step.item() * np.arange(op.output.size)


define(
    "Range",
    Operator(
        inputs=Signature(control("start"), control("limit"), control("delta")),
        shape=range_shape,
        cost=per_element(1),
        evaluate=_range_values,
    ),
)
