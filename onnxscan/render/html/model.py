"""One model as a page, or as a table in a notebook."""

from collections.abc import Sequence
from typing import Any

from onnxscan.findings import Finding
from onnxscan.findings.codes import NOTE
from onnxscan.render.columns import bound_mark, diagnostic_lines, header, is_bound_in_every_row, total_line
from onnxscan.render.html.templates import template
from onnxscan.render.listing import listing_of
from onnxscan.render.prediction import device_text, ranged_figures
from onnxscan.render.rows import Row, View, rows_of
from onnxscan.render.sections import advice, legends, notes, totals
from onnxscan.render.table import full_grid
from onnxscan.render.text import amount, byte_size, safe, shape_text
from onnxscan.report import Report
from onnxscan.report.catalogue import MODEL_FIGURES, ROW_FIGURES, TOTALS
from onnxscan.report.costs import is_idle


def notebook_table(report: Report) -> str:
    """With no script and no style sheet, so that it takes the notebook's look."""
    rows, view, remarks = listing_of(report, View())
    grid, facts = full_grid(report, rows, view), [*header(report), *remarks]
    page = template("notebook.html")
    return page.render(facts=facts, grid=grid, totals=totals(report), notes=notes(report))


def model_page(report: Report, findings: Sequence[Finding] = ()) -> str:
    """`findings` are those of `check`, whose errors and warnings get a banner each."""
    headline = [
        (figure.label, bound_mark(report, name) + amount(value, figure.unit))
        for name, figure in TOTALS.items()
        if figure.headline and (value := getattr(report.totals, name)) is not None
    ]
    if report.measured:
        headline.append((f"Latency on {report.measured.device}", f"{report.measured.latency_ms:,.2f} ms"))
    if report.predicted:
        for name, text in ranged_figures(report.predicted).items():
            headline.append((safe(f"{MODEL_FIGURES[name].label} on {report.predicted.target}"), text))
    tree = rows_of(report, View())
    nodes = [row for row in rows_of(report, View("node")) if not is_idle(row.counts)]
    views = {"Modules": tree, "Nodes": nodes, "Operators": rows_of(report, View("op"))}
    explained = {
        "Modules": "one for each module and layer at every depth, so a row holds those that are indented under it",
        "Nodes": f"one for each node that does work, of the {len(report.nodes):,} that the graph has",
        "Operators": "one for each type of operator",
    }
    data = {
        "tables": {name: _table(rows, report) | {"explained": explained[name]} for name, rows in views.items()},
        "tree": list(map(_tile, tree)),
        "nodes": list(map(_point, nodes)),
        "complete": report.complete,
        "timesAreBounds": is_bound_in_every_row(report, ROW_FIGURES["predicted_ms"]),
        "peak": total_line(report, "peak_activation_bytes")[1],
        "roof": _roof(report),
    }
    title, *facts = header(report)
    if report.predicted:
        facts.append(safe(f"All predicted figures are for {device_text(report.predicted)}."))
    page = template("model.html")
    more = {
        "totals": [(label, safe(value)) for label, value in totals(report)],
        "notes": [*diagnostic_lines(report), *advice(report)],
        "findings": [
            (each.code, safe(each.message), safe(each.fix or "")) for each in findings if each.severity != NOTE
        ],
        "alive": [(safe(x.name), shape_text(x.shape), byte_size(x.bytes)) for x in report.memory.peak_tensors],
        "legends": legends(report),
        "uncounted": [safe(node.name) for node in report.nodes if not node.complete],
    }
    return page.render(title=title, facts=facts, headline=headline, report=report, data=data, **more)


def _roof(report: Report) -> dict[str, float] | None:
    """The target's peaks, in FLOPs and in bytes a second."""
    predicted = report.predicted
    if not (predicted and predicted.peak_gflops and predicted.bandwidth_gb_s):
        return None
    return {"flops": 1e9 * predicted.peak_gflops, "bytes": 1e9 * predicted.bandwidth_gb_s}


def _tile(row: Row) -> list[object]:
    """A module in the icicle, with its figures in the order of the metrics there."""
    counts = row.counts
    return [safe(row.name), row.depth, counts.complete, counts.macs, counts.params, counts.time_ms, counts.predicted_ms]


def _table(rows: Sequence[Row], report: Report) -> dict[str, Any]:
    grid = full_grid(report, rows, View())
    has_a_fallback = report.predicted is not None and report.predicted.placement is not None
    return {
        "headings": ["Name", *grid.headings[1:]],
        "words": grid.text_columns,
        "rows": [[safe(cell).lstrip() for cell in line] for line in grid.rows],
        "depths": [row.depth - 1 for row in rows],
        "uncounted": [place for place, row in enumerate(rows) if not row.counts.complete],
        "onCpu": [place for place, row in enumerate(rows) if has_a_fallback and row.counts.device == "cpu"],
    }


def _point(row: Row) -> dict[str, Any]:
    """What the charts along the graph need of one node."""
    counts, field = row.counts, row.counts.receptive_field
    point = {
        "name": safe(row.name),
        "live": counts.activation_bytes,
        "bound": None if counts.activations_complete else True,
        "uncounted": None if counts.complete else True,
        "measured": counts.live_bytes,
        "field": max(field.size) if field else None,
        "sparsity": counts.sparsity,
        "flops": counts.flops,
        "predicted_ms": counts.predicted_ms,
        "limit": counts.bound,
        "intensity": round(counts.flops / counts.bytes_moved, 3) if counts.flops and counts.bytes_moved else None,
    }
    return {key: value for key, value in point.items() if value is not None}
