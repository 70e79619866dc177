"""Bring the files of earlier releases into today's form. No other module knows what they looked like."""

from collections.abc import Mapping
from typing import Any

from onnxscan.hardware.calibration import Version, least_cost
from onnxscan.hardware.rates import CACHE, RATES
from onnxscan.report.catalogue import TOTALS

Document = dict[str, Any]

_RETIRED_RATES = "bandwidth_gb_s", "cache_mb"
"""The earliest calibrations have these, and no formula reads them."""


def upgraded_report(report: Document) -> Document:
    """Up to 0.3.0, all but five of the tensors at the peak had a list of their own."""
    memory = report["memory"]
    tensors = [*memory["peak_tensors"], *memory.get("other_peak_tensors", ())]
    upgraded = report | {
        "memory": memory | {"peak_tensors": tensors},
        "diagnostics": list(map(_upgraded_finding, report["diagnostics"])),
    }
    return upgraded if "ir_version" in report else _with_unknown_branches(upgraded, report["diagnostics"])


def upgraded_audit(audit: Document) -> Document:
    """Up to 0.3.0, the verdict was in the statuses and in `failed_on` alone."""
    if "passed" in audit:
        return audit
    rows = list(map(_upgraded_row, audit["models"]))
    return audit | {"passed": all(row["passed"] for row in rows), "models": rows}


def _upgraded_row(row: Document) -> Document:
    findings = list(map(_upgraded_finding, row.get("findings", ())))
    upgraded = row | {"passed": row["status"] in ("ok", "partial") and not row.get("failed_on"), "findings": findings}
    return upgraded if "by_module" in row else _with_unknown_branches(upgraded, findings)


def _with_unknown_branches(model: Document, findings: list[Document]) -> Document:
    """Before 0.3.0, a file without `other_branches` may be from a release that looked at the counted branch alone."""
    if not any(finding["code"] == "worst_case_branch" for finding in findings):
        return model
    varying = [name for name, figure in TOTALS.items() if figure.can_be_bound and name in model["totals"]]
    return {"other_branches": dict.fromkeys(varying), **model}


def _upgraded_finding(finding: Document) -> Document:
    """Up to 0.3.0, most had a `node` and no `nodes`."""
    return {"nodes": [finding["node"]] if finding.get("node") else [], **finding}


def upgraded_target(table: Mapping[str, Any]) -> Mapping[str, Any]:
    """Up to 0.2.1 a calibration named no version, and gave a negligible cost the figure where its search had ended."""
    if "calibration" in table or not table.get("measured"):
        return table
    measured = {key: value for key, value in table["measured"].items() if key not in _RETIRED_RATES}
    negligible = [key for key, value in measured.items() if key in RATES and value == least_cost(RATES[key])]
    version = Version.ADDITIVE if CACHE.key in measured else Version.OVERLAPPING
    return {
        **table,
        "calibration": {"version": int(version), "negligible": negligible},
        "measured": {key: value for key, value in measured.items() if key not in negligible},
    }
