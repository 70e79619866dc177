"""What changed in cost between two models or saved reports."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.graph.model import operator_key
from onnxscan.graph.opening import open_model
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes
from onnxscan.render.prediction import setting
from onnxscan.render.text import shape_text
from onnxscan.report.catalogue import TOTALS, is_bound
from onnxscan.report.diff import GROUP_FIGURES, Change, Diff, GroupChange
from onnxscan.report.figure import Unit
from onnxscan.report.saved import read_saved
from onnxscan.scanning.pipeline import Options, analyse, asked_for, asked_to_predict
from onnxscan.targets import TargetName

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
    for path, document in zip((a, b), saved, strict=True):
        if document and "models" in document:
            raise UsageError(f"{path} is an audit. Compare with it by: onnxscan audit PATH --baseline {path}")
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
            operators=_changes(old, new, lambda node: operator_key(node["op_type"], node["domain"])),
            modules=_changes(old, new, lambda node: ".".join((node["module"] or "").split(".")[:max_depth])),
            notes=[*_notes(old, new), *_prediction_notes(old, new)],
        )
    except (KeyError, TypeError, AttributeError) as error:
        paths = " or ".join(str(path) for path, document in zip((a, b), saved, strict=True) if document)
        raise UsageError(
            f"{paths} is not a whole report of `onnxscan scan` ({type(error).__name__}: {error})"
        ) from None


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


def _changes(old: Document, new: Document, group: Callable[[Document], str]) -> list[GroupChange]:
    """The groups of nodes that changed, the biggest change first. An unknown one comes before all."""
    members: dict[str, tuple[list[Document], list[Document]]] = defaultdict(lambda: ([], []))
    for side, document in enumerate((old, new)):
        for node in document["nodes"]:
            members[group(node)][side].append(node)
    rows = []
    for name, (before, after) in members.items():
        figures = {figure: _change(_sum(before, figure), _sum(after, figure)) for figure in GROUP_FIGURES}
        if any(change.a != change.b for change in figures.values()):
            status = "changed" if before else "added"
            rows.append(GroupChange(name=name, status=status if after else "removed", **figures))
    return sorted(rows, key=_weight)


def _sum(nodes: list[Document], figure: str) -> int | None:
    values = [node[figure] for node in nodes]
    return None if None in values else sum(values)


def _weight(row: GroupChange) -> list[float]:
    return [-float("inf") if each.change is None else -abs(each.change) for each in row.changes.values()]


def _notes(old: Document, new: Document) -> Iterator[str]:
    before, after = (", ".join(shape_text(x["shape"]) for x in document["inputs"]) for document in (old, new))
    if before != after:
        yield f"The inputs differ: {before} in A, and {after} in B."
    if old.get("convention", "standard") != new.get("convention", "standard"):
        yield "The two count FLOPs by different conventions."
    for side, document in zip("AB", (old, new), strict=True):
        if not document["complete"]:
            yield f"The totals of {side} are lower bounds, so the change in cost is not known."
        if larger := document.get("other_branches"):
            yield f"In {side}, other branches than those counted can have more {', '.join(larger)}."
        first_of_code = {note["code"]: note["message"] for note in reversed(document["diagnostics"])}
        yield from (f"{side}: [{code}] {message}" for code, message in reversed(first_of_code.items()))
