"""An audit in each format."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import page
from onnxscan.render.receptive import size_text
from onnxscan.render.text import byte_size, scaled
from onnxscan.report import SCHEMA_VERSION
from onnxscan.report.audit import AuditRow


class Figure(NamedTuple):
    heading: str
    show: Callable[[Any], str]
    holder: str = "totals"
    analysis: str | None = None
    is_bound: bool = True
    """Whether it is a lower bound in an incomplete row."""


def _count(value: int) -> str:
    return scaled(value, gap="")


FIGURES = {
    "params": Figure("Params", _count, is_bound=False),
    "weight_bytes": Figure("Size", byte_size, is_bound=False),
    "macs": Figure("MACs", _count),
    "flops": Figure("FLOPs", _count),
    "dmas": Figure("DMAs", _count),
    "peak_activation_bytes": Figure("Activations", byte_size),
    "sparsity": Figure("Sparsity", "{:.1%}".format, analysis="sparsity", is_bound=False),
    "sparse_flops": Figure("Sparse FLOPs", _count, analysis="sparsity"),
    "peak_bytes": Figure("Measured", byte_size, "measured", "measure", is_bound=False),
    "latency_ms": Figure("Latency", "{:,.2f} ms".format, "measured", "measure", is_bound=False),
}
_FAILING = ("failed", "over_budget", "regression")
_LISTED = 5
_WORST_FIRST = ("failed", "over_budget", "partial", "ok")
SORT_KEYS = ("path", "status", *FIGURES)


def value_of(row: AuditRow, name: str) -> Any:
    return getattr(getattr(row, FIGURES[name].holder), name, None)


def cell_of(row: AuditRow, name: str) -> str:
    if (value := value_of(row, name)) is None:
        return "-" if row.totals is None or FIGURES[name].analysis not in (None, *row.analyses) else "?"
    return "≥" * (FIGURES[name].is_bound and not row.complete) + FIGURES[name].show(value)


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
    yield from ((finding.code, finding.message) for finding in row.findings)


def _listed(rows: Sequence[AuditRow]) -> Iterator[str]:
    """All that fails the audit, and of each other finding the first few."""
    by_code: dict[str, list[str]] = {}
    for row in rows:
        for code, message in remarks(row):
            by_code.setdefault(code, []).append(f"[{code}] {row.path}: {message}")
    for code, lines in sorted(by_code.items(), key=lambda item: item[0] in _FAILING):
        most = len(lines) if code in _FAILING else _LISTED
        yield from lines[:most]
        if len(lines) > most:
            yield f"[{code}] And {len(lines) - most:,} more, which --format json and html list."


def _said(row: AuditRow) -> tuple[str, str | None]:
    return " ".join(dict.fromkeys(finding.code for finding in row.findings)), row.error


def assumptions(rows: Sequence[AuditRow]) -> list[str]:
    assumed = list(dict.fromkeys(f"{name}={size}" for row in rows for name, size in row.assumed_dims.items()))
    listed = ", ".join(assumed[:8]) + f" and {len(assumed) - 8} more" * (len(assumed) > 8)
    return [f"Assumed where left open: {listed}. Set others with --dim or --config."] * bool(assumed)


def render_audit(rows: Sequence[AuditRow], form: str, width: int | None) -> str:
    if form == "json":
        return to_json({"schema_version": SCHEMA_VERSION, "models": [row.to_dict() for row in rows]})
    names, seen = figures_in(rows), fields_in(rows)
    more = [[text] for text in seen] if seen else [[]] * len(rows)
    if form == "csv":
        headings = ["path", "status", "exporter", "opset", "complete", *names, *["receptive_field"] * bool(seen)]
        lines = [
            [
                *(getattr(row, name) for name in headings[:5]),
                *(value_of(row, name) for name in names),
                *field,
                *_said(row),
            ]
            for row, field in zip(rows, more, strict=True)
        ]
        return to_csv([*headings, "findings", "error"], lines)
    cells = [
        [
            row.path,
            row.status,
            row.exporter or "-",
            str(row.opset or "-"),
            *(cell_of(row, name) for name in names),
            *field,
        ]
        for row, field in zip(rows, more, strict=True)
    ]
    headings = [
        "Model",
        "Status",
        "Exporter",
        "Opset",
        *(FIGURES[name].heading for name in names),
        *["Field"] * bool(seen),
    ]
    grid = Grid(headings, cells, 3, spare=("Exporter", "Opset", "DMAs", "FLOPs", "Activations", "Size"))
    found = list(_listed(rows))
    counts = ", ".join(f"{count:,} {status}" for status, count in tally(rows).items() if count)
    return page(
        [assumptions(rows), grid, found, [f"{len(rows):,} model{'s' * (len(rows) != 1)}: {counts}."]], form, width
    )
