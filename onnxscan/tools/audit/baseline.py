"""Hold a row against its row in a saved audit."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.render.text import amount, first_few, shape_text
from onnxscan.report import Diagnostic
from onnxscan.report.audit import AuditRow
from onnxscan.report.diff import GROUP_FIGURES
from onnxscan.report.figure import Unit
from onnxscan.report.saved import read_saved
from onnxscan.report.serial import plain
from onnxscan.tools.audit.interface import interface_changes
from onnxscan.tools.audit.settings import BUDGETS, shown

SavedRow = dict[str, Any]
"""It may come from any release, and be a whole report of a scan."""

_NAMED_MODULES = 3


@dataclass(frozen=True)
class Baseline:
    rows: dict[str, SavedRow]
    percent: float
    slowdown_percent: float | None = None
    """None if the times are not compared."""

    def findings_of(self, row: AuditRow) -> Iterator[Diagnostic]:
        old = self.rows.get(row.path)
        if not old or not old["totals"]:
            yield Diagnostic(code="not_in_baseline", message="The baseline has no figures for this model.")
            return
        if old.get("convention", row.convention) != row.convention:
            raise UsageError(
                f"the baseline counts FLOPs by the {old['convention']} convention. Pass the same --convention"
            )
        if changes := list(interface_changes(old, row)):
            yield Diagnostic(code="interface_changed", message=" ".join(changes))
        before, now = _sizes(old, row)
        if before != now:
            message = (
                f"The baseline was made at other sizes ({first_few(before, 3)}, now {first_few(now, 3)}), so only the "
                "weights are compared. Renew it, or audit at its sizes."
            )
            yield Diagnostic(code="other_sizes", message=message)
        elif not row.complete and old.get("complete", old.get("status") == "ok"):
            message = (
                "The totals were complete in the baseline and are now lower bounds, so a rise cannot be ruled out."
            )
            yield Diagnostic(code="regression", message=message)
        yield from self._rises(row, old, same_sizes=before == now)
        yield from self.slowdowns(row)

    def slowdowns(self, row: AuditRow) -> Iterator[Diagnostic]:
        old = self.rows.get(row.path)
        if self.slowdown_percent is None or row.measured is None or not old or len(set(_sizes(old, row))) > 1:
            return
        then, now = old.get("measured"), plain(row.measured)
        if not then:
            message = "The baseline has no measured time. Renew it with --measure."
            yield Diagnostic(code="other_device", message=message)
        elif any(key in then and then[key] != now.get(key) for key in ("device", "hardware")):
            first, second = (each.get("hardware", each["device"]) for each in (then, now))
            message = f"The baseline was measured on {first} and this audit on {second}, so the times are not compared."
            yield Diagnostic(code="other_device", message=message)
        elif now["latency_ms"] > then["latency_ms"] * (1 + self.slowdown_percent / 100):
            yield Diagnostic(code="regression", message=_rise("latency_ms", then["latency_ms"], now["latency_ms"]))

    def _rises(self, row: AuditRow, old: SavedRow, same_sizes: bool) -> Iterator[Diagnostic]:
        for key in [key for key, figure in BUDGETS.items() if same_sizes or not figure.can_be_bound]:
            value, then = getattr(row.totals, key, None), old["totals"].get(key)
            if value is None or then is None:
                continue
            if "other_branches" in old:  # Else it may be from a release that looked at the counted branch alone.
                value, then = row.other_branches.get(key) or value, old["other_branches"].get(key) or then
            if value > then * (1 + Fraction(str(self.percent)) / 100):
                yield Diagnostic(code="regression", message=_rise(key, then, value) + _where(key, old, row))


def read_baseline(path: Path, percent: float, slowdown_percent: float | None) -> Baseline:
    """Of an audit, or of a single scan."""
    document = read_saved(path) or {}
    try:
        rows = (
            {row["path"]: row for row in document["models"]} if "models" in document else {document["model"]: document}
        )
        figures = [row["totals"].get(key) for row in rows.values() if row["totals"] for key in BUDGETS]
        if all(isinstance(figure, int | float | None) for figure in figures):
            return Baseline(rows, percent, slowdown_percent)
    except (KeyError, TypeError, AttributeError):
        pass
    raise UsageError(f"{path} is not a saved audit. Make one with: onnxscan audit PATH -o {path.name}")


def _sizes(old: SavedRow, row: AuditRow) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of the inputs, before and now. A baseline that gives none is taken to have the same."""
    now = tuple(shape_text(x.shape) for x in row.inputs)
    return tuple(shape_text(x["shape"]) for x in old.get("inputs", ())) or now, now


def _rise(key: str, then: float, now: float) -> str:
    share = f" by {now / then - 1:.1%}" if then else ""
    return f"{key} rose{share}, from {shown(key, then)} to {shown(key, now)}."


def _where(key: str, old: SavedRow, row: AuditRow) -> str:
    """An older baseline has only its few largest modules, and a module that it lacks may have been there."""
    if key not in GROUP_FIGURES:
        return ""
    if "by_module" in old:
        before = {name: figures.get(key) for name, figures in old["by_module"].items()}
        now = {name: figures.get(key) for name, figures in row.by_module.items() if name}
    else:
        before = {each["name"]: each.get(key) for each in old.get("top_modules", ())}
        now = {each.name: getattr(each, key, None) for each in row.top_modules if each.name in before}
    rises = {name: (value or 0) - (before.get(name) or 0) for name, value in now.items()}
    most = sorted((name for name in rises if rises[name] > 0), key=rises.__getitem__, reverse=True)[:_NAMED_MODULES]
    listed = ", ".join(f"{name} (+{amount(rises[name], Unit.COUNT)})" for name in most)
    return f" It rose most in {listed}." if most else ""
