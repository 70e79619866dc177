"""The inputs and outputs that a model's callers rely on, and how they have changed."""

from collections.abc import Iterator, Sequence

from onnxscan.report import TensorInfo
from onnxscan.report.audit import AuditRow

_Axes = Sequence[int | str | None]


def interface_changes(old: AuditRow, row: AuditRow) -> Iterator[str]:
    """The row is at the baseline's sizes."""
    for kind, earlier, tensors in (("input", old.inputs, row.inputs), ("output", old.outputs, row.outputs)):
        if earlier is None or tensors is None:
            continue
        before, now = ({tensor.name: tensor for tensor in each} for each in (earlier, tensors))
        yield from _renamed(kind, [x for x in before if x not in now], [x for x in now if x not in before])
        kept, order = [name for name in before if name in now], [name for name in now if name in before]
        if kind == "output" and order != kept:
            yield f"The outputs came in the order {', '.join(kept)}, and now come as {', '.join(order)}."
        for name in kept:
            old_type, new_type = before[name].dtype, now[name].dtype
            if old_type and new_type and old_type != new_type:
                yield f"The {kind} {name} was {old_type}, and is now {new_type}."
            if shapes := _declared_change(old, row, name) or _real_change(before[name], now[name], row):
                yield f"The {kind} {name} had the shape {_spelled(shapes[0])}, and now has {_spelled(shapes[1])}."


def _declared_change(old: AuditRow, row: AuditRow, name: str) -> tuple[_Axes, _Axes] | None:
    then, now = (old.declared_shapes or {}).get(name), (row.declared_shapes or {}).get(name)
    return (then, now) if then is not None and now is not None and _fixed(then) != _fixed(now) else None


def _real_change(before: TensorInfo, now: TensorInfo, row: AuditRow) -> tuple[_Axes, _Axes] | None:
    """A declared shape may leave an axis open, or be stale. A size that a run gave may change with the data."""
    is_declared = (row.declared_shapes or {}).get(now.name) is not None
    is_from_a_run = any(finding.code == "from_run" for finding in row.findings)
    if before.shape is None or now.shape is None or is_from_a_run or not is_declared:
        return None
    sizes = zip(before.shape, now.shape, strict=False)
    differs = len(before.shape) != len(now.shape) or any(None not in pair and pair[0] != pair[1] for pair in sizes)
    return (before.shape, now.shape) if differs else None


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
