"""The sizes of a model's inputs: from the user, from the file, or by default."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import index
from typing import Any

import numpy as np

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Shape, TensorType, show
from onnxscan.graph.limits import MAX_RANK
from onnxscan.graph.model import Model, Node
from onnxscan.graph.types import Declared, declared_dims, tensor_type_of
from onnxscan.graph.weights import Array
from onnxscan.infer.defaults import assume
from onnxscan.infer.given import as_numbers, fitted
from onnxscan.infer.symbols import atoms, solve
from onnxscan.ops.entry import Kind, entry_of
from onnxscan.report import TensorInfo
from onnxscan.support.arguments import InputShapes, InputValues


@dataclass(eq=False, repr=False)
class Sizes:
    types: dict[str, TensorType] = field(default_factory=dict)
    symbols: dict[str, int] = field(default_factory=dict)
    """The value of every symbolic dimension of the inputs."""
    assumed: dict[str, int] = field(default_factory=dict)
    chosen: bool = False
    """Whether the user set some size that the file leaves open or fixes otherwise."""
    overridden: bool = False
    """Whether the user changed a size that the file fixes."""
    values: dict[str, Array] = field(default_factory=dict)
    """Of the small inputs for which the user gives them."""
    branches: Mapping[Node, bool] = field(default_factory=dict)
    """Conditions to assume for Ifs whose own are not known."""


def resolve(
    model: Model,
    inputs: InputShapes | None,
    dims: Mapping[str, int] | None,
    values: InputValues | None = None,
    preferred: Mapping[str, int] | None = None,
) -> Sizes:
    """`preferred` holds sizes to assume in place of the defaults."""
    numbers = {_input_name(model, name): as_numbers(name, value) for name, value in (values or {}).items()}
    given = _shapes_of_values(model, numbers) | given_shapes(model, inputs)
    names = [name for name in model.body.inputs if name in given or name not in model.body.initializers]
    declared = {name: declared_dims(model.body.declared[name]) for name in names}
    sizes = Sizes(symbols=_given_dims(model, dims or {}))
    for name, shape in given.items():
        _bind(name, shape, declared[name], sizes.symbols, dims or {})
    left_open = {name: axes for name, axes in declared.items() if axes and name not in given}
    sizes.assumed = assume(model, left_open, sizes.symbols, preferred or {})
    sizes.symbols |= sizes.assumed
    for name, axes in declared.items():
        tensor_type = tensor_type_of(model.body.declared[name])
        if name in given:
            tensor_type = tensor_type._replace(dims=given[name])
        elif axes is not None:
            tensor_type = tensor_type._replace(
                dims=tuple(_size(name, axis, dim, sizes.symbols) for axis, dim in enumerate(axes))
            )
        sizes.types[name] = tensor_type
        pairs = zip(axes or (), tensor_type.dims or (), strict=False)
        sizes.overridden |= any(isinstance(dim, int) and dim != size for dim, size in pairs)
    sizes.chosen = bool(dims) or any(list(shape) != declared[name] for name, shape in given.items())
    sizes.values = {name: fitted(name, array, sizes.types[name]) for name, array in numbers.items()}
    return sizes


def declared_sizes(model: Model) -> Sizes:
    """With the open ones unknown."""
    types = {}
    for name in model.inputs:
        tensor_type, axes = tensor_type_of(model.body.declared[name]), declared_dims(model.body.declared[name])
        dims = None if axes is None else tuple(dim if isinstance(dim, int) else None for dim in axes)
        types[name] = tensor_type._replace(dims=dims)
    return Sizes(types)


def batch_size(model: Model, inputs: Sequence[TensorInfo]) -> int:
    """The samples in one pass: the first input's axis that is named batch, else its first, or an RNN's second."""
    if not inputs or len(shape := inputs[0].shape or ()) < 2:
        return 1
    name = inputs[0].name
    for axis, dim in enumerate(declared_dims(model.body.declared[name]) or ()):
        if "batch" in str(dim).lower():
            return shape[axis] or 1
    for node in model.body.nodes:
        if entry_of(node).kind is Kind.RECURRENT and node.inputs[:1] == (name,):
            return shape[0 if node.attributes.get("layout") else 1] or 1
    return shape[0] or 1


def whole_number(size: Any, what: str) -> int:
    with suppress(TypeError):
        if not isinstance(size, bool) and 0 <= index(size) < 1 << 63:
            return index(size)
    raise UsageError(f"{what} must be a whole number from 0 to 2^63, not {size!r}")


def by_name(inputs: InputShapes | None) -> Mapping[str, Sequence[int]]:
    """A bare shape gets the empty name."""
    if inputs is None:
        return {}
    return inputs if isinstance(inputs, Mapping) else {"": inputs}


def checked_shapes(inputs: InputShapes | None) -> dict[str, Shape]:
    return {name: _as_sizes(name, shape) for name, shape in by_name(inputs).items()}


def _as_sizes(name: str, shape: object) -> Shape:
    name = name or "the input"
    sizes = shape.tolist() if isinstance(shape, np.ndarray) and shape.ndim == 1 else shape
    if isinstance(sizes, str) or not isinstance(sizes, Sequence) or len(sizes) > MAX_RANK:
        raise UsageError(f"the shape of {name} must be a list of sizes such as (1, 3, 224, 224), not {shape!r}")
    return tuple(whole_number(size, f"each size of {name}") for size in sizes)


def given_shapes(model: Model, inputs: InputShapes | None) -> dict[str, Shape]:
    return {_input_name(model, name): shape for name, shape in checked_shapes(inputs).items()}


def _input_name(model: Model, name: str) -> str:
    listing = ", ".join(model.inputs) or "none"
    if not name and len(model.inputs) != 1:
        raise UsageError(f"say which input the shape is for, as in NAME:1x128. The model's inputs are: {listing}")
    if name and name not in model.body.inputs:
        raise UsageError(f"the model has no input named {name}. Its inputs are: {listing}")
    return name or model.inputs[0]


def _shapes_of_values(model: Model, numbers: Mapping[str, Array]) -> dict[str, Shape]:
    """Values give their input its shape where the file does not: a list its length, and an array all its sizes."""
    shapes = {}
    for name, array in numbers.items():
        axes = declared_dims(model.body.declared[name])
        if name in model.body.initializers:
            shapes[name] = model.body.initializers[name].shape
        elif axes is None or (array.size > 1 and array.ndim == len(axes) and not all(isinstance(a, int) for a in axes)):
            shapes[name] = array.shape
    return shapes


def dimension_names(model: Model) -> tuple[list[str], set[str]]:
    """The symbols of the model's inputs, and all that --dim takes: also whole expressions, and axes by their place."""
    declared = {name: declared_dims(model.body.declared[name]) or () for name in model.inputs}
    axes = [(f"{name}[{axis}]", dim) for name, found in declared.items() for axis, dim in enumerate(found)]
    open_names = [dim or place for place, dim in axes if not isinstance(dim, int)]
    symbols = list(dict.fromkeys(atom for name in open_names for atom in atoms(name)))
    return symbols, {*symbols, *open_names, *(place for place, _ in axes)}


def fixed_batch(model: Model) -> list[str]:
    """The axes that the name `batch` stands for in a model that was exported with a fixed batch."""
    declared = [(name, declared_dims(model.body.declared[name]) or []) for name in model.inputs]
    first = declared[0][1] if declared else []
    if len(first) < 2 or not isinstance(first[0], int) or (first[0] != 1 and len(first) < 4):
        return []
    return [f"{name}[0]" for name, axes in declared if len(axes) > 1 and axes[0] == first[0]]


def _given_dims(model: Model, dims: Mapping[str, int]) -> dict[str, int]:
    symbols, accepted = dimension_names(model)
    if "batch" in dims and "batch" not in accepted and (axes := fixed_batch(model)):
        dims = {name: size for name, size in dims.items() if name != "batch"} | dict.fromkeys(axes, dims["batch"])
    for name in dims:
        if name not in accepted:
            hint = f"It has: {', '.join(symbols)}" if symbols else "All its sizes are fixed: change them with --input"
            hint += "".join(f". Any axis can be named by its place, such as {first}[0]" for first in model.inputs[:1])
            raise UsageError(f"the model's inputs have no dimension named {name}. {hint}")
    return {name: whole_number(size, f"the dimension {name}") for name, size in dims.items()}


def _bind(name: str, shape: Shape, axes: Declared | None, symbols: dict[str, int], dims: Mapping[str, int]) -> None:
    """A shape given for one input also sets the symbols that it shares with the others."""
    if axes is None:
        return
    if len(axes) != len(shape):
        written = "x".join(str("?" if dim is None else dim) for dim in axes) or "scalar"
        raise UsageError(f"input {name} has rank {len(axes)} ({written}), but {show(shape)} has rank {len(shape)}")
    for dim, size in zip(axes, shape, strict=True):
        if isinstance(dim, str):
            if dims.get(dim, size) != size:
                raise UsageError(f"the shape of {name} makes {dim} {size}, but it is also set to {dims[dim]}. Drop one")
            symbols.setdefault(dim, size)


def _size(name: str, axis: int, dim: int | str | None, symbols: Mapping[str, int]) -> int | None:
    size = symbols.get(f"{name}[{axis}]", solve(dim, symbols) if isinstance(dim, str) else dim)
    if size is not None and not 0 <= size < 1 << 63:
        raise UsageError(f"the dimension {dim} of {name} comes out as {size}. Set its parts with --dim")
    return size
