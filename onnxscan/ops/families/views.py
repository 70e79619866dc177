"""Operators whose output is their input under another shape, name or type."""

from dataclasses import replace
from math import prod
from typing import Any

from onnx import TensorProto, helper

from onnxscan.graph import dtypes
from onnxscan.graph.faults import Invalid, Mismatch, Unknown
from onnxscan.graph.ir import Operation, Origin, Tensor, TensorType, show
from onnxscan.graph.signature import Signature, control, data, inspected, optional, other, type_only
from onnxscan.graph.stream import Stream
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.ops.entry import Cost, FixedSize, Moves, Operator, counted_as, define
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.families.quantisation import first_only
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import axes_in, unchanged
from onnxscan.ops.streams import stream_of
from onnxscan.ops.traffic import FREE, NOTHING


def first_input(op: Operation, output: int) -> tuple[Tensor, ...] | None:
    """The aliasing of a view."""
    return op.inputs[:1] if output == 0 else None


def reshaped_stream(op: Operation) -> Stream:
    return stream_of(op.inputs[0]).reshape(op.output.shape or (1,))


def _reshaped(op: Operation, array: Array, *_: Any) -> Array:
    return array.reshape(op.output.shape)


def _reshape_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    return flow.reshape(op.output.shape)


_VIEW = Operator(
    inputs=Signature(data("input")),
    shape=unchanged,
    cost=FREE,
    field=pointwise,
    aliases=first_input,
    moves=Moves.ALL,
    evaluate=_reshaped,
    stream=reshaped_stream,
)

define("Identity", _VIEW)
define("BitCast", replace(_VIEW, shape=None, evaluate=None, stream=None))


def _reshape_shape(op: Operation) -> list[TensorType]:
    x = op.input("data")
    asked = values.sizes(op.input("shape")) if op.has("shape") else op.attributes.integers("shape", required=True)
    dims: list[int | None] = list(asked)
    if not op.attributes.flag("allowzero"):  # A 0 then keeps the input's size.
        for axis in [axis for axis, size in enumerate(dims) if size == 0]:
            dims[axis] = None if x.type.dims is None else x.type.dims[axis]
    if dims.count(-1) > 1:
        raise Mismatch(f"its target {show(tuple(asked))} has more than one -1")
    if x.type.known and None not in dims:
        others = [size for size in dims if size is not None and size != -1]
        if -1 in dims and 0 not in others:
            dims[dims.index(-1)] = x.size // prod(others)
        elif -1 in dims and not x.size:  # Empty either way: the runtime fits the -1 to the other non-zero sizes.
            dims[dims.index(-1)] = prod(filter(None, x.shape)) // prod(size for size in others if size > 0)
        if prod(size or 0 for size in dims) != x.size:
            raise Mismatch(f"{x.size:,} elements cannot be reshaped to {show(tuple(asked))}")
    return [TensorType(x.dtype, tuple(None if size == -1 else size for size in dims))]


def _has_constant_target(op: Operation) -> bool:
    return op.input("shape").origin is Origin.CONSTANT


def _moves_batch(exported: Operation, now: Operation) -> bool:
    """Whether it left axis 0 alone as exported, and its -1 now moves elements into or out of it."""

    def keeps_batch(op: Operation) -> bool:
        return op.inputs[0].shape[:1] == op.output.shape[:1]

    return keeps_batch(exported) and not keeps_batch(now)


def _reshapes_as_before(exported: Operation, now: Operation) -> bool:
    """The same, or whether the last axis, which it left alone as exported, keeps its old size."""
    last = exported.inputs[0].shape[-1:]
    keeps_last = last == exported.output.shape[-1:] == now.output.shape[-1:] != now.inputs[0].shape[-1:]
    return _moves_batch(exported, now) or keeps_last


def _flatten_shape(op: Operation) -> list[TensorType]:
    x, axis = op.input("input"), op.attributes.integer("axis", 1)
    if abs(axis) > len(x.shape):
        raise Mismatch(f"it has no axis {axis}")
    return [TensorType(x.dtype, (prod(x.shape[:axis]), prod(x.shape[axis:])))]


define("Flatten", replace(_VIEW, shape=_flatten_shape, field=_reshape_field))
define(
    "Reshape",
    replace(
        _VIEW,
        inputs=Signature(data("data"), optional(control("shape"))),
        shape=_reshape_shape,
        field=_reshape_field,
        fixed_size=FixedSize(_has_constant_target, _reshapes_as_before, holds_batch=True),
    ),
)


def _squeezed_axes(op: Operation) -> list[int]:
    """With no axes, or an empty list of them, all of size 1."""
    x, named = op.input("data"), values.operand(op, "axes")
    return axes_in(named, len(x.dims)) if named else [axis for axis, size in enumerate(x.shape) if size == 1]


def _squeeze_shape(op: Operation) -> list[TensorType]:
    x, axes = op.input("data"), _squeezed_axes(op)
    for axis in axes:
        if x.dims[axis] not in (1, None):
            raise Mismatch(f"axis {axis} has the size {x.dims[axis]}, and cannot be squeezed")
    return [TensorType(x.dtype, tuple(size for axis, size in enumerate(x.dims) if axis not in axes))]


def _squeeze_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    return flow.without(_squeezed_axes(op), op.output.shape)


def _added_axes(op: Operation) -> list[int]:
    if not op.has("axes") and "axes" not in op.attributes:
        raise Invalid("it has no axes")
    named = values.operand(op, "axes")
    axes = axes_in(named, len(op.input("data").dims) + len(named))
    if len(set(axes)) < len(axes):
        raise Mismatch(f"its axes {named} name one twice")
    return axes


def _unsqueeze_shape(op: Operation) -> list[TensorType]:
    dims = list(op.input("data").dims)
    for axis in sorted(_added_axes(op)):
        dims.insert(axis, 1)
    return [TensorType(op.input("data").dtype, tuple(dims))]


def _unsqueeze_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    everything, added = range(len(op.output.shape)), _added_axes(op)
    return flow.relabel([axis for axis in everything if axis not in added], everything, op.output.shape)


_WITH_AXES = Signature(data("data"), optional(control("axes")))

define("Squeeze", replace(_VIEW, inputs=_WITH_AXES, shape=_squeeze_shape, field=_squeeze_field))
define("Unsqueeze", replace(_VIEW, inputs=_WITH_AXES, shape=_unsqueeze_shape, field=_unsqueeze_field))


def _dropout_shape(op: Operation) -> list[TensorType]:
    tensor_type = op.input("data").type
    return [tensor_type, TensorType(TensorProto.BOOL if op.node.opset >= 10 else tensor_type.dtype, tensor_type.dims)]


@counted_as("free; in training mode, FLOPs: 3 per element")
def _dropout_cost(op: Operation) -> Cost:
    return Cost(flops=3 * op.output.size) if values.scalar(op.input("training_mode")) else NOTHING


define(
    "Dropout",
    replace(
        _VIEW,
        inputs=Signature(data("data"), optional(other("ratio")), optional(inspected(other("training_mode")))),
        shape=_dropout_shape,
        cost=_dropout_cost,
        evaluate=None,
    ),
)


def _cast_shape(op: Operation) -> list[TensorType]:
    if op.node.opset < 6:  # The type was a name then.
        raise Unknown
    dtype = op.attributes.integer("to")
    if dtype not in dtypes.NAMES:
        raise Invalid(f"there is no element type {dtype}")
    return [TensorType(dtype, op.input("input").dims)]


def _keeps_type(op: Operation) -> bool:
    return op.output.dtype != 0 and op.output.dtype == op.input("input").dtype


@counted_as("moves data, with no FLOPs; free if the type stays the same")
def _cast_cost(op: Operation) -> Cost:
    return NOTHING if _keeps_type(op) else Cost()


def _cast_stream(op: Operation) -> Stream:
    if op.output.dtype not in dtypes.NAMES:
        raise Unknown
    dtype = helper.tensor_dtype_to_np_dtype(op.output.dtype)
    return stream_of(op.input("input")).map(lambda slab, _: slab.astype(dtype))


_CAST = replace(
    _VIEW,
    shape=_cast_shape,
    cost=_cast_cost,
    aliases=lambda op, output: first_input(op, output) if _keeps_type(op) else None,
    stream=_cast_stream,
)

define("Cast", _CAST)
define(
    "CastLike", replace(_CAST, inputs=Signature(data("input"), type_only("target_type")), shape=None, field=first_only)
)
