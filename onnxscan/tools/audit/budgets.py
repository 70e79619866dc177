"""Hold a row against its budgets and against a baseline."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.render.text import amount, first_few, shape_text
from onnxscan.report import Diagnostic
from onnxscan.report.audit import AuditRow
from onnxscan.report.catalogue import is_bound_in, value_of
from onnxscan.report.figure import Unit
from onnxscan.report.saved import read_saved
from onnxscan.tools.audit.settings import BUDGETS

_FAILING = ("over_budget", "regression")


@dataclass(frozen=True)
class Baseline:
    rows: dict[str, dict[str, Any]]
    percent: float


def read_baseline(path: Path, percent: float) -> Baseline:
    """Of an audit, or of a single scan."""
    document = read_saved(path) or {}
    try:
        rows = (
            {row["path"]: row for row in document["models"]} if "models" in document else {document["model"]: document}
        )
        figures = [row["totals"].get(key) for row in rows.values() if row["totals"] for key in BUDGETS]
        if all(isinstance(figure, int | float | None) for figure in figures):
            return Baseline(rows, percent)
    except (KeyError, TypeError, AttributeError):
        pass
    raise UsageError(f"{path} is not a saved audit. Make one with: onnxscan audit PATH -o {path.name}")


def judged(row: AuditRow, budgets: Mapping[str, float], baseline: Baseline | None, gates: Set[str]) -> AuditRow:
    """`gates` are the codes of further findings that fail it."""
    if row.totals is None:
        return row
    found = (*_over(row, budgets), *(_against(row, baseline) if baseline else ()))
    fails = row.status != "failed" and any(finding.code in _FAILING for finding in found)
    findings = (*found, *row.findings)
    failed_on = tuple(dict.fromkeys(finding.code for finding in findings if finding.code in gates))
    return replace(row, findings=findings, status="over_budget" if fails else row.status, failed_on=failed_on)


def _shown(key: str, value: float) -> str:
    unit = BUDGETS[key].unit
    return amount(value, unit) if unit is Unit.MILLISECONDS else f"{amount(value, unit)} ({value:,})"


def _is_lower_bound(row: AuditRow, key: str) -> bool:
    if key in ("params", "weight_bytes"):
        return any(finding.code in ("weights_as_inputs", "generated_weights") for finding in row.findings)
    return is_bound_in(row, key)


def _top_of_the_range(row: AuditRow, key: str) -> float:
    """0 for a figure that has none."""
    if row.predicted is None:
        return 0
    ranges = {
        "predicted_peak_bytes": row.predicted.peak_range_bytes,
        "predicted_latency_ms": row.predicted.latency_range_ms,
    }
    return (ranges.get(key) or (0, 0))[1] or 0


def _over(row: AuditRow, budgets: Mapping[str, float]) -> Iterator[Diagnostic]:
    for key, budget in budgets.items():
        value = value_of(row, key)
        if value is None:
            problem = "is unknown, so it cannot pass"
        elif value > budget:
            problem = f"is {_shown(key, value)}, over"
        elif _is_lower_bound(row, key):
            problem = f"is at least {_shown(key, value)}, and a lower bound cannot pass"
        elif (top := _top_of_the_range(row, key)) > budget:
            problem = f"can be {_shown(key, top)} at the top of its range, over"
        elif (most := row.other_branches.get(key, value)) is None:
            problem = "is unknown for another branch, so it cannot pass"
        elif most > budget:
            problem = f"can be {_shown(key, most)} in another branch, over"
        else:
            continue
        yield Diagnostic(code="over_budget", message=f"{key} {problem} the budget of {_shown(key, budget)}.")


def _against(row: AuditRow, baseline: Baseline) -> Iterator[Diagnostic]:
    old = baseline.rows.get(row.path)
    if not old or not old["totals"]:
        yield Diagnostic(code="not_in_baseline", message="The baseline has no figures for this model.")
        return
    if old.get("convention", row.convention) != row.convention:
        raise UsageError(f"the baseline counts FLOPs by the {old['convention']} convention. Pass the same --convention")
    before, now = [shape_text(x["shape"]) for x in old.get("inputs", ())], [shape_text(x.shape) for x in row.inputs]
    same_sizes = not before or before == now
    if not same_sizes:
        message = (
            f"The baseline was made at other sizes ({first_few(before, 3)}, now {first_few(now, 3)}), so only the "
            "weights are compared. Renew it, or audit at its sizes."
        )
        yield Diagnostic(code="other_sizes", message=message)
    elif not row.complete and old.get("complete", old.get("status") == "ok"):
        message = "The totals were complete in the baseline and are now lower bounds, so a rise cannot be ruled out."
        yield Diagnostic(code="regression", message=message)
    for key in [key for key, figure in BUDGETS.items() if same_sizes or not figure.can_be_bound]:
        value, then = getattr(row.totals, key, None), old["totals"].get(key)
        if value is None or then is None:
            continue
        if "other_branches" in old:  # Else it may be from a release that looked at the counted branch alone.
            value, then = row.other_branches.get(key) or value, old["other_branches"].get(key) or then
        if value > then * (1 + Fraction(str(baseline.percent)) / 100):
            rise = f" by {value / then - 1:.1%}" if then else ""
            message = f"{key} rose{rise}, from {_shown(key, then)} to {_shown(key, value)}."
            yield Diagnostic(code="regression", message=message)
