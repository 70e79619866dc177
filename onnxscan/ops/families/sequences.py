"""Sequences and optionals. onnx keeps one shape for a whole sequence; these rules keep each item's."""

from collections.abc import Sequence
from dataclasses import replace

from onnx import TensorProto

from onnxscan.graph.faults import Mismatch, Unknown
from onnxscan.graph.ir import Dims, Form, Op, Origin, common
from onnxscan.graph.limits import MAX_SEQUENCE
from onnxscan.graph.signature import Signature, control, data, form_only, optional, repeated
from onnxscan.ops import values
from onnxscan.ops.entry import Operator, define
from onnxscan.ops.shapes import axis_in, unchanged
from onnxscan.ops.traffic import COPY, FREE


def sequence_of(items: Sequence[Form], dtype: int) -> Form:
    return Form(dtype, common(items).dims, "sequence", tuple(items) if len(items) <= MAX_SEQUENCE else None)


def item_of(sequence: Form) -> Form:
    """What is true of every item."""
    return Form(sequence.dtype, sequence.dims)


def _position(op: Op, default: int) -> int | None:
    return values.integer(op.input("position")) if op.has("position") else default


def _constructed(op: Op) -> list[Form]:
    dtype = op.inputs[0].dtype if op.inputs else op.attributes.integer("dtype", TensorProto.FLOAT)
    return [sequence_of([tensor.form for tensor in op.inputs], dtype)]


def _inserted(op: Op) -> list[Form]:
    old, item = op.input("input_sequence").form, op.input("tensor").form
    if old.items is None:
        return [Form(item.dtype, common([item_of(old), item]).dims, "sequence")]
    position = _position(op, len(old.items))
    if position is None:
        return [sequence_of([common([*old.items, item])] * (len(old.items) + 1), item.dtype)]
    return [sequence_of([*old.items[:position], item, *old.items[position:]], item.dtype)]


def _erased(op: Op) -> list[Form]:
    old = op.input("input_sequence").form
    if old.items is None:
        return [old]
    position = _position(op, -1)
    items = [item_of(old)] * len(old.items) if position is None else list(old.items)
    del items[position or 0]
    return [sequence_of(items, old.dtype)]


def _item(op: Op) -> list[Form]:
    sequence, position = op.input("input_sequence").form, _position(op, 0)
    return [item_of(sequence) if sequence.items is None or position is None else sequence.items[position]]


_SEQUENCE = data("input_sequence")
_HOLDER = Operator(inputs=Signature(data("input")), shape=unchanged, cost=FREE, aliases=lambda op, output: op.inputs)

define("OptionalGetElement", _HOLDER)
define(
    "Optional", replace(_HOLDER, inputs=Signature(optional(data("input"))), shape=lambda op: [op.input("input").form])
)
define("SequenceEmpty", replace(_HOLDER, inputs=Signature(), shape=_constructed))
define("SequenceConstruct", replace(_HOLDER, inputs=Signature(repeated(data("inputs"))), shape=_constructed))
define("SequenceAt", replace(_HOLDER, inputs=Signature(_SEQUENCE, control("position")), shape=_item))
define("SequenceErase", replace(_HOLDER, inputs=Signature(_SEQUENCE, optional(control("position"))), shape=_erased))
define(
    "SequenceInsert",
    replace(_HOLDER, inputs=Signature(_SEQUENCE, data("tensor"), optional(control("position"))), shape=_inserted),
)


def _length(op: Op) -> int:
    items = op.input("input_sequence").form.items
    if items is None:
        raise Unknown
    return len(items)


def _has_element(op: Op) -> bool:
    tensor = op.input("input")
    if tensor.producer is None and tensor.origin is Origin.DATA:  # The caller may feed it or not.
        raise Unknown
    return tensor.form.kind != "absent"


define(
    "SequenceLength",
    Operator(
        inputs=Signature(form_only("input_sequence")),
        shape=lambda op: [Form(TensorProto.INT64, ())],
        cost=FREE,
        evaluate=_length,
    ),
)
define(
    "OptionalHasElement",
    Operator(
        inputs=Signature(optional(form_only("input"))),
        shape=lambda op: [Form(TensorProto.BOOL, ())],
        cost=FREE,
        evaluate=_has_element,
        reusable=False,
    ),
)


def _split(op: Op) -> list[Form]:
    x, lengths = op.input("input"), op.input("split")
    axis = axis_in(op.attributes.integer("axis", 0), len(x.dims))
    length = x.dims[axis]

    def piece(size: int | None) -> Form:
        kept: Dims = (size,) if op.has("split") or op.attributes.flag("keepdims", default=True) else ()
        return Form(x.dtype, (*x.dims[:axis], *kept, *x.dims[axis + 1 :]))

    if op.has("split") and lengths.dims:
        return [sequence_of([piece(size) for size in values.sizes(lengths)], x.dtype)]
    step = values.integer(lengths) if op.has("split") else 1
    if length is None or step is None or length // step > MAX_SEQUENCE:
        return [Form(x.dtype, piece(1 if step == 1 else None).dims, "sequence")]
    return [sequence_of([piece(min(step, length - start)) for start in range(0, length, step)], x.dtype)]


def _concatenated(op: Op) -> list[Form]:
    sequence = op.input("input_sequence").form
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
        lengths = [item.dims[axis] if item.dims else None for item in sequence.items or [Form()]]
        dims[axis] = None if None in lengths else sum(filter(None, lengths))
    return [Form(sequence.dtype, tuple(dims))]


define(
    "SplitToSequence", Operator(inputs=Signature(data("input"), optional(control("split"))), shape=_split, cost=COPY)
)
define("ConcatFromSequence", Operator(inputs=Signature(_SEQUENCE), shape=_concatenated, cost=COPY))
