"""The values of small tensors that follow from constants and shapes, computed only when something needs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from onnxscan.graph.faults import NO_RESULT, Invalid, Unknown
from onnxscan.graph.ir import ABSENT, Operation, Origin, Tensor
from onnxscan.graph.limits import MAX_EVALUATED, MAX_EVALUATED_TOGETHER
from onnxscan.graph.signature import Role
from onnxscan.graph.weights import Array, WeightsUnavailable
from onnxscan.ops.entry import entry_of

_KEPT = 4096
"""Values of up to this many elements are kept for the next question."""

_NEVER = object()
"""In `Tensor.cached`: the value was asked for before, and cannot be had."""


def value(tensor: Tensor, most: int = MAX_EVALUATED) -> Array:
    """The tensor's values. Raises Unknown if they depend on data, or are too many to compute."""
    found = _partial(tensor, most)
    if _has_holes(found):
        raise Unknown
    return found  # type: ignore[no-any-return]


def integers(tensor: Tensor) -> list[int]:
    return [_whole(number) for number in value(tensor).reshape(-1).tolist()]


def sizes(tensor: Tensor) -> list[int | None]:
    """The values of a shape vector, with None for those that are unknown."""
    try:
        return [None if number is None else _whole(number) for number in _partial(tensor).reshape(-1).tolist()]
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


def integer(tensor: Tensor) -> int | None:
    """The tensor's one value as a whole number, or None if it is unknown."""
    found = scalar(tensor)
    return None if found is None else _whole(found)


def operand(op: Operation, name: str) -> list[int]:
    """Integers that new opsets give as an input, and old ones as an attribute of the same name. Empty if neither."""
    return integers(op.input(name)) if op.has(name) else list(op.attributes.integers(name))


def _whole(number: Any) -> int:
    if isinstance(number, complex):
        raise Invalid("it has a complex number for a size or an index")
    return int(number)


def _has_holes(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype == object and any(item is None for item in array.flat)


def _partial(target: Tensor, most: int = MAX_EVALUATED) -> Any:
    """Like `value`, but a vector taken from a partly known shape comes as objects, with None for the holes."""
    if isinstance(target.cached, np.ndarray):
        return target.cached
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
            if size > min(most, budget):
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
            if not waiting.stored:  # That may only have come too late for the budget, and is shared by all sizes.
                waiting.cached = _NEVER
        raise
    if found[target] is None:
        raise Unknown
    return found[target]


def _sources(tensor: Tensor) -> Sequence[Tensor]:
    op = tensor.producer
    if tensor.same_as:
        return (tensor.same_as,)
    if tensor.stored:
        return ()
    if op is None or op.failed or op.node.bodies or not entry_of(op.node).computable or Role.WEIGHT in op.roles:
        raise Unknown
    return op.contents_read


def _compute(tensor: Tensor, found: dict[Tensor, Any]) -> Any:
    if tensor.same_as:
        return found[tensor.same_as]
    if tensor.stored:
        try:
            return tensor.stored.read()
        except WeightsUnavailable:
            raise Unknown from None
    return computed(tensor, [found[source] for source in _sources(tensor)])


def computed(tensor: Tensor, arguments: list[Any]) -> Any:
    """The values of an op's output, from those of the inputs that it reads."""
    op = tensor.producer
    assert op is not None
    result = evaluate(op, arguments)[op.outputs.index(tensor)]
    if tensor.type.kind == "tensor" and np.shape(result) != tensor.shape:
        raise Unknown
    return result


def evaluate(op: Operation, arguments: list[Any]) -> list[Any]:
    """Run one op on arrays. The caller bounds the size of the result."""
    entry = entry_of(op.node)
    carries_holes = entry.evaluate and entry.moves and op.output.dtype == TensorProto.INT64
    if any(map(_has_holes, arguments)) and not carries_holes:
        raise Unknown
    with np.errstate(all="ignore"):
        if entry.evaluate is None:
            return _by_reference(op, arguments)
        try:
            result = np.asarray(entry.evaluate(op, *arguments))
            dtype = helper.tensor_dtype_to_np_dtype(op.output.dtype)
            return [result if _has_holes(result) else result.astype(dtype, copy=False)]
        except (*NO_RESULT, TypeError, KeyError) as error:  # The last two are numpy's and onnx's for an element type.
            raise Unknown from error


def _by_reference(op: Operation, arguments: list[Any]) -> list[Any]:
    from onnx.reference import ReferenceEvaluator  # Slow to import, and most models never get here.

    names = [f"in{index}" if tensor is not ABSENT else "" for index, tensor in enumerate(op.inputs)]
    results = [f"out{index}" for index in range(len(op.node.outputs))]
    node = helper.make_node(op.node.op_type, names, results, domain=op.node.domain)
    node.attribute.extend(op.node.config.proto.attribute)
    feeds = {name: argument for name, argument in zip(names, arguments, strict=True) if name}
    # Given a bare node, the evaluator ignores the opset.
    declare = helper.make_empty_tensor_value_info
    graph = helper.make_graph([node], "one", list(map(declare, feeds)), list(map(declare, results)))
    try:
        return list(ReferenceEvaluator(graph, opsets={op.node.domain: op.node.opset}).run(None, feeds))
    except Exception as error:  # The reference implementation raises anything at all on input that it dislikes.
        raise Unknown from error
