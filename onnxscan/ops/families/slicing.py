"""Operators that cut tensors, join them or pad them."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import defs

from onnxscan.graph.faults import Invalid, Mismatch, Unknown
from onnxscan.graph.ir import Operation, Origin, TensorType
from onnxscan.graph.signature import Role, Signature, control, data, inspected, optional, other, quantiser, repeated
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.ops.entry import MS, FixedSize, Kind, Moves, Operator, define
from onnxscan.ops.families.lookup import taking
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree, axes_in, axis_in
from onnxscan.ops.traffic import COPY

_TO_THE_END = (2**31 - 1, 2**63 - 1)


def _taken(length: int, start: int, end: int, step: int) -> range:
    """The positions that onnxruntime takes. Going backwards, its bounds differ from Python's."""
    start += length if start < 0 else 0
    if end in _TO_THE_END:
        end = length if step > 0 else -1
    elif end < 0:
        end += length
    if step > 0:
        return range(min(max(start, 0), length), min(max(end, 0), length), step)
    return range(min(max(start, 0), length - 1), min(max(end, -1), length - 1), step)


def _slices(op: Operation) -> dict[int, range | None]:
    """What a Slice takes along each axis that it names. None where the axis has an unknown length."""
    dims = op.input("data").dims
    if not op.has("starts") and "starts" not in op.attributes:
        raise Invalid("it has no starts")
    starts, ends = values.operand(op, "starts"), values.operand(op, "ends")
    axes = axes_in(values.operand(op, "axes") or range(len(starts)), len(dims))
    steps = values.operand(op, "steps") or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) == len(set(axes)) or 0 in steps:
        raise Mismatch("its starts, ends, axes and steps do not describe a slice")
    found = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = dims[axis]
        found[axis] = None if length is None else _taken(length, start, end, step)
    return found


def _slice_shape(op: Operation) -> list[TensorType]:
    dims = list(op.input("data").dims)
    for axis, positions in _slices(op).items():
        dims[axis] = None if positions is None else len(positions)
    return [TensorType(op.input("data").dtype, tuple(dims))]


def _slice_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    for axis, positions in _slices(op).items():
        if positions is None:
            raise Unknown
        flow.window(axis, taps.shifted(positions.start, positions.step), len(positions))
    return flow


def _has_constant_bounds(op: Operation) -> bool:
    return all(tensor.origin is Origin.CONSTANT for tensor in op.given(Role.CONTROL))


def _crops_as_before(exported: Operation, now: Operation) -> bool:
    """Whether it takes the same positions of an axis that has changed, or starts at its old middle.

    Taking only the first position is no sign of that.
    """
    before = _slices(exported)
    for axis, positions in _slices(now).items():
        changed = exported.input("data").dims[axis] != now.input("data").dims[axis]
        if changed and positions and positions != range(1):
            starts_at_old_middle = 2 < 2 * positions.start == exported.input("data").dims[axis]
            if positions == before[axis] or starts_at_old_middle:
                return True
    return False


def _sliced(op: Operation, array: Array, *_: Any) -> Array:
    for axis, positions in _slices(op).items():
        array = array.take(np.array(positions, np.intp), axis)
    return array


define(
    "Slice",
    Operator(
        inputs=Signature(data("data"), *(optional(control(name)) for name in ("starts", "ends", "axes", "steps"))),
        shape=_slice_shape,
        cost=taking,
        field=_slice_field,
        moves=Moves.PARTS,
        evaluate=_sliced,
        fixed_size=FixedSize(_has_constant_bounds, _crops_as_before),
    ),
)


def _split_shape(op: Operation) -> list[TensorType]:
    """MXNet stamps a newer opset on a Split into equal parts that it writes in the form of opset 13."""
    is_bare = not op.has("split") and not op.attributes.keys() & {"num_outputs", "split"}
    return by_onnx(op, defs.get_schema("Split", 13) if is_bare else None)


def _split_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    axis = axis_in(op.attributes.integer("axis", 0), len(flow.shape))
    start = sum(part.shape[axis] for part in op.outputs[:output])
    return flow.window(axis, taps.shifted(start), op.outputs[output].shape[axis])


define(
    "Split",
    Operator(
        inputs=Signature(data("input"), optional(control("split"))),
        shape=_split_shape,
        cost=COPY,
        field=_split_field,
        moves=Moves.PARTS,
    ),
)


def joined_axis(op: Operation, rank: int) -> int:
    """Before opset 4, a Concat had a default."""
    has_default = not op.node.domain and op.node.opset < 4
    return axis_in(op.attributes.integer("axis", 1 if has_default else None), rank)


def _concat_shape(op: Operation) -> list[TensorType]:
    parts = op.given(Role.DATA)
    # onnxruntime lets an empty part have any size along the other axes.
    filled = [part for part in parts if 0 not in part.dims] or parts[:1]
    dims = list(filled[0].dims)
    axis = joined_axis(op, len(dims))
    for part in parts:
        agree(len(dims), len(part.dims), "the ranks")
    for part in filled[1:]:
        for index, (ours, theirs) in enumerate(zip(dims, part.dims, strict=True)):
            if index != axis:
                agree(ours, theirs, f"the sizes of axis {index}")
                dims[index] = theirs if ours is None else ours
    lengths = [part.dims[axis] for part in parts]
    dims[axis] = None if None in lengths else sum(filter(None, lengths))
    if len({part.dtype for part in parts} - {0}) > 1:
        raise Mismatch("their element types differ")
    return [TensorType(parts[0].dtype, tuple(dims))]


def _concat_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    """The joining needs all parts at once, and is left to the caller."""
    return flow


_CONCAT = Operator(
    inputs=Signature(repeated(data("inputs"))),
    kind=Kind.CONCATENATION,
    shape=_concat_shape,
    cost=COPY,
    field=_concat_field,
)

define(
    "Concat",
    replace(
        _CONCAT,
        moves=Moves.PARTS,
        evaluate=lambda op, *arrays: np.concatenate(arrays, joined_axis(op, arrays[0].ndim)),
    ),
)
define(
    MS + "QLinearConcat",
    replace(
        _CONCAT,
        inputs=Signature(
            quantiser("Y_scale"),
            quantiser("Y_zero_point"),
            repeated(data("inputs")),
            repeated(quantiser("scale")),
            repeated(quantiser("zero_point")),
        ),
    ),
)


def _paddings(op: Operation) -> dict[int, tuple[int, int]]:
    """Before and after each axis that a Pad names."""
    rank = len(op.input("data").dims)
    amounts = values.operand(op, "pads") or op.attributes.integers("paddings")
    axes = axes_in(values.integers(op.input("axes")), rank) if op.has("axes") else range(rank)
    if len(amounts) != 2 * len(axes):
        raise Mismatch(f"its {len(amounts)} pads do not fit {len(axes)} axes")
    return {axis: (amounts[place], amounts[place + len(axes)]) for place, axis in enumerate(axes)}


def _pad_shape(op: Operation) -> list[TensorType]:
    dims = list(op.input("data").dims)
    for axis, amounts in _paddings(op).items():
        length = dims[axis]
        dims[axis] = None if length is None else length + sum(amounts)
    return [TensorType(op.input("data").dtype, tuple(dims))]


def _pad_field(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    """With no border, it makes no difference what the padding is filled with."""
    if index:
        return None
    for axis, (before, _) in _paddings(op).items():
        flow.window(axis, taps.shifted(-before), op.output.shape[axis])
    return flow


def _pads_as_before(exported: Operation, now: Operation) -> bool:
    """Padding up to a multiple, or as TensorFlow's SAME does, puts more after an axis than before it, or nothing."""
    paddings = _paddings(now)
    changed = [axis for axis in paddings if exported.input("data").dims[axis] != now.input("data").dims[axis]]
    is_idle = not any(before or after for before, after in paddings.values())
    return any(paddings[axis][1] > paddings[axis][0] or (is_idle and axis > 0) for axis in changed)


def _reflected(op: Operation) -> tuple[int, int]:
    """onnxruntime reflects an axis only once."""
    if op.attributes.text("mode", "constant") == "reflect":
        for axis, amounts in _paddings(op).items():
            if max(amounts) >= (length := op.input("data").shape[axis]) > 0:
                return max(amounts) + 1, length
    return 0, 0


define(
    "Pad",
    Operator(
        inputs=Signature(
            data("data"), optional(control("pads")), optional(other("constant_value")), optional(control("axes"))
        ),
        shape=_pad_shape,
        cost=COPY,
        field=_pad_field,
        fixed_size=FixedSize(_has_constant_bounds, _pads_as_before),
        positions_used=_reflected,
    ),
)
define("CenterCropPad", Operator(inputs=Signature(data("input_data"), control("shape")), cost=COPY))


def _compress_shape(op: Operation) -> list[TensorType]:
    x, axis = op.input("input"), op.attributes.integer("axis", 0)
    dims = list(x.shape) if "axis" in op.attributes else [x.size]
    dims[axis] = int(np.count_nonzero(values.value(op.input("condition")).reshape(-1)[: dims[axis]]))
    return [TensorType(x.dtype, tuple(dims))]


define(
    "Compress",
    Operator(inputs=Signature(data("input"), inspected(data("condition"))), shape=_compress_shape, cost=COPY),
)
