"""The values that a user gives for small inputs such as a flag or a sample rate, and what follows from them."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from onnxscan.errors import UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import ABSENT, DATA, Graph, Operation, Tensor, TensorType, show
from onnxscan.graph.limits import MAX_GIVEN
from onnxscan.graph.signature import Role
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, entry_of, kind_of

SAMPLE_RATE = 16_000
_MOST_FLAGS_COMBINED = 2

GUESSES = ("worst_case_branch", "unknown_trip_count", "unknown_shape")
"""The diagnostics that a value, or a run, may settle."""


def is_sample_rate(name: str) -> bool:
    return bool(re.fullmatch(r"sr|sampl(e|ing)_?rate", name.lower()))


def as_numbers(name: str, given: Any) -> Array:
    with suppress(ValueError, TypeError):
        array = np.asarray(given)
        if array.dtype.kind in "biuf":
            return array
    raise UsageError(f"the value of {name} must be a number, true, false or a list of these, not {given!r}")


def fitted(name: str, array: Array, tensor_type: TensorType) -> Array:
    """With the input's shape and type. A single value fills the whole input."""
    if tensor_type.kind != "tensor" or tensor_type.dtype not in dtypes.FLOATS | dtypes.INTEGERS:
        raise UsageError(f"input {name} is not a tensor of numbers, so it cannot be given a value")
    shape = Tensor(name, tensor_type, DATA).shape
    if prod(shape) > MAX_GIVEN:
        raise UsageError(f"input {name} has more than {MAX_GIVEN:,} elements. Give its values with --sample")
    if array.size not in (1, prod(shape)):
        raise UsageError(f"{array.size} values are given for {name}, whose shape is {show(shape)}")
    with np.errstate(all="ignore"):
        converted = array.astype(helper.tensor_dtype_to_np_dtype(tensor_type.dtype))
    if tensor_type.dtype in dtypes.INTEGERS and not np.array_equal(converted, array):
        raise UsageError(f"input {name} is {dtypes.NAMES[tensor_type.dtype]}, which cannot hold {spelled(array)}")
    return np.resize(converted, shape)


def spelled(array: Array) -> str:
    """As it is written after --value."""
    numbers = array.reshape(-1).tolist()
    return ",".join(map(str, numbers[:1] if len(set(numbers)) == 1 else numbers)).lower()


def has_given_value(tensor: Tensor) -> bool:
    return tensor.origin is DATA and isinstance(tensor.cached, np.ndarray)


def carry_values(op: Operation) -> None:
    """Compute the op's outputs if all the data that it reads follows from given values."""
    for tensor in op.outputs:
        with suppress(Unknown):
            if tensor.same_as and has_given_value(tensor.same_as):
                tensor.cached = tensor.same_as.cached
            elif tensor.origin is DATA and _only_passes_numbers_on(op):
                arguments = [None if source is ABSENT else values.value(source) for source in op.contents_read]
                tensor.cached = values.computed(tensor, arguments)


def _only_passes_numbers_on(op: Operation) -> bool:
    """Whether the op is small arithmetic, and no layer of the model."""
    entry = entry_of(op.node)
    if op.failed or op.node.bodies or entry.random or not entry.computable or Role.WEIGHT in op.roles:
        return False
    return all(tensor.type.known and tensor.size <= MAX_GIVEN for tensor in op.outputs)


def deciding_inputs(graph: Graph) -> dict[Tensor, Operation]:
    """The small inputs whose values would settle a branch, a trip count or a shape, each with the first such op."""
    found: dict[Tensor, Operation] = {}
    for op in graph.every_op:
        if any(note.code in GUESSES for note in op.notes):
            is_control = kind_of(op) is Kind.CONTROL_FLOW
            deciders = op.inputs[: min(2, len(op.node.inputs))] if is_control else op.given(Role.CONTROL)
            for tensor in deciders:
                for source in _small_sources(tensor):
                    found.setdefault(source, op)
    return {tensor: found[tensor] for tensor in graph.inputs if tensor in found}


def _small_sources(target: Tensor) -> list[Tensor]:
    """The graph inputs from which the tensor could be computed. None of them, if it takes more than small ones."""
    sources, pending, seen = [], [target], {target}
    while pending:
        tensor = pending.pop()
        if tensor.origin is not DATA or has_given_value(tensor):
            continue
        if tensor.producer is None and tensor.type.known and tensor.size <= MAX_GIVEN:
            sources.append(tensor)
        elif tensor.producer and _only_passes_numbers_on(tensor.producer):
            pending += [source for source in tensor.producer.contents_read if source not in seen]
            seen.update(tensor.producer.contents_read)
        else:
            return []
    return sources


def flag_settings(graph: Graph, given: Collection[str]) -> list[dict[str, bool]]:
    """So that each branch which a flag of the caller's chooses is run."""
    deciding = [tensor for tensor in deciding_inputs(graph) if tensor.name not in given]
    flags = [tensor.name for tensor in deciding if tensor.dtype == TensorProto.BOOL and tensor.size == 1]
    if len(flags) > _MOST_FLAGS_COMBINED:
        return [dict.fromkeys(flags, value) for value in (False, True)]
    return [dict(zip(flags, each, strict=True)) for each in product((False, True), repeat=len(flags))]
