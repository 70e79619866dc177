"""A caller's PyTorch module, handled without importing torch."""

import sys
from collections.abc import Iterator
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
