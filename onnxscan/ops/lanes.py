"""The axes along which an operator treats each slice on its own, so that samples can lie side by side there."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from onnxscan.graph.ir import ABSENT, Operation
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Kind, entry_of, kind_of
from onnxscan.ops.families.einsum import labels_of
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.shapes import axes_in, axis_in


class Lane(NamedTuple):
    inputs: Mapping[int, int]
    """The axis of each input that runs along it. A negative one is that many axes before the input's first."""
    outputs: tuple[int, ...]
    broadcasts: bool = False
    """Whether an input may have a size of 1 there."""


def lanes_of(op: Operation) -> list[Lane]:
    """Raises Unknown. Of an operator without a rule, the first axis is taken for one if its outputs keep that."""
    if op.node.op_type.startswith("DynamicQuantize"):  # It takes one range for its whole input.
        return []
    if kind_of(op) is Kind.POOL and any(op.node.outputs[1:]):  # Its indices count through all samples.
        return []
    if op.key in _RULES:
        return _RULES[op.key](op)
    if op.key.startswith("Reduce") or op.key in ("ArgMax", "ArgMin"):
        return _reduction(op)
    if entry_of(op.node).field is pointwise:
        return _elementwise(op)
    if kind_of(op) is Kind.RECURRENT and len(op.inputs[0].shape) == 3:
        return _cell(op)
    if kind_of(op) is Kind.MATMUL and len(op.inputs[0].shape) == len(op.output.shape):
        return _except(op, [-1])
    return _first_axis(op)


def keeps_its_axes(op: Operation) -> bool:
    """Tells whether each axis of the op's output means what it meant in the input, as after a normalisation."""
    return entry_of(op.node).field is pointwise or op.key in ("Pad", "BatchNormalization", "InstanceNormalization")


def _rank(op: Operation) -> int:
    return len(op.inputs[0].shape)


def _except(op: Operation, axes: Iterable[int], inputs: Iterable[int] = (0,)) -> list[Lane]:
    """For an op that keeps the rank."""
    worked_on, places = axes_in(axes, _rank(op)), list(inputs)
    free = [axis for axis in range(_rank(op)) if axis not in worked_on]
    return [Lane(dict.fromkeys(places, axis), (axis,) * len(op.outputs)) for axis in free]


def _along_its_axis(default: int) -> Callable[[Operation], list[Lane]]:
    return lambda op: _except(op, [op.attributes.integer("axis", default)])


def _before_its_axis(op: Operation, default: int) -> list[Lane]:
    return _except(op, range(axis_in(op.attributes.integer("axis", default), _rank(op)), _rank(op)))


def _broadcast_along(op: Operation, places: Iterable[int], axes: Iterable[int]) -> list[Lane]:
    lacking = {place: len(op.output.shape) - len(op.inputs[place].shape) for place in places}
    return [
        Lane({place: axis - count for place, count in lacking.items()}, (axis,) * len(op.outputs), broadcasts=True)
        for axis in axes
    ]


def _elementwise(op: Operation) -> list[Lane]:
    settings = Role.CONTROL, Role.QUANTISER, Role.TYPE
    places = [place for place, role in enumerate(op.roles) if op.inputs[place] is not ABSENT and role not in settings]
    rank = len(op.output.shape)
    axes = list(range(rank - 2 if op.node.op_type == "Trilu" else rank))
    if any(scale.size > 1 for scale in op.given(Role.QUANTISER)):
        axes.remove(axis_in(op.attributes.integer("axis", 1), rank))
    return _broadcast_along(op, places, axes)


def _expand(op: Operation) -> list[Lane]:
    before, after = op.inputs[0].shape, op.output.shape
    padded = (1,) * (len(after) - len(before)) + before
    return _broadcast_along(op, [0], [axis for axis, size in enumerate(after) if padded[axis] == size])


def _dropping(op: Operation, axes: Iterable[int]) -> list[Lane]:
    kept = [axis for axis in range(_rank(op)) if axis not in axes_in(axes, _rank(op))]
    return [Lane({0: axis}, (place,)) for place, axis in enumerate(kept)]


def _reduction(op: Operation) -> list[Lane]:
    if op.key.startswith("Arg"):
        axes = [op.attributes.integer("axis", 0)]
    else:
        axes = values.operand(op, "axes") or ([] if op.attributes.flag("noop_with_empty_axes") else [*range(_rank(op))])
    return _except(op, axes) if op.attributes.flag("keepdims", True) else _dropping(op, axes)


def squeezed_axes(op: Operation) -> list[int]:
    return values.operand(op, "axes") or [axis for axis, size in enumerate(op.inputs[0].shape) if size == 1]


def _unsqueeze(op: Operation) -> list[Lane]:
    added = axes_in(values.operand(op, "axes"), len(op.output.shape))
    kept = [axis for axis in range(len(op.output.shape)) if axis not in added]
    return [Lane({0: place}, (axis,)) for place, axis in enumerate(kept)]


def _transpose(op: Operation) -> list[Lane]:
    order = op.attributes.integers("perm") or range(_rank(op))[::-1]
    return [Lane({0: axis}, (place,)) for place, axis in enumerate(order)]


def sliced_axes(op: Operation) -> list[int]:
    return axes_in(values.operand(op, "axes") or range(len(values.operand(op, "starts"))), _rank(op))


def _slice(op: Operation) -> list[Lane]:
    """An axis that it takes whole and in order is one too."""
    axes = sliced_axes(op)
    steps = (values.operand(op, "steps") if op.node.opset >= 10 else []) or [1] * len(axes)
    pairs = zip(axes, steps, strict=True)
    return _except(op, [axis for axis, step in pairs if step != 1 or op.inputs[0].shape[axis] != op.output.shape[axis]])


def _pad(op: Operation) -> list[Lane]:
    pads = values.operand(op, "pads")
    axes = (values.operand(op, "axes") if op.node.opset >= 18 else []) or list(range(_rank(op)))
    return _except(op, [axis for axis, pad in zip(2 * axes, pads, strict=True) if pad])


def _tile(op: Operation) -> list[Lane]:
    return _except(op, [axis for axis, count in enumerate(values.integers(op.inputs[1])) if count != 1])


def _softmax(op: Operation) -> list[Lane]:
    return _except(op, [op.attributes.integer("axis", -1)]) if op.node.opset >= 13 else _before_its_axis(op, 1)


def _all_inputs_alike(op: Operation) -> list[Lane]:
    lanes = _except(op, [op.attributes.integer("axis", 0)], range(len(op.inputs)))
    return [lane for lane in lanes if len({x.shape[lane.outputs[0]] for x in op.inputs}) == 1]


def _gather(op: Operation) -> list[Lane]:
    axis, count = axis_in(op.attributes.integer("axis", 0), _rank(op)), len(op.inputs[1].shape)
    of_the_data = [Lane({0: each}, (each if each < axis else each + count - 1,)) for each in range(_rank(op))]
    of_the_indices = [Lane({1: each}, (axis + each,)) for each in range(count)]
    return [*of_the_data[:axis], *of_the_indices, *of_the_data[axis + 1 :]]


def _gather_nd(op: Operation) -> list[Lane]:
    shared, (*lookups, depth) = op.attributes.integer("batch_dims", 0), op.inputs[1].shape
    return [
        *(Lane({0: axis, 1: axis}, (axis,)) for axis in range(shared)),
        *(Lane({1: axis}, (axis,)) for axis in range(shared, len(lookups))),
        *(Lane({0: axis}, (axis - shared - depth + len(lookups),)) for axis in range(shared + depth, _rank(op))),
    ]


def _scatter_nd(op: Operation) -> list[Lane]:
    *lookups, depth = op.inputs[1].shape
    return [Lane({0: axis, 2: axis - depth + len(lookups)}, (axis,)) for axis in range(depth, _rank(op))]


def _one_hot(op: Operation) -> list[Lane]:
    added = axis_in(op.attributes.integer("axis", -1), _rank(op) + 1)
    return [Lane({0: axis}, (axis if axis < added else axis + 1,)) for axis in range(_rank(op))]


def _matmul(op: Operation) -> list[Lane]:
    left, right, rank = _rank(op), len(op.inputs[1].shape), len(op.output.shape)
    if min(left, right) == 1:
        rows = [Lane({0: axis}, (axis,)) for axis in range(left - 1)]
        return rows + [
            Lane({1: axis}, (min(axis, rank - 1),)) for axis in range(right) if right > 1 and axis != right - 2
        ]
    rows, columns = [Lane({0: left - 2}, (rank - 2,))], [Lane({1: right - 1}, (rank - 1,))]
    return _broadcast_along(op, [0, 1], range(rank - 2)) + rows + columns


def _gemm(op: Operation) -> list[Lane]:
    rows, columns = {0: int(op.attributes.flag("transA"))}, {1: int(not op.attributes.flag("transB"))}
    if op.has("C"):
        rows[2], columns[2] = len(op.inputs[2].shape) - 2, len(op.inputs[2].shape) - 1
    return [Lane(rows, (0,), broadcasts=True), Lane(columns, (1,), broadcasts=True)]


def _einsum(op: Operation) -> list[Lane]:
    terms, result = labels_of(op)
    return [
        Lane({place: term.index(label) for place, term in enumerate(terms) if label in term}, (axis,), broadcasts=True)
        for axis, label in enumerate(result)
        if all(term.count(label) < 2 for term in terms)
    ]


def _cell(op: Operation) -> list[Lane]:
    axes = {"X": 1, "sequence_lens": 0, "initial_h": 1, "initial_c": 1}
    given = {op.signature.places[name]: axis for name, axis in axes.items() if name in op.signature.places}
    inputs = {place: axis for place, axis in given.items() if place < len(op.inputs) and op.inputs[place] is not ABSENT}
    return [Lane(inputs, (2, 1, 1)[: len(op.outputs)])]


_FOR_EACH_SAMPLE = "position_ids", "seqlens_k", "nonpad_kv_seqlen", "key_padding_mask", "mask_index"
"""Inputs of a low rank that start with the batch."""


def _first_axis(op: Operation) -> list[Lane]:
    first = op.inputs[0].shape[:1]
    if not first or any(tensor is not ABSENT and tensor.shape[:1] != first for tensor in op.outputs):
        return []
    inputs = {0: 0}
    names = {place: name for name, place in op.signature.places.items()}
    for place, (tensor, role) in enumerate(zip(op.inputs, op.roles, strict=True)):
        if place == 0 or tensor is ABSENT or role not in (Role.DATA, Role.OTHER):
            continue
        is_alike = len(tensor.shape) >= min(3, _rank(op)) or names.get(place) in _FOR_EACH_SAMPLE
        if is_alike and tensor.shape[:1] == first:
            inputs[place] = 0
    return [Lane(inputs, (0,) * len(op.outputs))]


def _attention(op: Operation) -> list[Lane]:
    """Its mask is broadcast to the scores, which have four axes."""
    lanes = _first_axis(op)
    if not op.has("attn_mask"):
        return lanes
    mask = {op.signature.places["attn_mask"]: len(op.input("attn_mask").shape) - 4}
    return [lane._replace(inputs={**lane.inputs, **mask}) for lane in lanes]


_RULES: dict[str, Callable[[Operation], list[Lane]]] = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), _softmax),
    **dict.fromkeys(("Concat", "GatherElements", "ScatterElements", "Scatter"), _all_inputs_alike),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), lambda op: _before_its_axis(op, -1)),
    **dict.fromkeys(("CumSum", "CumProd"), lambda op: _except(op, values.integers(op.inputs[1]))),
    **dict.fromkeys(("TopK", "LpNormalization"), _along_its_axis(-1)),
    **dict.fromkeys(("MatMul", "MatMulInteger"), _matmul),
    **dict.fromkeys(("Gemm", MS + "FusedGemm"), _gemm),
    "Attention": _attention,
    "CastLike": lambda op: _except(op, []),
    "Einsum": _einsum,
    "Expand": _expand,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
    "Pad": _pad,
    "ScatterND": _scatter_nd,
    "Slice": _slice,
    "Split": _along_its_axis(0),
    "Squeeze": lambda op: _dropping(op, squeezed_axes(op)),
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
