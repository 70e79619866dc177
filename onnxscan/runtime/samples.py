"""The arrays that a user gives for a model's inputs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Shape, show
from onnxscan.graph.model import Model
from onnxscan.graph.weights import Array
from onnxscan.infer.inputs import given_shapes
from onnxscan.support.arguments import InputShapes, InputValues, Sample
from onnxscan.support.outputs import protect

_HOW_TO_SAVE = "Save plain arrays, without pickled objects, with numpy.savez(file, NAME=array)"


def read_arrays(sample: Sample) -> dict[str, Array]:
    if isinstance(sample, Mapping):
        return {name: _as_array(value) for name, value in sample.items()}
    if not isinstance(sample, str | os.PathLike):
        raise UsageError(f"a sample is a path or a dict of arrays, not a {type(sample).__name__}")
    protect(Path(sample).expanduser())
    try:
        with Path(sample).expanduser().open("rb") as file:
            loaded = np.load(file)
            arrays = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise UsageError(f"cannot read {sample}: {error.strerror or error}") from None
    except Exception:  # numpy lets through whatever zipfile, zlib and its own parser raise on a damaged file.
        raise UsageError(f"{sample} is not an .npz file that can be read. {_HOW_TO_SAVE}") from None
    if others := [name for name, array in arrays.items() if not isinstance(array, np.ndarray)]:
        raise UsageError(f"{sample} holds {others[0]}, which is no array. {_HOW_TO_SAVE}")
    return arrays


def _as_array(value: Any) -> Array:
    """Convert a value to numpy, also a PyTorch tensor that requires a gradient or lies on a GPU."""
    return np.asarray(value.detach().cpu() if hasattr(value, "requires_grad") else value)


def match_inputs(model: Model, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Match arrays to all inputs or some by name, or by position if the sample names none and holds just as many."""
    names = model.inputs
    named = {name: arrays[name] for name in names if name in arrays}
    strangers = [name for name in arrays if name not in names and name not in model.body.outputs]
    if len(named) == len(names) or (named and not strangers):
        return named
    if len(arrays) == len(names) and not named:
        return dict(zip(names, arrays.values(), strict=True))
    missing = ", ".join(name for name in names if name not in arrays)
    raise UsageError(f"the sample has no array for {missing}. It holds: {', '.join(arrays) or 'nothing'}")


def shapes_for(
    model: Model,
    given: Mapping[str, Array],
    inputs: InputShapes | None,
    values: InputValues | None,
) -> dict[str, Shape]:
    """Give the user's shapes, with those that the arrays of a sample set for their inputs."""
    shapes = given_shapes(model, inputs)
    for name, array in given.items():
        if shapes.setdefault(name, array.shape) != array.shape:
            raise UsageError(f"the sample's {name} is {show(array.shape)}, not {show(shapes[name])}. Drop --input")
    if twice := [name for name in given if name in (values or {})]:
        raise UsageError(f"{twice[0]} is in the sample and is also given a value. Drop one")
    return shapes
