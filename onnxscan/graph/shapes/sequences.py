"""Shapes of sequences and optionals. onnx keeps one shape for a whole sequence; these rules keep each item's."""

from collections.abc import Sequence

from onnx import TensorProto

from onnxscan.graph import values
from onnxscan.graph.ir import Dims, Form, Mismatch, Op, Unknown, common
from onnxscan.graph.limits import MAX_SEQUENCE
from onnxscan.graph.shapes.registry import shape_rule


def sequence_of(items: Sequence[Form], dtype: int) -> Form:
    return Form(dtype, common(items).dims, "sequence", tuple(items) if len(items) <= MAX_SEQUENCE else None)


def item_of(sequence: Form) -> Form:
    """What is true of every item."""
    return Form(sequence.dtype, sequence.dims)


@shape_rule("Optional")
def optional(op: Op) -> list[Form]:
    return [op.input(0).form]


@shape_rule("OptionalHasElement", "SequenceLength")
def question(op: Op) -> list[Form]:
    return [Form(TensorProto.INT64 if op.key == "SequenceLength" else TensorProto.BOOL, ())]


@shape_rule("SequenceEmpty", "SequenceConstruct")
def construct(op: Op) -> list[Form]:
    dtype = op.inputs[0].dtype if op.inputs else op.attr("dtype", TensorProto.FLOAT)
    return [sequence_of([tensor.form for tensor in op.inputs], dtype)]


@shape_rule("SequenceInsert")
def insert(op: Op) -> list[Form]:
    old, item = op.inputs[0].form, op.inputs[1].form
    if old.items is None:
        return [Form(item.dtype, common([item_of(old), item]).dims, "sequence")]
    position = values.scalar(op.inputs[2]) if op.has(2) else len(old.items)
    if position is None:
        return [sequence_of([common([*old.items, item])] * (len(old.items) + 1), item.dtype)]
    return [sequence_of([*old.items[:position], item, *old.items[position:]], item.dtype)]


@shape_rule("SequenceErase")
def erase(op: Op) -> list[Form]:
    old = op.inputs[0].form
    if old.items is None:
        return [old]
    position = values.scalar(op.inputs[1]) if op.has(1) else -1
    items = [item_of(old)] * len(old.items) if position is None else list(old.items)
    del items[position or 0]
    return [sequence_of(items, old.dtype)]


@shape_rule("SequenceAt")
def at(op: Op) -> list[Form]:
    sequence, position = op.inputs[0].form, values.scalar(op.inputs[1])
    return [item_of(sequence) if sequence.items is None or position is None else sequence.items[position]]


@shape_rule("SplitToSequence")
def split(op: Op) -> list[Form]:
    x = op.inputs[0]
    axis = range(len(x.dims))[op.attr("axis", 0)]
    length = x.dims[axis]

    def piece(size: int | None) -> Form:
        kept: Dims = (size,) if op.has(1) or op.attr("keepdims", 1) else ()
        return Form(x.dtype, (*x.dims[:axis], *kept, *x.dims[axis + 1 :]))

    if op.has(1) and op.inputs[1].dims:
        return [sequence_of([piece(size) for size in values.sizes(op.inputs[1])], x.dtype)]
    step = values.scalar(op.inputs[1]) if op.has(1) else 1
    if length is None or step is None or length // step > MAX_SEQUENCE:
        return [Form(x.dtype, piece(1 if step == 1 else None).dims, "sequence")]
    return [sequence_of([piece(min(step, length - start)) for start in range(0, length, step)], x.dtype)]


@shape_rule("ConcatFromSequence")
def concatenate(op: Op) -> list[Form]:
    sequence, stack = op.inputs[0].form, op.attr("new_axis", 0)
    if sequence.items == ():
        raise Mismatch("its sequence is empty")
    if sequence.dims is None:
        raise Unknown
    dims = list(sequence.dims)
    axis = range(len(dims) + stack)[op.attributes["axis"]]
    if stack:
        dims.insert(axis, None if sequence.items is None else len(sequence.items))
    else:
        lengths = [item.dims[axis] if item.dims else None for item in sequence.items or [Form()]]
        dims[axis] = None if None in lengths else sum(filter(None, lengths))
    return [Form(sequence.dtype, tuple(dims))]
