"""Values for a model's inputs: read from a file, or seeded and valid for ids, masks and lengths."""

import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, helper

from onnxscan.errors import RunError, UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.inputs import InputShapes, Sizes, given_shapes, resolve
from onnxscan.graph.ir import Graph, Origin, Tensor, show
from onnxscan.graph.roles import Role, is_view, roles
from onnxscan.graph.structure import Model
from onnxscan.graph.weights import Array

Sample: TypeAlias = str | os.PathLike[str] | Mapping[str, Array]


def read_arrays(sample: Sample) -> dict[str, Array]:
    if isinstance(sample, Mapping):
        return {name: _as_array(value) for name, value in sample.items()}
    try:
        with Path(sample).expanduser().open("rb") as file:
            loaded = np.load(file)
            return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise UsageError(f"cannot read {sample}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        how = "Save plain arrays, without pickled objects, with numpy.savez(file, NAME=array)"
        raise UsageError(f"{sample} is not an .npz file that can be read. {how}") from None


def _as_array(value: Any) -> Array:
    """A PyTorch tensor may require a gradient, or lie on a GPU."""
    return np.asarray(value.detach().cpu() if hasattr(value, "requires_grad") else value)


def match_inputs(model: Model, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """By name if the sample names every input, else by position if it names none and holds just as many."""
    names = model.inputs
    if all(name in arrays for name in names):
        return {name: arrays[name] for name in names}
    if len(arrays) == len(names) and not arrays.keys() & names:
        return dict(zip(names, arrays.values(), strict=True))
    missing = ", ".join(name for name in names if name not in arrays)
    raise UsageError(f"the sample has no array for {missing}. It holds: {', '.join(arrays) or 'nothing'}")


def sizes_for(
    model: Model, given: Mapping[str, Array], inputs: InputShapes | None, dims: Mapping[str, int] | None
) -> Sizes:
    """The arrays of a sample set the shapes of their inputs."""
    shapes = given_shapes(model, inputs)
    for name, array in given.items():
        if shapes.setdefault(name, array.shape) != array.shape:
            raise UsageError(f"the sample's {name} is {show(array.shape)}, not {show(shapes[name])}. Drop --input")
    return resolve(model, shapes, dims)


def feeds_for(graph: Graph, given: Mapping[str, Array], seed: int = 0, signed: bool = False) -> dict[str, Array]:
    """Seeded floats lie in [0, 1), like pixels, or with `signed` are standard normal."""
    random = np.random.default_rng(seed)
    feeds = {}
    for tensor in graph.inputs:
        if tensor.form.kind != "tensor" or not tensor.form.known or tensor.dtype not in dtypes.NAMES:
            raise RunError(f"input {tensor.name} is not a tensor of known shape and type, so it cannot be fed")
        dtype = np.dtype(str) if tensor.dtype == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(tensor.dtype)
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
    if "mask" in name:
        return np.ones(shape)
    if tensor.dtype in dtypes.FLOATS:
        return random.standard_normal(shape, np.float32) if signed else random.random(shape, np.float32)
    if tensor.dtype == TensorProto.BOOL:
        return np.ones(shape) if len(shape) > 1 else np.zeros(shape)
    rows = _rows_indexed(tensor)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (rows or shape[-1] or 1), shape)
    if re.search(r"len(gth)?s?(_|$)", name) and len(shape) < 2:
        return np.full(shape, _sequence_length(graph))
    if rows:
        return random.integers(0, rows, shape)
    if tensor.dtype in (TensorProto.UINT8, TensorProto.INT8):
        return random.integers(0, 128, shape)
    return random.integers(0, 2, shape) if len(shape) > 1 else np.ones(shape)


def _rows_indexed(tensor: Tensor) -> int | None:
    """The rows of the smallest table that the tensor's values index."""
    limits, pending = [], [tensor]
    while pending:
        ids = pending.pop()
        for op in ids.readers:
            if ids is op.inputs[0] and (is_view(op) or op.key in ("Cast", "Transpose", "Slice", "Expand")):
                pending.append(op.output)
            elif Role.TABLE in roles(op):
                embeds = op.key.endswith("EmbedLayerNormalization")
                table = op.input({0: 2, 1: 4, 8: 3}.get(op.inputs.index(ids), 2) if embeds else 0)
                if table.origin is Origin.CONSTANT and table.form.dims:
                    limits.append(table.form.dims[op.attr("axis", op.attr("gather_axis", 0))])
    return min(filter(None, limits), default=None)


def _sequence_length(graph: Graph) -> int:
    """What an input of lengths should hold: the full length of the first batch of sequences."""
    for op in graph.ops:
        if op.key in ("RNN", "GRU", "LSTM") and op.input(4).origin is Origin.DATA and op.inputs[0].form.known:
            return op.inputs[0].shape[int(op.attr("layout", 0))]
    return next((tensor.shape[1] for tensor in graph.inputs if tensor.form.known and len(tensor.shape) > 1), 1)
