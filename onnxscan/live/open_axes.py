"""Which axes of a module's example inputs the names of dimensions stand for."""

from collections.abc import Collection
from typing import Any

import torch

from onnxscan.errors import UsageError

_OF_MAPS = {4: ("height", "width"), 5: ("depth", "height", "width")}
_LENGTHS = "length", "sequence"
NAMES = "batch", *_OF_MAPS[5], *_LENGTHS


def check_names(names: Collection[str]) -> None:
    if unknown := [name for name in names if name not in NAMES]:
        raise UsageError(f"a module has no dimension named {unknown[0]}. Its dimensions are called {', '.join(NAMES)}")


def open_axes(module: Any, value: Any, names: Collection[str]) -> dict[int, str] | None:
    """Gives the name of each axis of this input that is to be open, or None if it is no tensor."""
    if not isinstance(value, torch.Tensor):
        return None
    axes = dict(enumerate(_OF_MAPS.get(value.ndim, ()), 2))
    if value.ndim > 0:
        axes[int(value.ndim == 3 and _has_time_first(module))] = "batch"
    length = next((name for name in _LENGTHS if name in names), None)
    if length and value.ndim == 3:
        has_channels = isinstance(_first_layer(module), torch.nn.Conv1d | torch.nn.ConvTranspose1d)
        axes[2 if has_channels else int(not _has_time_first(module))] = length
    elif length and value.ndim == 2 and not isinstance(_first_layer(module), torch.nn.Linear):
        axes[1] = length
    return {axis: name for axis, name in axes.items() if name in names}


def _first_layer(module: Any) -> Any:
    return next((part for part in module.modules() if list(part.parameters(recurse=False))), None)


def _has_time_first(module: Any) -> bool:
    return getattr(_first_layer(module), "batch_first", True) is False
