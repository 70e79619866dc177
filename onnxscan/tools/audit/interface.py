"""The inputs and outputs that a model's callers rely on, and how they have changed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnxscan.graph.model import Model
from onnxscan.graph.types import declared_dims
from onnxscan.report.audit import AuditRow, DeclaredShape
from onnxscan.report.serial import plain


def declared_shapes(model: Model) -> dict[str, DeclaredShape]:
    shapes = {name: declared_dims(model.body.declared[name]) for name in (*model.inputs, *model.body.outputs)}
    return {name: None if dims is None else list(dims) for name, dims in shapes.items()}


def interface_changes(old: Mapping[str, Any], row: AuditRow) -> Iterator[str]:
    """An older baseline has only the inputs' names and types. A scan's report also has the outputs, at its sizes."""
    for kind, tensors in (("input", row.inputs), ("output", row.outputs)):
        if f"{kind}s" not in old:
            continue
        before, now = ({x["name"]: x for x in each if "name" in x} for each in (old[f"{kind}s"], plain(tensors)))
        yield from _renamed(kind, [x for x in before if x not in now], [x for x in now if x not in before])
        for name in [name for name in before if name in now]:
            if before[name].get("dtype") not in (None, now[name]["dtype"]):
                yield f"The {kind} {name} was {before[name]['dtype']}, and is now {now[name]['dtype']}."
            then, shape = old.get("declared_shapes", {}).get(name), row.declared_shapes.get(name)
            if "declared_shapes" not in old and _at_the_same_sizes(old, row):
                then, shape = before[name].get("shape"), now[name]["shape"]
            if then is not None and shape is not None and _fixed(then) != _fixed(shape):
                yield f"The {kind} {name} had the shape {_spelled(then)}, and now has {_spelled(shape)}."


def _renamed(kind: str, gone: list[str], new: list[str]) -> Iterator[str]:
    if len(gone) == len(new):
        yield from (f"The {kind} {old} is now named {name}." for old, name in zip(gone, new, strict=True))
    else:
        yield from (f"The {kind} {name} is gone." for name in gone)
        yield from (f"The {kind} {name} is new." for name in new)


def _at_the_same_sizes(old: Mapping[str, Any], row: AuditRow) -> bool:
    return [x.get("shape") for x in old.get("inputs", ())] == [plain(x.shape) for x in row.inputs]


def _fixed(shape: Sequence[object]) -> list[object]:
    """A caller does not see what an open axis is named, and exporters number those names anew each time."""
    return [size if isinstance(size, int) else None for size in shape]


def _spelled(shape: Sequence[object]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
