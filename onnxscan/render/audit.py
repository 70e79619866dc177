"""An audit as text. `html/zoo.py` makes its page of the same parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, starmap

from onnxscan.findings import Finding, gravity
from onnxscan.findings.codes import ERROR
from onnxscan.render.analyses.receptive_field import size_text
from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.latex import to_latex
from onnxscan.render.prediction import device_text
from onnxscan.render.text import amount, counted, first_few
from onnxscan.report.audit import AUDIT_FIGURES, Audit, AuditRow
from onnxscan.report.catalogue import is_bound_in, value_of
from onnxscan.report.figure import Unit
from onnxscan.report.serial import Judged

FIGURES = {name: figure for name, figure in AUDIT_FIGURES.items() if figure.headline}
_LISTED = 5
_SPARE = ("Exporter", "Opset", "DMAs", "FLOPs", "Activations", "Size")
"""The columns that a narrow terminal does without, in this order."""
_SPARE_AMONG_VARIANTS = (*_SPARE[:-1], "MACs", "Params")
_NOT_IN_A_PAPER = ("Exporter", "Opset", "Activations", "Size", "Sparse FLOPs")
_SPARE_FOR_A_PAPER = (*_NOT_IN_A_PAPER, "FLOPs", "Sparsity")
_BEST_FIRST = ("ok", "partial", "regressed", "over budget", "failed")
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


def in_order(audit: Audit, key: str) -> Audit:
    """The worst or the largest first. The rows come sorted by path, which settles ties."""

    def place(row: AuditRow) -> tuple[float, ...]:
        if key in FIGURES:
            return value_of(row, key) is None, -(value_of(row, key) or 0)
        return (-badness(row),) if key == "status" else ()

    return replace(audit, models=tuple(sorted(audit.models, key=place)))


def outcome(row: AuditRow) -> str:
    """The status in words. It tells a regression from a budget, and never calls a row ok that fails the audit."""
    if row.status == "over_budget":
        return "over budget" if "over_budget" in row.failed_on else "regressed"
    return row.status if row.passed else "failed"


def badness(row: AuditRow) -> int:
    return _BEST_FIRST.index(outcome(row))


def tally(rows: Sequence[AuditRow]) -> dict[str, int]:
    counts = Counter(map(outcome, rows))
    return {words: counts[words] for words in _BEST_FIRST if counts[words]}


def verdict(audit: Audit) -> str:
    models = counted(len(audit.models), "model")
    if audit.passed:
        ignored = {x.code: None for row in audit.models for x in row.findings if x.severity == ERROR}
        return f"Passed: {models}, with {', '.join(ignored)} ignored." if ignored else f"Passed: {models}."
    failing = sum(not row.passed for row in audit.models)
    return f"Failed: {failing:,} of {models}." if failing else f"Failed on {', '.join(audit.failed_on)}."


def findings_of(audit: Audit, failing: bool) -> list[tuple[str, Finding]]:
    """Either all causes of its failure or all other findings, the gravest first, each with its model."""
    owners: list[tuple[str, Judged]] = [*((row.path, row) for row in audit.models), ("the audit", audit)]
    found = [(name, x) for name, owner in owners for x in owner.findings if (x.code in owner.failed_on) == failing]
    return sorted(found, key=lambda pair: gravity(pair[1]))


def _line(model: str, finding: Finding) -> str:
    return f"[{finding.code}] {model}: {finding.text}"


def _other_findings(audit: Audit) -> Iterator[str]:
    for code, group in groupby(findings_of(audit, failing=False), key=lambda pair: pair[1].code):
        lines = list(starmap(_line, group))
        yield from lines[:_LISTED]
        if len(lines) > _LISTED:
            yield f"[{code}] And {len(lines) - _LISTED:,} more, which --format json and html list."


def assumptions(rows: Sequence[AuditRow]) -> list[str]:
    lines = []
    if assumed := list(dict.fromkeys(f"{name}={size}" for row in rows for name, size in row.assumed_dims.items())):
        lines.append(f"Assumed where left open: {first_few(assumed, 8)}. Set others with --dim or --config.")
    if predicted := next((row.predicted for row in rows if row.predicted), None):
        lines.append(f"Memory and time are predicted for {device_text(predicted)}.")
    if measured := next((row.measured for row in rows if row.measured), None):
        lines.append(f"The columns Measured and Latency are measured on {measured.device}.")
    return lines


def nonzero_params(row: AuditRow) -> int | None:
    totals = row.totals
    return None if totals is None or totals.zeroed_params is None else max(0, totals.params - totals.zeroed_params)


def _nonzero_cell(row: AuditRow) -> str:
    """Weights that could not be read, or that an uncounted node has, may hold further zeros."""
    if (count := nonzero_params(row)) is None:
        return cell_of(row, "sparsity")
    is_exact = row.complete and all(finding.code != "unknown_sparsity" for finding in row.findings)
    return ("" if is_exact else "≤") + amount(count, Unit.COUNT, gap="")


def grid_of_models(rows: Sequence[AuditRow]) -> Grid:
    names, fields = figures_in(rows), fields_in(rows)
    columns = {
        "Model": [row.path for row in rows],
        "Status": list(map(outcome, rows)),
        "Exporter": [row.exporter or "-" for row in rows],
        "Opset": [str(row.opset or "-") for row in rows],
    }
    for name in sorted(names, key=_beside_its_dense_figure):
        columns[FIGURES[name].heading] = [cell_of(row, name) for row in rows]
        if name == "params" and "sparsity" in names:
            columns["Non-zero"] = list(map(_nonzero_cell, rows))
    if fields:
        columns["Field"] = fields
    spare: Sequence[str] = _SPARE_FOR_A_PAPER if fields or "sparsity" in names else _SPARE
    if "output_error" in names:
        spare = _SPARE_AMONG_VARIANTS
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), 3, [x for x in spare if x in columns])


def _beside_its_dense_figure(name: str) -> int:
    return list(FIGURES).index(name.removeprefix("sparse_"))


def _latex(audit: Audit, width: int | None) -> str:
    """The status is left out if it says the same of every model."""
    rows = audit.models
    grid = grid_of_models(rows).without(*_NOT_IN_A_PAPER, *(["Status"] if list(tally(rows)) == ["ok"] else []))
    return to_latex(grid, [verdict(audit), *assumptions(rows)])


def _csv(audit: Audit) -> str:
    rows = audit.models
    columns: dict[str, Sequence[object]] = {
        name: [value_of(row, name) for row in rows]
        for name in ("path", "status", "exporter", "opset", "complete", *figures_in(rows))
    }
    if "sparsity" in columns:
        columns["nonzero_params"] = list(map(nonzero_params, rows))
    if fields := fields_in(rows):
        columns["receptive_field"] = fields
    columns["findings"] = [" ".join(dict.fromkeys(finding.code for finding in row.findings)) for row in rows]
    columns["error"] = [row.error for row in rows]
    columns["passed"] = [row.passed for row in rows]
    return to_csv(list(columns), zip(*columns.values(), strict=True))


def _blocks(audit: Audit) -> Iterator[Block]:
    rows = audit.models
    yield [verdict(audit)]
    yield list(starmap(_line, findings_of(audit, failing=True)))
    yield assumptions(rows)
    yield grid_of_models(rows)
    yield list(_other_findings(audit))
    yield [f"{counted(len(rows), 'model')}: {', '.join(f'{count:,} {words}' for words, count in tally(rows).items())}."]


AUDIT_FORMATS = Formats(blocks=_blocks, csv=_csv, own={"latex": _latex})
