"""An audit in each format."""

from collections import Counter
from collections.abc import Iterator, Sequence

from onnxscan.render.analyses.receptive_field import size_text
from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import page
from onnxscan.render.prediction import device_text
from onnxscan.render.text import amount, counted, first_few
from onnxscan.report.audit import AUDIT_FIGURES, AuditRow
from onnxscan.report.catalogue import is_bound_in, value_of
from onnxscan.report.serial import SCHEMA_VERSION

FIGURES = {name: figure for name, figure in AUDIT_FIGURES.items() if figure.headline}
FAILING = ("failed", "over_budget", "regression")
_SPOILING = ("invalid_graph", "shape_mismatch", "beyond_table", "no_cost_rule", "unknown_shape", "unknown_trip_count")
_LISTED = 5
_SPARE = ("Exporter", "Opset", "DMAs", "FLOPs", "Activations", "Size")
_SPARE_AMONG_VARIANTS = (*_SPARE[:-1], "MACs", "Params", "Parameters")
"""The columns that a narrow terminal does without, in this order."""
_WORST_FIRST = ("failed", "over_budget", "partial", "ok")
SORT_KEYS = ("path", "status", *FIGURES)


def cell_of(row: AuditRow, name: str) -> str:
    if (value := value_of(row, name)) is None:
        return "-" if row.totals is None or FIGURES[name].analysis not in (None, *row.analyses) else "?"
    mark = "≥" if is_bound_in(row, name) else ""
    return mark + amount(value, FIGURES[name].unit, gap="")


def figures_in(rows: Sequence[AuditRow]) -> list[str]:
    analyses = {None, *(name for row in rows for name in row.analyses)}
    return [name for name, figure in FIGURES.items() if figure.analysis in analyses]


def fields_in(rows: Sequence[AuditRow]) -> list[str] | None:
    if not any("receptive_field" in row.analyses for row in rows):
        return None
    return [size_text(row.receptive_field) if row.receptive_field else "-" for row in rows]


def in_order(rows: Sequence[AuditRow], key: str) -> list[AuditRow]:
    """The worst or the largest first. The rows come sorted by path, which settles ties."""
    if key in FIGURES:
        return sorted(rows, key=lambda row: (value_of(row, key) is None, -(value_of(row, key) or 0)))
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row.status) if key == "status" else 0)


def tally(rows: Sequence[AuditRow]) -> dict[str, int]:
    counts = Counter(row.status for row in rows)
    return {status.replace("_", " "): counts[status] for status in reversed(_WORST_FIRST)}


def remarks(row: AuditRow) -> Iterator[tuple[str, str]]:
    if row.error:
        yield "failed", row.error
    yield from ((finding.code, f"{finding.message} {finding.fix or ''}".strip()) for finding in row.findings)


def severity(code: str) -> int:
    """Low for what fails an audit, then for what spoils a model or its count."""
    ranked = (
        *FAILING,
        "missing_model",
        "interface_changed",
        "nan_weights",
        "does_not_load",
        "does_not_fit",
        "cpu_fallback",
        "baked_size",
        *_SPOILING,
    )
    return ranked.index(code) if code in ranked else len(ranked)


def _listed(rows: Sequence[AuditRow]) -> Iterator[str]:
    """All that fails the audit, and of each other finding the first few."""
    by_code: dict[str, list[str]] = {}
    for row in rows:
        for code, message in remarks(row):
            by_code.setdefault(code, []).append(f"[{code}] {row.path}: {message}")
    failing = {*FAILING, *(code for row in rows for code in row.failed_on)}
    for code, lines in sorted(by_code.items(), key=lambda item: item[0] in failing):
        most = len(lines) if code in failing else _LISTED
        yield from lines[:most]
        if len(lines) > most:
            yield f"[{code}] And {len(lines) - most:,} more, which --format json and html list."


def _said(row: AuditRow) -> tuple[str, str | None]:
    return " ".join(dict.fromkeys(finding.code for finding in row.findings)), row.error


def assumptions(rows: Sequence[AuditRow]) -> list[str]:
    lines = []
    if assumed := list(dict.fromkeys(f"{name}={size}" for row in rows for name, size in row.assumed_dims.items())):
        lines.append(f"Assumed where left open: {first_few(assumed, 8)}. Set others with --dim or --config.")
    if predicted := next((row.predicted for row in rows if row.predicted), None):
        lines.append(f"Memory and time are predicted for {device_text(predicted)}.")
    if measured := next((row.measured for row in rows if row.measured), None):
        lines.append(f"The columns Measured and Latency are measured on {measured.device}.")
    return lines


def grid_of_models(rows: Sequence[AuditRow]) -> Grid:
    names, fields = figures_in(rows), fields_in(rows)
    headings = ["Model", "Status", "Exporter", "Opset", *(FIGURES[name].heading for name in names)]
    cells = [
        [row.path, row.status, row.exporter or "-", str(row.opset or "-"), *(cell_of(row, name) for name in names)]
        for row in rows
    ]
    if fields:
        headings.append("Field")
        cells = [[*line, field] for line, field in zip(cells, fields, strict=True)]
    return Grid(headings, cells, 3, spare=_SPARE_AMONG_VARIANTS if "output_error" in names else _SPARE)


def _csv(rows: Sequence[AuditRow]) -> str:
    names, fields = figures_in(rows), fields_in(rows)
    headings = ["path", "status", "exporter", "opset", "complete", *names]
    lines = [
        [row.path, row.status, row.exporter, row.opset, row.complete, *(value_of(row, name) for name in names)]
        for row in rows
    ]
    if fields:
        headings.append("receptive_field")
        lines = [[*line, field] for line, field in zip(lines, fields, strict=True)]
    return to_csv(
        [*headings, "findings", "error"], [[*line, *_said(row)] for line, row in zip(lines, rows, strict=True)]
    )


def render_audit(rows: Sequence[AuditRow], form: str, width: int | None) -> str:
    if form == "json":
        return to_json({"schema_version": SCHEMA_VERSION, "models": [row.to_dict() for row in rows]})
    if form == "csv":
        return _csv(rows)
    statuses = ", ".join(f"{count:,} {status}" for status, count in tally(rows).items() if count)
    summary = f"{counted(len(rows), 'model')}: {statuses}."
    refused = [f"{row.path}: {row.predicted.refusal}" for row in rows if row.predicted and row.predicted.refusal]
    return page(
        [assumptions(rows), refused[:_LISTED], grid_of_models(rows), list(_listed(rows)), [summary]], form, width
    )
