"""The values of small tensors that follow from constants and shapes, computed only when something needs them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from onnxscan.graph.ir import ABSENT, BIND, Op, Origin, Tensor, Unknown
from onnxscan.graph.limits import MAX_EVALUATED, MAX_EVALUATED_TOGETHER
from onnxscan.graph.roles import SHAPE_READERS, Role, roles
from onnxscan.graph.weights import Array, WeightsUnavailable

_KEPT = 4096
"""Values of up to this many elements are kept for the next question."""

_NEVER = object()
"""In `Tensor.cached`: the value was asked for before, and cannot be had."""

_SLOW = frozenset({"MaxPool", "AveragePool", "LpPool", "Resize", "Upsample", "GridSample", "Attention", "DFT", "STFT"})
"""The reference implementation loops over elements for these, and no shape depends on them in practice."""


def value(tensor: Tensor) -> Array:
    """The tensor's values. Raises Unknown if they depend on data, or are too many to compute."""
    found = _partial(tensor)
    if _has_holes(found):
        raise Unknown
    return found  # type: ignore[no-any-return]


def integers(tensor: Tensor) -> list[int]:
    return [int(number) for number in value(tensor).reshape(-1)]


def sizes(tensor: Tensor) -> list[int | None]:
    """The values of a shape vector, with None for those that are unknown."""
    try:
        return [None if number is None else int(number) for number in _partial(tensor).reshape(-1)]
    except Unknown:
        if tensor.size > _KEPT:
            raise
        return [None] * tensor.size


def scalar(tensor: Tensor) -> Any:
    """The tensor's one value, or None if it is unknown."""
    try:
        found = value(tensor)
    except Unknown:
        return None
    return found.item() if found.size == 1 else None


def operand(op: Op, index: int, attribute: str) -> list[int] | None:
    """Integers that old opsets give as an attribute, and new ones as an input."""
    if op.has(index):
        return integers(op.inputs[index])
    return None if op.attr(attribute) is None else list(op.attr(attribute))


def _has_holes(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype == object and any(item is None for item in array.flat)


def _partial(target: Tensor) -> Any:
    """Like `value`, but a vector taken from a partly known shape comes as objects, with None for the holes."""
    found: dict[Tensor, Any] = {ABSENT: None}
    budget = MAX_EVALUATED_TOGETHER
    stack = [target]
    try:
        while stack:
            tensor = stack[-1]
            if tensor.cached is _NEVER or tensor.origin is Origin.DATA:
                raise Unknown
            if tensor.cached is not None:
                found[tensor] = tensor.cached
            if tensor in found:
                stack.pop()
                continue
            size = tensor.size
            if size > min(MAX_EVALUATED, budget):
                raise Unknown
            if missing := next((source for source in _sources(tensor) if source not in found), None):
                stack.append(missing)
                continue
            found[tensor] = _compute(tensor, found)
            budget -= size
            if size <= _KEPT:
                tensor.cached = found[tensor]
    except Unknown:
        for waiting in stack:
            waiting.cached = _NEVER
        raise
    if found[target] is None:
        raise Unknown
    return found[target]


def _sources(tensor: Tensor) -> Sequence[Tensor]:
    op = tensor.producer
    if tensor.same_as:
        return (tensor.same_as,)
    if tensor.stored or (op and op.key in SHAPE_READERS):
        return ()
    if op is None or op.failed or op.node.bodies or op.key in _SLOW or op.key == BIND or Role.WEIGHT in roles(op):
        raise Unknown
    return op.inputs[:1] if op.key == "CastLike" else op.inputs


def _compute(tensor: Tensor, found: dict[Tensor, Any]) -> Any:
    if tensor.same_as:
        return found[tensor.same_as]
    if tensor.stored:
        try:
            return tensor.stored.read()
        except WeightsUnavailable:
            raise Unknown from None
    op = tensor.producer
    assert op is not None
    result = evaluate(op, [found[source] for source in _sources(tensor)])[op.outputs.index(tensor)]
    if tensor.form.kind == "tensor" and np.shape(result) != tensor.shape:
        raise Unknown
    return result


def evaluate(op: Op, arguments: list[Any]) -> list[Any]:
    """Run one op on arrays. The caller bounds the size of the result."""
    if any(map(_has_holes, arguments)) and not (op.key in _MOVERS and op.output.dtype == TensorProto.INT64):
        raise Unknown
    try:
        with np.errstate(all="ignore"):
            if op.key not in _DIRECT:
                return _by_reference(op, arguments)
            result = np.asarray(_DIRECT[op.key](op, *arguments))
            dtype = helper.tensor_dtype_to_np_dtype(op.output.dtype)
            return [result if _has_holes(result) else result.astype(dtype, copy=False)]
    except Exception as error:  # The reference implementation raises anything at all on input that it dislikes.
        raise Unknown from error


def _by_reference(op: Op, arguments: list[Any]) -> list[Any]:
    from onnx.reference import ReferenceEvaluator  # Slow to import, and most models never get here.

    names = [f"in{index}" if tensor is not ABSENT else "" for index, tensor in enumerate(op.inputs)]
    results = [f"out{index}" for index in range(len(op.node.outputs))]
    node = helper.make_node(op.node.op_type, names, results, domain=op.node.domain)
    node.attribute.extend(op.node.proto.attribute)
    feeds = {name: argument for name, argument in zip(names, arguments, strict=True) if name}
    # Given a bare node, the evaluator ignores the opset.
    declare = helper.make_empty_tensor_value_info
    graph = helper.make_graph([node], "one", list(map(declare, feeds)), list(map(declare, results)))
    return list(ReferenceEvaluator(graph, opsets={op.node.domain: op.node.opset}).run(None, feeds))


def slices(op: Op) -> dict[int, slice]:
    """What a Slice takes along each axis that it names."""
    starts, ends = operand(op, 1, "starts") or [], operand(op, 2, "ends") or []
    axes, steps = operand(op, 3, "axes") or range(len(starts)), operand(op, 4, "steps") or [1] * len(starts)
    rank = len(op.inputs[0].dims)
    return {axis % rank: slice(*bounds) for axis, *bounds in zip(axes, starts, ends, steps, strict=True)}


def _slice(op: Op, data: Array, *_: Any) -> Array:
    taken = slices(op)
    return data[tuple(taken.get(axis, slice(None)) for axis in range(data.ndim))]


def _shape(op: Op) -> Array:
    dims = op.inputs[0].dims[op.attr("start", 0) : op.attr("end")]
    return np.array(dims, dtype=object if None in dims else np.int64)


def _divide(op: Op, a: Array, b: Array) -> Any:
    if a.dtype.kind not in "iu":
        return a / b
    if not b.all():
        raise Unknown
    return np.sign(a) * np.sign(b) * (abs(a) // abs(b))  # ONNX truncates, where Python rounds down.


def _sequence_length(op: Op) -> int:
    if (items := op.inputs[0].form.items) is None:
        raise Unknown
    return len(items)


def _has_element(op: Op) -> bool:
    tensor = op.input(0)
    if tensor.producer is None and tensor.origin is Origin.DATA:  # The caller may feed it or not.
        raise Unknown
    return tensor.form.kind != "absent"


def _reshaped(op: Op, data: Array, *_: Any) -> Array:
    return data.reshape(op.output.shape)


def _ufunc(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *arrays: function(*arrays)


_MOVERS: dict[str, Callable[..., Any]] = {
    "Slice": _slice,
    "Gather": lambda op, *x: np.take(x[0], x[1], op.attr("axis", 0)),
    "Concat": lambda op, *x: np.concatenate(x, op.attr("axis", 0)),
    "Transpose": lambda op, *x: x[0].transpose(op.attr("perm")),
    "Expand": lambda op, *x: np.broadcast_to(x[0], op.output.shape),
}
_MOVERS |= dict.fromkeys(("Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze"), _reshaped)
_UFUNCS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Equal": np.equal,
    "Less": np.less,
    "Greater": np.greater,
    "Not": np.logical_not,
    "Where": np.where,
}
# What exporters use for shape arithmetic. Going through the reference implementation would be ten times slower.
_DIRECT: dict[str, Callable[..., Any]] = {
    **_MOVERS,
    **{name: _ufunc(function) for name, function in _UFUNCS.items()},
    "Shape": _shape,
    "Size": lambda op: op.inputs[0].size,
    "SequenceLength": _sequence_length,
    "OptionalHasElement": _has_element,
    "Div": _divide,
    "Range": lambda op, *x: x[0].item() + x[2].item() * np.arange(op.output.size),
    "Mod": lambda op, a, b: (np.fmod if op.attr("fmod") else np.mod)(a, b),
    "ConstantOfShape": lambda op, _: np.full(op.output.shape, fill_value(op)),
}


def fill_value(op: Op) -> Any:
    """What a ConstantOfShape is filled with."""
    fill = op.attr("value")
    if fill is not None and fill.data_location == TensorProto.EXTERNAL:
        raise Unknown
    return 0 if fill is None else numpy_helper.to_array(fill).item()
