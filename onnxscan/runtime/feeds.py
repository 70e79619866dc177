"""Values for all of a model's inputs: those that are given, and seeded ones that are valid ids, masks and lengths."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import numpy as np
from onnx import TensorProto, helper

from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph, Operation, Tensor
from onnxscan.graph.weights import Array
from onnxscan.infer.given import SAMPLE_RATE, deciding_inputs, is_sample_rate, spelled
from onnxscan.ops.entry import entry_of


def feeds_for(
    graph: Graph, given: Mapping[str, Array], seed: int = 0, signed: bool = False, widens: bool = False
) -> dict[str, Array]:
    """Make a value for every input. Seeded floats lie in [0, 1), like pixels, or with `signed` are standard normal.

    For a model that is run in float32, it `widens` bfloat16, which numpy lacks.
    """
    random = np.random.default_rng(seed)
    feeds = {}
    for tensor in graph.inputs:
        if tensor.type.kind != "tensor" or not tensor.type.known or tensor.dtype not in dtypes.NAMES:
            raise RunError(f"input {tensor.name} is not a tensor of known shape and type, so it cannot be fed")
        dtype = np.dtype(str) if tensor.dtype == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(tensor.dtype)
        if widens and tensor.dtype == TensorProto.BFLOAT16:
            dtype = np.dtype(np.float32)
        if dtype.type.__module__ != "numpy":
            raise RunError(f"input {tensor.name} is {dtypes.NAMES[tensor.dtype]}, which numpy cannot feed to a model")
        if tensor.name in given:
            feeds[tensor.name] = _converted(tensor.name, given[tensor.name], dtype)
            continue
        try:
            feeds[tensor.name] = np.asarray(_seeded(tensor, graph, random, signed)).astype(dtype, copy=False)
        except (MemoryError, ValueError):
            raise RunError(f"there is not enough memory to make the input {tensor.name}") from None
    return feeds


def padded(feeds: Mapping[str, Array], given: Mapping[str, Array]) -> dict[str, Array] | None:
    """Switch off the last quarter of each seeded mask, as after a shorter text. Without a mask, give None."""
    masks = {}
    for name, array in feeds.items():
        if name not in given and "mask" in name.lower() and array.ndim and array.shape[-1] > 1:
            masks[name] = array.copy()
            masks[name][..., -max(1, array.shape[-1] // 4) :] = 0
    return {**feeds, **masks} if masks else None


def has_flags(feeds: Mapping[str, Array], flags: Mapping[str, bool]) -> bool:
    return all(feeds[name].item() == value for name, value in flags.items())


def with_flags(feeds: Mapping[str, Array], flags: Mapping[str, bool]) -> dict[str, Array]:
    return {**feeds, **{name: np.full_like(feeds[name], value) for name, value in flags.items()}}


def flags_in_words(flags: Mapping[str, bool]) -> str:
    return "with " + " and ".join(f"{name}={str(value).lower()}" for name, value in flags.items())


def seeded_notes(graph: Graph, given: Collection[str], feeds: Mapping[str, Array]) -> list[Finding]:
    """Note each seeded value that decides what the model does, since the user must know of that choice."""
    return [
        Finding(
            code="seeded_value",
            nodes=(op.node.name,),
            message=f"The input {tensor.name} decides {op}, and was seeded as {spelled(feeds[tensor.name])}. "
            f"Choose another with --value {tensor.name}=VALUE.",
        )
        for tensor, op in deciding_inputs(graph).items()
        if tensor.name not in given
    ]


def _converted(name: str, array: Array, dtype: np.dtype[np.generic]) -> Array:
    try:
        converted = array.astype(dtype, copy=False)
        if dtype.kind in "fcU" or np.array_equal(converted, array):
            return converted
    except (ValueError, TypeError):
        pass
    raise UsageError(f"the sample's {name} is {array.dtype}, with values that the model's {dtype} cannot hold")


def _seeded(tensor: Tensor, graph: Graph, random: np.random.Generator, signed: bool) -> Array:
    name, shape = tensor.name.lower(), tensor.shape
    if tensor.dtype == TensorProto.STRING:
        return np.full(shape, "text")
    if is_sample_rate(name):
        return np.full(shape, SAMPLE_RATE)
    if "mask" in name:
        return np.ones(shape)
    if tensor.dtype in dtypes.FLOATS:
        return random.standard_normal(shape, np.float32) if signed else random.random(shape, np.float32)
    if tensor.dtype == TensorProto.BOOL:
        return np.ones(shape) if len(shape) > 1 else np.zeros(shape)
    if (demanded := _demanded(tensor, graph)) is not None:
        return np.full(shape, demanded)
    rows = _rows_indexed(tensor, graph)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (rows or shape[-1] or 1), shape)
    if re.search(r"len(gth)?s?(_|$)", name) and len(shape) < 2:
        return np.full(shape, _sequence_length(graph))
    if rows:
        return random.integers(0, rows, shape)
    if tensor.dtype in (TensorProto.UINT8, TensorProto.INT8):
        return random.integers(0, 128, shape)
    return random.integers(0, 2, shape) if len(shape) > 1 else np.ones(shape)


def _final_readers(tensor: Tensor, graph: Graph) -> Iterator[tuple[Operation, int]]:
    """Yield the ops that use the tensor's values, once reshaped or cut, each with the number of that input."""
    pending = [tensor]
    while pending:
        moved = pending.pop()
        for op in graph.readers.get(moved, ()):
            if entry_of(op.node).moves and moved is op.inputs[0]:
                pending += op.outputs
            elif not op.failed:
                yield op, op.inputs.index(moved)


def _demanded(tensor: Tensor, graph: Graph) -> int | None:
    """Find the value that an op needs in this input, such as the length of its cache."""
    for op, index in _final_readers(tensor, graph):
        if rule := entry_of(op.node).seed:
            with suppress(*NO_RESULT):
                if (value := rule(op, op.signature.inputs[index].name)) is not None:
                    return value
    return None


def _rows_indexed(tensor: Tensor, graph: Graph) -> int | None:
    """Count the rows of the smallest table that the tensor's values index."""
    limits = []
    for op, index in _final_readers(tensor, graph):
        if rule := entry_of(op.node).rows_indexed:
            with suppress(*NO_RESULT):
                limits.append(rule(op, index))
    return min(filter(None, limits), default=None)


def _sequence_length(graph: Graph) -> int:
    """Give what an input of lengths should hold: the full length of the first batch of sequences."""
    return next((tensor.shape[1] for tensor in graph.inputs if tensor.type.known and len(tensor.shape) > 1), 1)
