"""Hold a row against its row in a saved audit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from onnxscan.commands.audit.interface import interface_changes
from onnxscan.commands.audit.settings import BUDGETS, shown
from onnxscan.commands.rows import group_changes, request_like, row_of
from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.infer.inputs import checked_shapes
from onnxscan.render.text import amount, first_few, shape_text
from onnxscan.report import Report
from onnxscan.report.audit import AuditRow
from onnxscan.report.diff import GROUP_FIGURES
from onnxscan.report.figure import Unit
from onnxscan.stored.reports import read_saved
from onnxscan.support.arguments import Request

_NAMED_MODULES = 3
_NO_FIGURES = "scan_failed", "shape_mismatch", "run_failed", "measure_failed"


@dataclass(frozen=True)
class Baseline:
    rows: Mapping[str, AuditRow]
    max_increase: float
    max_slowdown: float | None
    """None if the times are not compared."""

    def request_for(self, row: AuditRow) -> Request | None:
        """The sizes and values at which the baseline has this model. None if the row is at those."""
        old = self.rows.get(row.path)
        if old is None or old.totals is None or row.totals is None:
            return None
        shapes = {tensor.name: tensor.shape for tensor in row.inputs}
        request = request_like(old, list(shapes), row.declared_shapes or {})
        asked = checked_shapes(request.inputs)
        is_at_those = all(shapes[name] == shape for name, shape in asked.items()) and request.values == row.values
        return None if is_at_those else request

    def findings_of(self, row: AuditRow, comparable: AuditRow) -> Iterator[Finding]:
        """`comparable` is the same model at the baseline's sizes. Mostly that is the row itself."""
        old = self.rows.get(row.path)
        if old is None or old.totals is None:
            yield Finding(code="not_in_baseline", message="The baseline has no figures for this model.")
            return
        if changes := list(interface_changes(old, comparable if comparable.totals else row)):
            yield Finding(code="interface_changed", message=" ".join(changes))
        sizes = first_few([shape_text(tensor.shape) for tensor in old.inputs], 3)
        if comparable is not row:
            if failure := next((each for each in comparable.findings if each.code in _NO_FIGURES), None):
                message = f"It cannot be counted at the baseline's sizes ({sizes}): {failure.message}"
                yield Finding(code="not_compared", message=message)
                return
            message = f"The baseline was made at other sizes or values, so it is compared at its own ({sizes})."
            yield Finding(code="other_sizes", message=message)
        if old.complete and not comparable.complete:
            message = "The totals were complete in the baseline and are now lower bounds, so they may have risen."
            yield Finding(code="regression", message=message)
        yield from self._rises(old, comparable)
        yield from self.slowdowns(comparable)

    def slowdowns(self, row: AuditRow) -> Iterator[Finding]:
        old, now = self.rows.get(row.path), row.measured
        if self.max_slowdown is None or now is None or old is None:
            return
        if (then := old.measured) is None:
            message = "The baseline has no measured time for this model."
            yield Finding(code="other_device", message=message, fix="Renew it with --measure.")
        elif then.device != now.device or then.hardware not in (None, now.hardware):
            first, second = (each.hardware or each.device for each in (then, now))
            message = f"The baseline was measured on {first} and this audit on {second}, so the times are not compared."
            yield Finding(code="other_device", message=message)
        elif now.latency_ms > then.latency_ms * (1 + self.max_slowdown):
            yield Finding(code="regression", message=_rise("latency_ms", then.latency_ms, now.latency_ms))

    def _rises(self, old: AuditRow, row: AuditRow) -> Iterator[Finding]:
        for key in BUDGETS:
            then, now = getattr(old.totals, key, None), getattr(row.totals, key, None)
            if then is None or now is None:
                continue
            if (most := old.other_branches.get(key, then)) is not None:
                then, now = most, row.other_branches.get(key) or now
            if now > then * (1 + Fraction(str(self.max_increase))):
                yield Finding(code="regression", message=_rise(key, then, now) + _where(key, old, row))


def read_baseline(path: Path) -> dict[str, AuditRow]:
    """The rows of an audit, or the one of a scan. A model that was already gone then is no longer expected."""
    saved = read_saved(path)
    if saved is None:
        raise UsageError(f"{path} is not a saved audit. Make one with: onnxscan audit PATH -o {path.name}")
    rows = [row_of(saved, saved.model or "")] if isinstance(saved, Report) else saved.models
    return {row.path: row for row in rows if row.totals or "missing_model" not in [x.code for x in row.findings]}


def _rise(key: str, then: float, now: float) -> str:
    share = f" by {now / then - 1:.1%}" if then else ""
    return f"{key} rose{share}, from {shown(key, then)} to {shown(key, now)}."


def _where(key: str, old: AuditRow, row: AuditRow) -> str:
    if key not in GROUP_FIGURES:
        return ""
    changes = {each.name: each.changes[key].change or 0 for each in group_changes(old.by_module, row.by_module)}
    risen = sorted((name for name in changes if name and changes[name] > 0), key=changes.__getitem__, reverse=True)
    listed = ", ".join(f"{name} (+{amount(changes[name], Unit.COUNT)})" for name in risen[:_NAMED_MODULES])
    return f" It rose most in {listed}." if risen else ""
