"""One model as a page, or as a table in a notebook."""

from collections.abc import Collection, Sequence
from typing import Any

from onnxscan.findings import Finding
from onnxscan.findings.codes import NOTE
from onnxscan.render.analyses.measure import conclusions
from onnxscan.render.columns import bound_mark, diagnostic_lines, header, is_bound_in_every_row, total_line
from onnxscan.render.html.tables import table_of
from onnxscan.render.html.templates import template
from onnxscan.render.listing import listing_of
from onnxscan.render.prediction import device_text, limit_text, ranged_figures
from onnxscan.render.rows import Row, View, rows_of
from onnxscan.render.sections import advice, legends, notes, totals
from onnxscan.render.table import full_grid
from onnxscan.render.text import amount, milliseconds, safe, shape_text, size_or_unknown
from onnxscan.report import Report
from onnxscan.report.catalogue import MODEL_FIGURES, ROW_FIGURES, TOTALS
from onnxscan.report.costs import is_idle

_ASKED_FOR = [
    ROW_FIGURES[name].heading
    for name in ("time_ms", "predicted_ms", "bound", "sparsity", "sparse_macs", "receptive_field")
]
"""A page has these columns only if an option asked for them, so they come first."""


def notebook_table(report: Report) -> str:
    """With no script and no style sheet, so that it takes the notebook's look."""
    rows, view, remarks = listing_of(report, View())
    grid, facts = full_grid(report, rows, view), [*header(report), *remarks]
    page = template("notebook.html")
    return page.render(facts=facts, grid=grid, totals=totals(report), notes=notes(report))


def model_page(report: Report, findings: Sequence[Finding] = ()) -> str:
    """`findings` are those of `check`, whose errors and warnings get a banner each."""
    costs = [
        (figure.label, bound_mark(report, name) + amount(value, figure.unit))
        for name, figure in TOTALS.items()
        if figure.headline and (value := getattr(report.totals, name)) is not None
    ]
    headline = []
    if report.measured:
        headline.append((f"Latency on {report.measured.device}", f"{report.measured.latency_ms:,.2f} ms"))
        headline.append((f"Memory on {report.measured.device}", size_or_unknown(report.measured.peak_bytes)))
    if report.predicted:
        for name, text in ranged_figures(report.predicted).items():
            headline.append((safe(f"{MODEL_FIGURES[name].label} on {report.predicted.target}"), text))
    tree = rows_of(report, View())
    on_the_cpu = {name for finding in findings if finding.code == "cpu_fallback" for name in finding.nodes}
    nodes = [row for row in rows_of(report, View("node")) if not is_idle(row.counts) or row.name in on_the_cpu]
    views = {"Modules": tree, "Nodes": nodes, "Operators": rows_of(report, View("op"))}
    explained = {
        "Modules": "one for each module and layer at every depth, so a row holds those that are indented under it",
        "Nodes": f"one for each node that does work, of the {len(report.nodes):,} that the graph has",
        "Operators": "one for each type of operator",
    }
    data = {
        "tables": {
            name: _table(rows, report, on_the_cpu) | {"explained": explained[name]} for name, rows in views.items()
        },
        "tree": list(map(_tile, tree)),
        "nodes": [_point(row, row.name in on_the_cpu) for row in nodes],
        "complete": report.complete,
        "timesAreBounds": is_bound_in_every_row(report, ROW_FIGURES["predicted_ms"]),
        "peak": total_line(report, "peak_activation_bytes")[1],
        "roof": _roof(report),
    }
    title, *facts = header(report)
    if report.predicted:
        facts.append(safe(f"All predicted figures are for {device_text(report.predicted)}."))
    limit = limit_text(report.predicted) if report.predicted else None
    of_the_run = [f"{label}: {text}" for label, text in conclusions(report)]
    page = template("model.html")
    more = {
        "totals": [(label, safe(value)) for label, value in totals(report)],
        "notes": [*diagnostic_lines(report), *advice(report)],
        "findings": [
            (each.code, safe(each.message), safe(each.fix or "")) for each in findings if each.severity != NOTE
        ],
        "alive": [(safe(x.name), shape_text(x.shape), size_or_unknown(x.bytes)) for x in report.memory.peak_tensors],
        "legends": legends(report),
        "conclusions": [safe(text) for text in (limit, *of_the_run) if text],
        "timing_note": _timing_note(report),
        "has_cpu_marks": bool(on_the_cpu),
        "uncounted": [safe(node.name) for node in report.nodes if not node.complete],
    }
    return page.render(title=title, facts=facts, headline=[*headline, *costs], report=report, data=data, **more)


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


def _table(rows: Sequence[Row], report: Report, on_the_cpu: Collection[str]) -> dict[str, Any]:
    """A row that is the sum of others names no nodes, so a search or a mark leads to the layer itself."""
    table = table_of(full_grid(report, rows, View()), _ASKED_FOR)
    nodes = [row.nodes if row.leaf else () for row in rows]
    return table | {
        "headings": ["Name", *table["headings"][1:]],
        "depths": [row.depth - 1 for row in rows],
        "uncounted": [place for place, row in enumerate(rows) if not row.counts.complete],
        "onCpu": [place for place, own in enumerate(nodes) if any(name in on_the_cpu for name in own)],
        "nodes": [[safe(name) for name in own if name != row.name] for row, own in zip(rows, nodes, strict=True)],
    }


def _timing_note(report: Report) -> str | None:
    """Explains why the chart of measured times has another whole than the latency."""
    whole = report.modules[0].time_ms
    if report.measured is None or not whole:
        return None
    return (
        f"The layers add up to {milliseconds(whole)}, and a run takes {milliseconds(report.measured.latency_ms)}. "
        "They are timed one by one, with the runtime's optimisations off, so read this chart for their shares."
    )


def _point(row: Row, is_on_the_cpu: bool) -> dict[str, Any]:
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
        "onCpu": is_on_the_cpu or counts.bound == "fallback" or None,
        "intensity": round(counts.flops / counts.bytes_moved, 3) if counts.flops and counts.bytes_moved else None,
    }
    return {key: value for key, value in point.items() if value is not None}
