"""A module's example inputs, from tensors or from shapes."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch

from onnxscan.errors import UsageError
from onnxscan.support.torch_modules import tensors_in


class Example(NamedTuple):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    @property
    def tensors(self) -> list[Any]:
        """Those in lists too, in the order of the export's inputs."""
        return [tensor for _, tensor in tensors_in((self.arguments, self.keywords))]


def examples_for(module: Any, given: Any) -> Iterator[Example]:
    """The readings of what the caller gave, the likeliest first. A shape may leave out the batch, or stand for ids."""
    if given is None:
        raise UsageError("a module needs example inputs, such as scan(module, (1, 3, 224, 224)) or a tensor")
    keywords = dict(given) if isinstance(given, Mapping) else {}
    is_several = isinstance(given, list | tuple) and not _is_shape(given)
    arguments = () if keywords else tuple(given) if is_several else (given,)
    floats = next((x for x in module.parameters() if x.is_floating_point()), torch.zeros(()))
    types = [floats.dtype]
    if any(isinstance(part, torch.nn.Embedding) for part in module.modules()):
        types.insert(0, torch.int64)
    has_shapes = any(map(_is_shape, (*arguments, *keywords.values())))
    for batch, dtype in product([(), (1,)], types) if has_shapes else [((), floats.dtype)]:
        made = [_as_tensor(x, batch, dtype, floats.device) for x in (*arguments, *keywords.values())]
        yield Example(tuple(made[: len(arguments)]), dict(zip(keywords, made[len(arguments) :], strict=True)))


def _is_shape(value: Any) -> bool:
    """Its batch may be left open, as None or -1."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return type(value[-1]) is int and all(type(size) is int for size in value[value[0] is None :])


def _as_tensor(value: Any, batch: tuple[int, ...], dtype: Any, device: Any) -> Any:
    if isinstance(value, np.ndarray):
        return torch.tensor(value, device=device)
    if not _is_shape(value):
        return value
    first = 1 if value[0] in (None, -1) else value[0]
    if min(first, *value[1:], 0) < 0:
        raise UsageError(f"the shape {value} has a negative size")
    return torch.zeros((*batch, first, *value[1:]), dtype=dtype, device=device)
