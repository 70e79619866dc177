"""Reports as one self-contained page. Names reach it only through Jinja's escaping, or as JSON that is set as text."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import jinja2

from onnxscan.render import audit, sweep
from onnxscan.render.columns import Column, bound_mark, diagnostic_lines, header
from onnxscan.render.listing import listing_of
from onnxscan.render.rows import Row, View, rows_of
from onnxscan.render.sections import advice, all_columns, legends, notes, totals
from onnxscan.render.table import Layout, grid_of
from onnxscan.render.text import amount, byte_size, counted, milliseconds, safe
from onnxscan.report import Report
from onnxscan.report.audit import AuditRow
from onnxscan.report.catalogue import MODEL_FIGURES, TOTALS
from onnxscan.report.costs import is_idle
from onnxscan.report.sweep import Sweep


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("onnxscan.render")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def notebook_table(report: Report) -> str:
    """With no script and no style sheet, so that it takes the notebook's look."""
    rows, view, remarks = listing_of(report, View())
    grid, facts = grid_of(rows, view, all_columns(report, view), Layout()), [*header(report), *remarks]
    template = _environment().get_template("notebook.html")
    return template.render(facts=facts, grid=grid, totals=totals(report), notes=notes(report))


def model_page(report: Report) -> str:
    headline = [
        (figure.label, bound_mark(report, name) + amount(value, figure.unit))
        for name, figure in TOTALS.items()
        if figure.headline and (value := getattr(report.totals, name)) is not None
    ]
    if report.measured:
        headline.append((f"Latency on {report.measured.device}", f"{report.measured.latency_ms:,.2f} ms"))
    headline += _predicted_headline(report)
    tree = rows_of(report, View())
    nodes = [row for row in rows_of(report, View("node")) if not is_idle(row.counts)]
    views = {"Modules": tree, "Nodes": nodes, "Operators": rows_of(report, View("op"))}
    data = {
        "tables": {name: _table(rows, all_columns(report, View())) for name, rows in views.items()},
        "tree": list(map(_tile, tree)),
        "nodes": list(map(_point, nodes)),
        "complete": report.complete,
        "roof": _roof(report),
    }
    title, *facts = header(report)
    template = _environment().get_template("model.html")
    more = {
        "totals": [(label, safe(value)) for label, value in totals(report)],
        "notes": [*diagnostic_lines(report), *advice(report)],
        "legends": legends(report),
    }
    return template.render(title=title, facts=facts, headline=headline, report=report, data=data, **more)


def _predicted_headline(report: Report) -> Iterator[tuple[str, str]]:
    if predicted := report.predicted:
        mark = "" if predicted.complete else "≥ "
        yield "Predicted memory", mark + byte_size(predicted.peak_bytes)
        if predicted.latency_ms is not None:
            yield "Predicted time", mark + milliseconds(predicted.latency_ms)


def _roof(report: Report) -> dict[str, float] | None:
    """The target's peaks, in FLOPs and in bytes a second."""
    predicted = report.predicted
    if not (predicted and predicted.peak_gflops and predicted.bandwidth_gb_s):
        return None
    return {"flops": 1e9 * predicted.peak_gflops, "bytes": 1e9 * predicted.bandwidth_gb_s}


def _tile(row: Row) -> list[object]:
    """A module in the icicle, with its figures in the order of the metrics there."""
    counts = row.counts
    return [safe(row.name), row.depth, counts.macs, counts.params, counts.time_ms, counts.predicted_ms]


def _table(rows: Sequence[Row], columns: Sequence[Column]) -> dict[str, Any]:
    grid = grid_of(rows, View(), columns, Layout())
    return {
        "headings": ["Name", *grid.headings[1:]],
        "words": grid.text_columns,
        "rows": [[safe(cell).lstrip() for cell in line] for line in grid.rows],
        "depths": [row.depth - 1 for row in rows],
    }


def _point(row: Row) -> dict[str, Any]:
    """What the charts along the graph need of one node."""
    counts, field = row.counts, row.counts.receptive_field
    point = {
        "name": safe(row.name),
        "live": counts.activation_bytes,
        "bound": None if counts.activations_complete else True,
        "measured": counts.live_bytes,
        "field": max(field.size) if field else None,
        "sparsity": counts.sparsity,
        "flops": counts.flops,
        "predicted_ms": counts.predicted_ms,
        "limit": counts.bound,
        "intensity": round(counts.flops / counts.bytes_moved, 3) if counts.flops and counts.bytes_moved else None,
    }
    return {key: value for key, value in point.items() if value is not None}


def zoo_page(rows: Sequence[AuditRow]) -> str:
    grid = audit.grid_of_models(rows)
    cells = [list(map(safe, line)) for line in grid.rows]
    table = {"headings": grid.headings, "words": grid.text_columns, "rows": cells}
    points = [
        {"name": safe(row.path), "status": row.status, "params": row.totals.params, "macs": row.totals.macs}
        for row in rows
        if row.totals
    ]
    return (
        _environment()
        .get_template("zoo.html")
        .render(
            title=f"Audit of {counted(len(rows), 'model')}",
            facts=list(map(safe, audit.assumptions(rows))),
            headline=[(status.capitalize(), f"{count:,}") for status, count in audit.tally(rows).items()],
            findings=[(safe(row.path), code, safe(message)) for row in rows for code, message in audit.remarks(row)],
            data={"tables": {"Models": table}, "models": points},
        )
    )


def sweep_page(result: Sweep) -> str:
    grid = sweep.grid_of_rows(result)
    together: dict[tuple[int, ...], list[str]] = {}  # Dimensions that have the same size in every row are one axis.
    for name in result.swept:
        together.setdefault(tuple(row.dims[name] for row in result.rows), []).append(name)
    axes = sorted(together.values(), key=lambda names: -len({row.dims[names[0]] for row in result.rows}))
    labels = {name: MODEL_FIGURES[name].label for name in MODEL_FIGURES}
    labels |= {"samples_per_s": "Samples a second", "predicted_latency_ms": "Predicted time in ms"}
    plotted = [name for name in (*sweep.SHOWN, *sweep.predicted_figures(result)) if name not in ("dmas", "fits")]
    points = [
        {
            "sizes": [row.dims[names[0]] for names in axes],
            "complete": row.complete,
            "figures": {name: sweep.figure_of(row, name) for name in plotted},
        }
        for row in result.rows
        if row.totals
    ]
    data = {
        "tables": {"Sizes": {"headings": list(map(safe, grid.headings)), "words": 0, "rows": grid.rows}},
        "axes": [safe(", ".join(names)) for names in axes],
        "figures": [
            {"name": x, "label": labels[x], "bytes": x.endswith("_bytes") or x == "bytes_moved"} for x in plotted
        ],
        "points": points,
    }
    title, *facts = map(safe, sweep.facts(result))
    return (
        _environment()
        .get_template("sweep.html")
        .render(
            title=title,
            facts=facts,
            headline=[],
            notes=list(map(safe, [*sweep.reasons(result), *sweep.notes(result)])),
            valid=[(safe(name), sweep.described(valid)) for name, valid in result.valid.items()],
            formula_heading=safe(sweep.formula_heading(result)),
            formulas=list(map(safe, sweep.formula_lines(result))),
            data=data,
        )
    )
