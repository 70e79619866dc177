"""The rows that a table shows, with what a reader must know of how they were chosen."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.render.outline import SCREENFUL, Outline
from onnxscan.render.rows import Row, View, merged, rows_of
from onnxscan.render.text import safe
from onnxscan.report import Report
from onnxscan.report.costs import is_idle


class Listing(NamedTuple):
    rows: list[Row]
    view: View
    notes: list[str]


def listing_of(report: Report, view: View) -> Listing:
    if view.is_ranked:
        rows = ranked_rows(report, view)
        if others := rows[view.top :] if view.top else []:
            rest = merged(others, f"({len(others):,} more)", "", report.analyses)._replace(shape="")
            rows = [*rows[: view.top], rest]
        return Listing(rows, view, [])
    if view.by != "module" or view.max_depth is not None:
        return Listing(rows_of(report, view), view, [])
    if all(map(is_idle, report.modules[1:])):
        return _without_modules(report, view)
    outline = Outline(report)
    return Listing(outline.rows(), view, [note] if (note := " ".join(_remarks(outline))) else [])


def _remarks(outline: Outline) -> Iterator[str]:
    if outline.prefix:
        yield safe(f"Names leave out the prefix {outline.prefix}.")
    if outline.has_repeats:
        yield "A row with ×N sums N like blocks, of which one is opened."
    if outline.hides_layers or outline.has_repeats:
        yield "--max-depth shows more."


def _without_modules(report: Report, view: View) -> Listing:
    if len(rows := rows_of(report, view)) <= SCREENFUL:
        return Listing(rows, view, [])
    note = f"Grouped by operator, as the top level has {len(rows):,} rows. Use --max-depth 1 to see them."
    by_operator = replace(view, by="op")
    return Listing(rows_of(report, by_operator), by_operator, [note])


def ranked_rows(report: Report, view: View) -> list[Row]:
    """The leaves, the largest first. Those whose figure is unknown come last."""
    name = view.figure.name
    if view.figure.analysis == "predict" and report.predicted and report.predicted.latency_ms is None:
        raise UsageError(f"no time is predicted for {report.predicted.target}. Run onnxscan calibrate there first")
    leaves = [row._replace(short_name=row.name, depth=1) for row in rows_of(report, view) if row.leaf]
    return sorted(leaves, key=lambda row: (getattr(row.counts, name) is None, -(getattr(row.counts, name) or 0)))


def check_view(view: View, options: dict[str, object]) -> None:
    """Before the scan. `options` are its keywords."""
    needed = "target" if view.figure.analysis == "predict" else view.figure.analysis
    if needed and not options.get(needed):
        raise UsageError(f"sorting by {view.figure.name} needs --{needed}")
