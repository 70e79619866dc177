"""The arguments that the public functions share: their types, and what is done with them before the work starts."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np
import onnx
from numpy.typing import NDArray

from onnxscan.errors import UsageError
from onnxscan.support.hub import asking_once

if TYPE_CHECKING:
    import torch

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | onnx.ModelProto
SourceOrModule: TypeAlias = "Source | torch.nn.Module"
Sample: TypeAlias = FilePath | Mapping[str, NDArray[Any]]
TargetName: TypeAlias = FilePath
"""A name that `onnxscan targets` lists, or the path of a file."""
InputShapes: TypeAlias = Mapping[str, Sequence[int]] | Sequence[int]
"""Shapes by input name. The name may be empty, or the shape given bare, if the model has one input."""
InputValues: TypeAlias = Mapping[str, Any]
"""By input name: a number, a bool, a list or an array."""
Extent: TypeAlias = int | str | Sequence[int]
"""One size for all spatial axes, or one for each, as numbers or as in `96x96x32`."""


class Request(NamedTuple):
    """What the user says of the inputs."""

    inputs: InputShapes | None = None
    dims: Mapping[str, int] | None = None
    values: InputValues | None = None


class Export(NamedTuple):
    """How a live PyTorch module is exported. A model that is a file or a ModelProto needs none of it."""

    example: Any = None
    open_dims: Collection[str] = ()
    is_for_deployment: bool = False
    """Whether the exporter folds and fuses, as it does by default. Otherwise each layer keeps its own nodes."""


Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_PATH = (str, os.PathLike)
_KINDS: list[tuple[str, tuple[type, ...], str]] = [
    ("dims values provider_options", (Mapping,), "a dict"),
    ("target host config baseline against write mxnet_python", _PATH, "a name or a path"),
    ("cache", (bool, *_PATH), "a path, True or False"),
    ("sample", (Mapping, list, tuple, *_PATH), "a path or a dict of arrays"),
    ("paths", (Iterable, *_PATH), "a path or a list of paths"),
    ("vary fail_on ignore devices require", (Iterable,), "a name or a list of names"),
    ("scheduler", (str,), "an address"),
    ("seed jobs max_depth", (Integral,), "a whole number"),
    ("timeout atol rtol backward_factor", (Real,), "a number"),
]
"""The names mean the same in all functions. Other arguments are checked where they are read."""
_WANTED = {name: (types, words) for names, types, words in _KINDS for name in names.split()}


def label_of(source: object) -> str:
    """What a result or a message calls it: its path, or else its type."""
    return str(source) if isinstance(source, _PATH) else f"a {type(source).__name__}"


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """numpy's numbers become Python's, a wrong type raises UsageError, and the hub is asked for each thing once."""

    @wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        bound = signature(function).bind(*arguments, **keywords)
        bound.arguments = {name: _checked(name, value) for name, value in bound.arguments.items()}  # type: ignore[assignment, unused-ignore]
        with asking_once():
            return function(*bound.args, **bound.kwargs)

    return checked


def _checked(name: str, value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    is_empty = value is None or value is False or (isinstance(value, list | tuple) and not value)
    if name in _WANTED and not is_empty and not isinstance(value, _WANTED[name][0]):
        raise UsageError(f"{name} must be {_WANTED[name][1]}, not a value of type {type(value).__name__}")
    if name == "seed" and isinstance(value, int) and value < 0:
        raise UsageError(f"the seed must be a whole number from 0 up, not {value}")
    return value
