"""The inputs and outputs that a model's callers rely on, and how they have changed."""

from collections.abc import Iterator, Sequence

from onnxscan.report import TensorInfo
from onnxscan.report.audit import AuditRow

_Axes = Sequence[int | str | None]


def interface_changes(old: AuditRow, row: AuditRow) -> Iterator[str]:
    """The row is at the baseline's sizes. Where the baseline lacks the declared shapes, the real ones stand in."""
    for kind, earlier, tensors in (("input", old.inputs, row.inputs), ("output", old.outputs, row.outputs)):
        if earlier is None or tensors is None:
            continue
        before, now = ({tensor.name: tensor for tensor in each} for each in (earlier, tensors))
        yield from _renamed(kind, [x for x in before if x not in now], [x for x in now if x not in before])
        for name in [name for name in before if name in now]:
            old_type, new_type = before[name].dtype, now[name].dtype
            if old_type and new_type and old_type != new_type:
                yield f"The {kind} {name} was {old_type}, and is now {new_type}."
            then, shape = _shapes(old, row, before[name], now[name])
            if then is not None and shape is not None and _fixed(then) != _fixed(shape):
                yield f"The {kind} {name} had the shape {_spelled(then)}, and now has {_spelled(shape)}."


def _shapes(old: AuditRow, row: AuditRow, before: TensorInfo, now: TensorInfo) -> tuple[_Axes | None, _Axes | None]:
    if old.declared_shapes is None or row.declared_shapes is None:
        return before.shape, now.shape
    return old.declared_shapes.get(before.name), row.declared_shapes.get(now.name)


def _renamed(kind: str, gone: list[str], new: list[str]) -> Iterator[str]:
    if len(gone) == len(new):
        yield from (f"The {kind} {old} is now named {name}." for old, name in zip(gone, new, strict=True))
    else:
        yield from (f"The {kind} {name} is gone." for name in gone)
        yield from (f"The {kind} {name} is new." for name in new)


def _fixed(shape: _Axes) -> list[object]:
    """A caller does not see what an open axis is named, and exporters number those names anew each time."""
    return [size if isinstance(size, int) else None for size in shape]


def _spelled(shape: _Axes) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
