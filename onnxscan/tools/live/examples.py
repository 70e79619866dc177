"""A module's example inputs, from tensors or from shapes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

from onnxscan.errors import UsageError


class Example(NamedTuple):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def examples_for(module: Any, given: Any) -> Iterator[Example]:
    """The readings of what the caller gave, the likeliest first. A shape may leave out the batch, or stand for ids."""
    if given is None:
        raise UsageError("a module needs example inputs, such as scan(module, (1, 3, 224, 224)) or a tensor")
    keywords = dict(given) if isinstance(given, Mapping) else {}
    is_several = isinstance(given, list | tuple) and not _is_shape(given)
    arguments = () if keywords else tuple(given) if is_several else (given,)
    if not any(map(_is_shape, (*arguments, *keywords.values()))):
        yield Example(arguments, keywords)
        return
    floats = next((x for x in module.parameters() if x.is_floating_point()), torch.zeros(()))
    types = [floats.dtype]
    if any(isinstance(part, torch.nn.Embedding) for part in module.modules()):
        types.insert(0, torch.int64)
    for batch in ((), (1,)):
        for dtype in types:
            made = [_as_tensor(x, batch, dtype, floats.device) for x in (*arguments, *keywords.values())]
            yield Example(tuple(made[: len(arguments)]), dict(zip(keywords, made[len(arguments) :], strict=True)))


def _is_shape(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(type(size) is int for size in value)


def _as_tensor(value: Any, batch: tuple[int, ...], dtype: Any, device: Any) -> Any:
    if not _is_shape(value):
        return value
    if min(value) < 0:
        raise UsageError(f"the shape {value} has a negative size. Give the batch too, such as 1")
    return torch.zeros((*batch, *value), dtype=dtype, device=device)
