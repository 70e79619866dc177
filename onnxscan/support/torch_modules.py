"""A caller's PyTorch module, handled without importing torch."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


def is_torch_module(given: object) -> bool:
    torch = sys.modules.get("torch")  # If the caller has a module, torch is loaded already.
    return torch is not None and isinstance(given, torch.nn.Module)


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Each of its parts gets its own mode back afterwards."""
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Those of a module's result, each with a name for its place. Other objects are passed over."""
    if isinstance(value, sys.modules["torch"].Tensor):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from tensors_in(item, f"{name or 'result'}[{index}]")
