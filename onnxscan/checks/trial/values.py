"""The values that a model is tried with, and whether a failure can be their fault."""

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA, Graph, Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.graph.weights import Array, WeightsUnavailable
from onnxscan.infer.given import deciding_inputs, has_given_value
from onnxscan.infer.inference import certain_ops
from onnxscan.ops.entry import entry_of
from onnxscan.runtime.feeds import feeds_for

_TRIPS = 2
"""The trips of a loop whose count is an input. The second is the first that reads what the body itself made."""


def fillings(graph: Graph, given: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    """Yield sets of feeds, the likeliest to be valid first. Raises RunError if an input cannot be fed."""
    loops = [tensor for tensor, op in deciding_inputs(graph).items() if op.key == "Loop"]
    given = {**{each.name: np.full(each.shape, _TRIPS) for each in loops if each.dtype in dtypes.INTEGERS}, **given}
    usual = feeds_for(graph, given)
    yield usual
    seeded = [name for name, array in usual.items() if name not in given and array.dtype.kind != "U"]
    if seeded:
        yield feeds_for(graph, given, seed=1, signed=True)
        for number in (1, 0):
            yield usual | {name: np.full_like(usual[name], number) for name in seeded}


def may_fail_by_values(op: Operation | None, graph: Graph) -> bool:
    """Whether the values fed can make this op fail or, for a failure whose node is not known, any op."""
    if op is None:
        return any(is_steered(each) or _has_unknown_inputs(each) for each in graph.every_op)
    return is_steered(op) or _has_unknown_inputs(op) or op.repeat is None or op not in set(certain_ops(graph))


def is_steered(op: Operation) -> bool:
    """Whether it takes data as an index, a length, a shape, a divisor or a text to parse."""
    for tensor, role in zip(op.inputs, op.roles, strict=True):
        if tensor.origin is DATA and not has_given_value(tensor):
            is_read_as_an_index = role is Role.OTHER or op.key in ("Div", "Mod") or entry_of(op.node).cost is None
            if role is Role.CONTROL or tensor.dtype == TensorProto.STRING:
                return True
            if is_read_as_an_index and tensor.dtype in dtypes.INTEGERS:
                return True
    return bool(op.node.bodies)


def _has_unknown_inputs(op: Operation) -> bool:
    return not all(tensor.type.known for tensor in op.inputs)


def lacks_a_setting(graph: Graph) -> bool:
    """Whether a shape rests on a stored tensor that is absent. Zeros in its place would make a sound graph fail."""
    pending = [tensor for op in graph.every_op for tensor in op.given(Role.CONTROL) if tensor.origin is not DATA]
    seen = set(pending)
    while pending:
        tensor = pending.pop()
        if _is_absent(tensor):
            return True
        sources = set(tensor.producer.contents_read if tensor.producer else ()) - seen
        seen |= sources
        pending += sources
    return False


def _is_absent(tensor: Tensor) -> bool:
    try:
        if tensor.stored:
            tensor.stored.places()
    except WeightsUnavailable:
        return True
    return False
