"""What every public function does with its arguments before it starts."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import ParamSpec, TypeVar

import numpy as np

from onnxscan.errors import UsageError
from onnxscan.support.hub import asking_once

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
