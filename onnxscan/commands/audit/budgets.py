"""Hold a row against its budgets."""

from collections.abc import Iterator, Mapping

from onnxscan.commands.audit.settings import shown
from onnxscan.findings import Finding
from onnxscan.report.audit import AuditRow
from onnxscan.report.catalogue import is_bound_in, value_of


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


def overruns(row: AuditRow, budgets: Mapping[str, float]) -> Iterator[Finding]:
    for key, budget in budgets.items():
        value = value_of(row, key)
        if value is None:
            problem = "is unknown, so it cannot pass"
        elif value > budget:
            problem = f"is {shown(key, value)}, over"
        elif _is_lower_bound(row, key):
            problem = f"is at least {shown(key, value)}, and a lower bound cannot pass"
        elif (top := _top_of_the_range(row, key)) > budget:
            problem = f"can be {shown(key, top)} at the top of its range, over"
        elif (most := row.other_branches.get(key, value)) is None:
            problem = "is unknown for another branch, so it cannot pass"
        elif most > budget:
            problem = f"can be {shown(key, most)} in another branch, over"
        else:
            continue
        yield Finding(code="over_budget", message=f"{key} {problem} the budget of {shown(key, budget)}.")
