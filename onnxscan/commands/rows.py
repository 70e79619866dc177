"""A model's row is the summary of its report that audits save, and that baselines and `diff` compare."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields

from onnxscan.graph.ir import Shape
from onnxscan.graph.model import Model, operator_key
from onnxscan.graph.types import declared_dims
from onnxscan.render.top_modules import top_modules
from onnxscan.report import Report
from onnxscan.report.audit import AuditRow, DeclaredShape, Groups
from onnxscan.report.diff import GROUP_FIGURES, Change, GroupChange
from onnxscan.support.arguments import Request

_OF_BOTH = sorted({item.name for item in fields(Report)} & {item.name for item in fields(AuditRow)})


def row_of(report: Report, path: str) -> AuditRow:
    """It has no findings yet, and no verdict. Each module has its own nodes only, so that they add up."""
    figures = [{name: getattr(node, name) for name in GROUP_FIGURES} for node in report.nodes]
    operators = [operator_key(node.op_type, node.domain) for node in report.nodes]
    return AuditRow(
        path=path,
        status="ok" if report.complete else "partial",
        top_modules=top_modules(report),
        by_module=grouped(zip([node.module for node in report.nodes], figures, strict=True)),
        by_operator=grouped(zip(operators, figures, strict=True)),
        **{name: getattr(report, name) for name in _OF_BOTH},
    )


def grouped(entries: Iterable[tuple[str, Mapping[str, int | None]]]) -> Groups:
    """The sums of the entries of each name. A sum with an unknown term is unknown."""
    sums: dict[str, dict[str, int | None]] = defaultdict(lambda: dict.fromkeys(GROUP_FIGURES, 0))
    for name, figures in entries:
        for figure, total in sums[name].items():
            term = figures.get(figure)
            sums[name][figure] = None if total is None or term is None else total + term
    return dict(sums)


def change_of(a: float | None, b: float | None, exact: bool = True) -> Change:
    return Change(a, b, None if a is None or b is None or not exact else round(b - a, 6))


def group_changes(old: Groups | None, new: Groups | None) -> list[GroupChange]:
    """The groups of nodes that changed, the biggest change first. An unknown one comes before all."""
    if old is None or new is None:
        return []
    rows, nothing = [], dict.fromkeys(GROUP_FIGURES, 0)
    for name in {**old, **new}:
        before, after = old.get(name, nothing), new.get(name, nothing)
        figures = {figure: change_of(before.get(figure), after.get(figure)) for figure in GROUP_FIGURES}
        if any(change.a != change.b for change in figures.values()):
            status = "changed" if name in old else "added"
            rows.append(GroupChange(name=name, status=status if name in new else "removed", **figures))
    return sorted(rows, key=_weight)


def _weight(row: GroupChange) -> list[float]:
    return [-float("inf") if each.change is None else -abs(each.change) for each in row.changes.values()]


def declared_shapes(model: Model) -> dict[str, DeclaredShape]:
    shapes = {name: declared_dims(model.body.declared[name]) for name in (*model.inputs, *model.body.outputs)}
    return {name: None if dims is None else list(dims) for name, dims in shapes.items()}


def request_like(old: AuditRow, inputs: Sequence[str], declared: Mapping[str, DeclaredShape]) -> Request:
    """The sizes and values of a saved row, for a model with these inputs. A renamed input is found by its place.

    A size that the model fixes stays, unless the saved row had overridden that same size.
    """
    by_name = {tensor.name: tensor for tensor in old.inputs}
    renamed = iter([tensor for tensor in old.inputs if tensor.name not in inputs])
    shapes: dict[str, Shape] = {}
    for name in inputs:
        saved = by_name.get(name) or next(renamed, None)
        if saved is None or saved.shape is None or None in saved.shape:
            continue
        sizes, axes = tuple(size or 0 for size in saved.shape), declared.get(name)
        if axes is None or axes == (old.declared_shapes or {}).get(saved.name):
            shapes[name] = sizes
        elif len(axes) == len(sizes):
            shapes[name] = tuple(dim if isinstance(dim, int) else size for dim, size in zip(axes, sizes, strict=True))
    return Request(shapes, None, {name: value for name, value in old.values.items() if name in inputs})
