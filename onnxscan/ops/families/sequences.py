"""Sequences and optionals. onnx keeps one shape for a whole sequence; these rules keep each item's."""

from collections.abc import Sequence
from dataclasses import replace

from onnx import TensorProto

from onnxscan.graph.faults import Mismatch, Unknown
from onnxscan.graph.ir import Dims, Operation, Origin, TensorType, common
from onnxscan.graph.limits import MAX_SEQUENCE
from onnxscan.graph.signature import Signature, control, data, optional, repeated, shape_only
from onnxscan.ops import values
from onnxscan.ops.entry import Operator, define
from onnxscan.ops.shapes import axis_in, unchanged
from onnxscan.ops.traffic import COPY, FREE


def sequence_of(items: Sequence[TensorType], dtype: int) -> TensorType:
    return TensorType(dtype, common(items).dims, "sequence", tuple(items) if len(items) <= MAX_SEQUENCE else None)


def item_of(sequence: TensorType) -> TensorType:
    """What is true of every item."""
    return TensorType(sequence.dtype, sequence.dims)


def _position(op: Operation, default: int) -> int | None:
    return values.integer(op.input("position")) if op.has("position") else default


def _constructed(op: Operation) -> list[TensorType]:
    dtype = op.inputs[0].dtype if op.inputs else op.attributes.integer("dtype", TensorProto.FLOAT)
    return [sequence_of([tensor.type for tensor in op.inputs], dtype)]


def _inserted(op: Operation) -> list[TensorType]:
    old, item = op.input("input_sequence").type, op.input("tensor").type
    if old.items is None:
        return [TensorType(item.dtype, common([item_of(old), item]).dims, "sequence")]
    position = _position(op, len(old.items))
    if position is None:
        return [sequence_of([common([*old.items, item])] * (len(old.items) + 1), item.dtype)]
    return [sequence_of([*old.items[:position], item, *old.items[position:]], item.dtype)]


def _erased(op: Operation) -> list[TensorType]:
    old = op.input("input_sequence").type
    if old.items is None:
        return [old]
    position = _position(op, -1)
    items = [item_of(old)] * len(old.items) if position is None else list(old.items)
    del items[position or 0]
    return [sequence_of(items, old.dtype)]


def _item(op: Operation) -> list[TensorType]:
    sequence, position = op.input("input_sequence").type, _position(op, 0)
    return [item_of(sequence) if sequence.items is None or position is None else sequence.items[position]]


_SEQUENCE = data("input_sequence")
_HOLDER = Operator(inputs=Signature(data("input")), shape=unchanged, cost=FREE, aliases=lambda op, output: op.inputs)

define("OptionalGetElement", _HOLDER)
define(
    "Optional", replace(_HOLDER, inputs=Signature(optional(data("input"))), shape=lambda op: [op.input("input").type])
)
define("SequenceEmpty", replace(_HOLDER, inputs=Signature(), shape=_constructed))
define("SequenceConstruct", replace(_HOLDER, inputs=Signature(repeated(data("inputs"))), shape=_constructed))
define("SequenceAt", replace(_HOLDER, inputs=Signature(_SEQUENCE, control("position")), shape=_item))
define("SequenceErase", replace(_HOLDER, inputs=Signature(_SEQUENCE, optional(control("position"))), shape=_erased))
define(
    "SequenceInsert",
    replace(_HOLDER, inputs=Signature(_SEQUENCE, data("tensor"), optional(control("position"))), shape=_inserted),
)


def _length(op: Operation) -> int:
    items = op.input("input_sequence").type.items
    if items is None:
        raise Unknown
    return len(items)


def _has_element(op: Operation) -> bool:
    tensor = op.input("input")
    if tensor.producer is None and tensor.origin is Origin.DATA:  # The caller may feed it or not.
        raise Unknown
    return tensor.type.kind != "absent"


define(
    "SequenceLength",
    Operator(
        inputs=Signature(shape_only("input_sequence")),
        shape=lambda op: [TensorType(TensorProto.INT64, ())],
        cost=FREE,
        evaluate=_length,
    ),
)
define(
    "OptionalHasElement",
    Operator(
        inputs=Signature(optional(shape_only("input"))),
        shape=lambda op: [TensorType(TensorProto.BOOL, ())],
        cost=FREE,
        evaluate=_has_element,
        reusable=False,
    ),
)


def _split(op: Operation) -> list[TensorType]:
    x, lengths = op.input("input"), op.input("split")
    axis = axis_in(op.attributes.integer("axis", 0), len(x.dims))
    length = x.dims[axis]

    def piece(size: int | None) -> TensorType:
        kept: Dims = (size,) if op.has("split") or op.attributes.flag("keepdims", default=True) else ()
        return TensorType(x.dtype, (*x.dims[:axis], *kept, *x.dims[axis + 1 :]))

    if op.has("split") and lengths.dims:
        return [sequence_of([piece(size) for size in values.sizes(lengths)], x.dtype)]
    step = values.integer(lengths) if op.has("split") else 1
    if length is None or step is None or length // step > MAX_SEQUENCE:
        return [TensorType(x.dtype, piece(1 if step == 1 else None).dims, "sequence")]
    return [sequence_of([piece(min(step, length - start)) for start in range(0, length, step)], x.dtype)]


def _concatenated(op: Operation) -> list[TensorType]:
    sequence = op.input("input_sequence").type
    if sequence.items == ():
        raise Mismatch("its sequence is empty")
    if sequence.dims is None:
        raise Unknown
    dims = list(sequence.dims)
    if op.attributes.flag("new_axis"):
        axis = axis_in(op.attributes.integer("axis"), len(dims) + 1)
        dims.insert(axis, None if sequence.items is None else len(sequence.items))
    else:
        axis = axis_in(op.attributes.integer("axis"), len(dims))
        lengths = [item.dims[axis] if item.dims else None for item in sequence.items or [TensorType()]]
        dims[axis] = None if None in lengths else sum(filter(None, lengths))
    return [TensorType(sequence.dtype, tuple(dims))]


define(
    "SplitToSequence", Operator(inputs=Signature(data("input"), optional(control("split"))), shape=_split, cost=COPY)
)
define("ConcatFromSequence", Operator(inputs=Signature(_SEQUENCE), shape=_concatenated, cost=COPY))
