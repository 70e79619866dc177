"""What changed in cost between two models or saved reports."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.graph.types import declared_dims
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes
from onnxscan.infer.walk import without_advice
from onnxscan.render.prediction import setting
from onnxscan.render.text import shape_text
from onnxscan.report.catalogue import TOTALS, is_bound
from onnxscan.report.diff import GROUP_FIGURES, Change, Diff, GroupChange
from onnxscan.report.figure import Unit
from onnxscan.report.saved import read_saved
from onnxscan.scanning.pipeline import Options, analyse, asked_for, asked_to_predict
from onnxscan.targets import TargetName
from onnxscan.tools.groups import Groups, by_module, by_operator, grouped

Document = dict[str, Any]
"""A report as JSON. A saved one may come from any release, so only what a diff needs of it is read."""


def diff(
    a: Path,
    b: Path,
    inputs: InputShapes | None,
    dims: Mapping[str, int] | None,
    values: InputValues | None,
    sparsity: bool,
    max_depth: int | None,
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
) -> Diff:
    """A model is scanned with the FLOP convention of a saved report beside it."""
    saved = [read_saved(path) if path.suffix.lower() == ".json" else None for path in (a, b)]
    for side, (path, other) in enumerate(((a, b), (b, a))):
        if (audit := saved[side]) and "models" in audit:
            saved[side] = row = _row_for(other, saved[1 - side], audit, path)
            if not (inputs or dims or all(saved)):
                inputs, values = _sizes_of(row, open_model(other, needs_weights=False)), values or row.get("values")
    if all(saved) and (inputs or dims or values or sparsity or target):
        raise UsageError("both sides are saved reports, so options such as --dim and --target cannot change them")
    convention = next((document.get("convention", "standard") for document in saved if document), "standard")
    options = Options(
        asked_for(sparsity=sparsity),
        convention,
        values=values,
        prediction=asked_to_predict(target, dtype, engine, host),
    )
    old, new = (
        document
        or analyse(open_model(path, needs_weights=options.needs_weights), inputs, dims, options).report.to_dict()
        for path, document in zip((a, b), saved, strict=True)
    )
    try:
        complete = old["complete"] and new["complete"]
        activations_complete = all(side["totals"].get("activations_complete", True) for side in (old, new))
        return Diff(
            a=str(a),
            b=str(b),
            complete=complete,
            lower_bounds=[side for side, document in (("a", old), ("b", new)) if not document["complete"]],
            assumed_dims={**old["assumed_dims"], **new["assumed_dims"]},
            totals={
                name: _change(
                    old["totals"][name], new["totals"][name], not is_bound(name, complete, activations_complete)
                )
                for name, figure in TOTALS.items()
                if name in old["totals"] and name in new["totals"] and figure.unit is not Unit.SHARE
            }
            | _predicted_changes(old, new),
            operators=_changes(*(x["by_operator"] if "path" in x else by_operator(x["nodes"]) for x in (old, new))),
            modules=_changes(_modules(old, max_depth), _modules(new, max_depth)),
            notes=[*_notes(old, new), *_prediction_notes(old, new)],
        )
    except (KeyError, TypeError, AttributeError) as error:
        paths = " or ".join(str(path) for path, document in zip((a, b), saved, strict=True) if document)
        raise UsageError(
            f"{paths} is not a whole report of `onnxscan scan` ({type(error).__name__}: {error})"
        ) from None


def _row_for(model: Path, saved: Document | None, audit: Document, path: Path) -> Document:
    """The row whose path is the longest end of the model's, or else the only one."""
    if saved and "models" in saved:
        raise UsageError(f"both sides are audits. Compare with one by: onnxscan audit PATH --baseline {path}")
    name = f"/{saved.get('model')}" if saved else model.absolute().as_posix()
    try:
        rows = [row for row in audit["models"] if name.endswith(f"/{row['path']}") or len(audit["models"]) == 1]
        row: Document = max(rows, key=lambda row: len(row["path"]))
    except (ValueError, KeyError, TypeError):
        advice = "Give the model its name there, or hold a folder against the audit with onnxscan audit --baseline"
        raise UsageError(f"the audit {path} has no row for {Path(name).name}. {advice}") from None
    if not row.get("totals"):
        raise UsageError(f"the audit {path} has no figures for {row['path']}, which failed there")
    return {"by_operator": None, "by_module": None, **row, "diagnostics": []}


def _sizes_of(row: Document, model: Model) -> InputShapes | None:
    """By position, since an input may have been renamed. A size that the model fixes stays as it is."""
    shapes = {}
    for name, saved in zip(model.inputs, row.get("inputs", ()), strict=False):
        shape, declared = saved["shape"], declared_dims(model.body.declared[name])
        if shape is not None and None not in shape and len(declared or shape) == len(shape):
            pairs = zip(declared or shape, shape, strict=True)
            shapes[name] = tuple(dim if isinstance(dim, int) else size for dim, size in pairs)
    return shapes or None


def _modules(document: Document, max_depth: int | None) -> Groups | None:
    own = document["by_module"] if "path" in document else by_module(document["nodes"])
    if own is None:
        return None
    entries = [{"module": name, **figures} for name, figures in own.items()]
    return grouped(entries, lambda entry: ".".join(entry["module"].split(".")[:max_depth]))


def _change(a: float | None, b: float | None, exact: bool = True) -> Change:
    return Change(a, b, None if a is None or b is None or not exact else round(b - a, 6))


def _predicted_changes(old: Document, new: Document) -> dict[str, Change]:
    a, b = old.get("predicted"), new.get("predicted")
    if not (a and b):
        return {}
    names = [name for name in ("peak_bytes", "latency_ms") if a[name] is not None and b[name] is not None]
    return {f"predicted_{name}": _change(a[name], b[name], a["complete"] and b["complete"]) for name in names}


def _prediction_notes(old: Document, new: Document) -> Iterator[str]:
    a, b = old.get("predicted"), new.get("predicted")
    if a and b:
        first, second = (setting(x["target"], x["dtype"], x["engine"], x["method"], x.get("runtime")) for x in (a, b))
        yield f"Predicted for {first}." if first == second else f"A is predicted for {first}, and B for {second}."
        yield from (f"{side}: {x['refusal']}" for side, x in (("A", a), ("B", b)) if x.get("refusal"))
        yield from b["notes"]
    elif a or b:
        yield f"Only {'A' if a else 'B'} has a prediction. Save the other with --target too, to compare them."


def _changes(old: Groups | None, new: Groups | None) -> list[GroupChange]:
    """The groups of nodes that changed, the biggest change first. An unknown one comes before all."""
    if old is None or new is None:
        return []
    rows, nothing = [], dict.fromkeys(GROUP_FIGURES, 0)
    for name in old | new:
        before, after = old.get(name, nothing), new.get(name, nothing)
        figures = {figure: _change(before[figure], after[figure]) for figure in GROUP_FIGURES}
        if any(change.a != change.b for change in figures.values()):
            status = "changed" if name in old else "added"
            rows.append(GroupChange(name=name, status=status if name in new else "removed", **figures))
    return sorted(rows, key=_weight)


def _weight(row: GroupChange) -> list[float]:
    return [-float("inf") if each.change is None else -abs(each.change) for each in row.changes.values()]


def _notes(old: Document, new: Document) -> Iterator[str]:
    before, after = (", ".join(shape_text(x["shape"]) for x in document["inputs"]) for document in (old, new))
    if before != after:
        yield f"The inputs differ: {before} in A, and {after} in B."
    if old.get("convention", "standard") != new.get("convention", "standard"):
        yield "The two count FLOPs by different conventions."
    for side, document in zip("AB", (old, new), strict=True):
        if document.get("by_module", {}) is None:
            yield f"The audit {side} has only totals. Renew it to see the modules and operators."
        if not document["complete"]:
            yield f"The totals of {side} are lower bounds, so the change in cost is not known."
        if larger := document.get("other_branches"):
            yield f"In {side}, other branches than those counted can have more {', '.join(larger)}."
        first_of_code = {note["code"]: without_advice(note["message"]) for note in reversed(document["diagnostics"])}
        yield from (f"{side}: [{code}] {message}" for code, message in reversed(first_of_code.items()))
