"""What changed in cost between two models or saved reports."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case, opened
from onnxscan.commands.rows import change_of, declared_shapes, group_changes, grouped, request_like, row_of
from onnxscan.errors import UsageError
from onnxscan.findings import one_for_each_code
from onnxscan.render.prediction import setting_of
from onnxscan.render.text import shape_text
from onnxscan.report import Report
from onnxscan.report.audit import Audit, AuditRow, Groups
from onnxscan.report.catalogue import MODEL_FIGURES, TOTALS, is_bound_in, is_predicted, value_of
from onnxscan.report.diff import Change, Diff
from onnxscan.report.figure import Unit
from onnxscan.scanning.pipeline import Options, analyse, asked_for, asked_to_predict
from onnxscan.stored.reports import read_saved
from onnxscan.support.arguments import InputShapes, InputValues, Request, Source, TargetName, label_of, public


@public
def diff(
    a: Source | Report,
    b: Source | Report,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    sparsity: bool = False,
    max_depth: int | None = None,
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
) -> Diff:
    """Tell what changed in cost from `a` to `b`. Each is a model, a Report, or the path of a saved report or audit.

    A model is scanned with the FLOP convention of a report beside it, and at the sizes of its row in an audit.
    """
    if max_depth is not None and max_depth < 1:
        raise UsageError(f"max_depth must be a whole number from 1 up, not {max_depth}")
    labels = [label_of(a), label_of(b)]
    request, prediction = Request(inputs, dims, values), asked_to_predict(target, dtype, engine, host)
    with ExitStack() as stack:
        sides = [_side(given, sparsity, stack) for given in (a, b)]
        has_a_model = any(isinstance(side, PreparedModel) for side in sides)
        if not has_a_model and (inputs is not None or dims or values or sparsity or target):
            raise UsageError("both sides are saved reports, so options such as --dim and --target cannot change them")
        rows: dict[int, AuditRow] = {}
        for place, (side, other) in enumerate([sides, sides[::-1]]):
            if isinstance(side, Report):
                rows[place] = _summary(side)
            elif isinstance(side, Audit):
                rows[place] = _row_for(other, side, labels[place])
                if isinstance(other, PreparedModel) and inputs is None and not dims:
                    own = request_like(rows[place], other.model.inputs, declared_shapes(other.model))
                    request = own._replace(values=values or own.values)
        convention = next((row.convention for row in rows.values()), "standard")
        options = Options(asked_for(sparsity=sparsity), convention, prediction=prediction)
        for place, side in enumerate(sides):
            if isinstance(side, PreparedModel):
                rows[place] = _summary(analyse(Case(side, request), options).report)
    old, new = rows[0], rows[1]
    named = {"A": old, "B": new}
    return Diff(
        a=labels[0],
        b=labels[1],
        complete=old.complete and new.complete,
        lower_bounds=[side.lower() for side, row in named.items() if not row.complete],
        assumed_dims={**old.assumed_dims, **new.assumed_dims},
        totals=dict(_total_changes(old, new)),
        operators=group_changes(old.by_operator, new.by_operator),
        modules=group_changes(_modules(old, max_depth), _modules(new, max_depth)),
        notes=[*_notes(old, new), *_prediction_notes(old, new)],
        findings=tuple(replace(x, message=f"{side}: {x.message}") for side in named for x in named[side].findings),
    )


def _side(given: Source | Report, needs_weights: bool, stack: ExitStack) -> PreparedModel | Report | Audit:
    """A .json file may also be a model."""
    if isinstance(given, Report):
        return given
    saved = None
    if isinstance(given, str | PathLike) and Path(given).suffix.lower() == ".json":
        saved = read_saved(Path(given))
    return saved or stack.enter_context(opened(given, needs_weights=needs_weights))


def _summary(report: Report) -> AuditRow:
    return replace(row_of(report, report.model or ""), findings=tuple(one_for_each_code(report.diagnostics)))


def _row_for(other: PreparedModel | Report | Audit, audit: Audit, label: str) -> AuditRow:
    """The row whose path is the longest end of the model's, or else the only one."""
    if isinstance(other, Audit):
        raise UsageError(f"both sides are audits. Compare with one by: onnxscan audit PATH --baseline {label}")
    path = Path(f"/{other.model}") if isinstance(other, Report) else (other.model.path or Path("ModelProto")).absolute()
    rows = [row for row in audit.models if path.as_posix().endswith(f"/{row.path}") or len(audit.models) == 1]
    if not rows:
        advice = "Give the model its name there, or hold a folder against the audit with onnxscan audit --baseline"
        raise UsageError(f"the audit {label} has no row for {path.name}. {advice}")
    row = max(rows, key=lambda row: len(row.path))
    if row.totals is None:
        raise UsageError(f"the audit {label} has no figures for {row.path}, which failed there")
    return replace(row, findings=())


def _total_changes(old: AuditRow, new: AuditRow) -> Iterator[tuple[str, Change]]:
    for name, figure in MODEL_FIGURES.items():
        a, b = value_of(old, name), value_of(new, name)
        is_in_both = all(figure.analysis in (None, *row.analyses) for row in (old, new))
        is_a_total = name in TOTALS and is_in_both and figure.unit is not Unit.SHARE
        if is_a_total or (is_predicted(name) and None not in (a, b)):
            yield name, change_of(a, b, exact=not is_bound_in(old, name) and not is_bound_in(new, name))


def _modules(row: AuditRow, max_depth: int | None) -> Groups | None:
    if row.by_module is None:
        return None
    return grouped((".".join(name.split(".")[:max_depth]), figures) for name, figures in row.by_module.items())


def _prediction_notes(old: AuditRow, new: AuditRow) -> Iterator[str]:
    a, b = old.predicted, new.predicted
    if a and b:
        first, second = setting_of(a), setting_of(b)
        yield f"Predicted for {first}." if first == second else f"A is predicted for {first}, and B for {second}."
        yield from (f"{side}: {predicted.refusal}" for side, predicted in (("A", a), ("B", b)) if predicted.refusal)
        yield from b.notes
    elif a or b:
        yield f"Only {'A' if a else 'B'} has a prediction. Save the other with --target too, to compare them."


def _notes(old: AuditRow, new: AuditRow) -> Iterator[str]:
    before, after = (", ".join(shape_text(tensor.shape) for tensor in row.inputs) for row in (old, new))
    if before != after:
        yield f"The inputs differ: {before} in A, and {after} in B."
    if old.convention != new.convention:
        yield "The two count FLOPs by different conventions."
    for side, row in (("A", old), ("B", new)):
        if row.by_module is None:
            yield f"The audit {side} has only totals. Renew it to see the modules and operators."
        if not row.complete:
            yield f"The totals of {side} are lower bounds, so the change in cost is not known."
        if row.other_branches:
            yield f"In {side}, other branches than those counted can have more {', '.join(row.other_branches)}."
        yield from (f"{side}: {finding}" for finding in row.findings)
