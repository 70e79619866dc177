"""A sweep as a page."""

from onnxscan.render import sweep
from onnxscan.render.html.predictions import with_ranges
from onnxscan.render.html.tables import table_of
from onnxscan.render.html.templates import template
from onnxscan.render.prediction import device_text
from onnxscan.render.text import safe
from onnxscan.report.catalogue import MODEL_FIGURES, is_bound_in
from onnxscan.report.figure import Unit
from onnxscan.report.sweep import Sweep, SweepRow

_FIRST = "Predicted to fit", "Predicted memory", "Predicted time", "Predicted samples a second"


def sweep_page(result: Sweep) -> str:
    predictions = [row.predicted for row in result.rows]
    grid = with_ranges(sweep.grid_of_rows(result), predictions, first_figure=len(result.swept or result.rows[0].dims))
    predicted = next(filter(None, predictions), None)
    together: dict[tuple[int, ...], list[str]] = {}  # Dimensions that have the same size in every row are one axis.
    for name in result.swept:
        together.setdefault(tuple(row.dims[name] for row in result.rows), []).append(name)
    axes = sorted(together.values(), key=lambda names: -len({row.dims[names[0]] for row in result.rows}))
    labels = {name: MODEL_FIGURES[name].label for name in MODEL_FIGURES}
    labels |= {"samples_per_s": "Predicted samples a second", "predicted_latency_ms": "Predicted time in ms"}
    if predicted:
        labels |= {
            name: f"{labels[name]} on {device_text(predicted)}"
            for name in labels
            if name in sweep.predicted_figures(result)
        }
    in_bytes = {name for name, figure in MODEL_FIGURES.items() if figure.unit is Unit.BYTES}
    plotted = [name for name in (*sweep.SHOWN, *sweep.predicted_figures(result)) if name not in ("dmas", "fits")]
    points = [
        {
            "sizes": [row.dims[names[0]] for names in axes],
            "bounds": [name for name in plotted if name in MODEL_FIGURES and is_bound_in(row, name)],
            "figures": {name: sweep.figure_of(row, name) for name in plotted},
            "ranges": _ranges(row),
            "fits": row.predicted and row.predicted.fits,
        }
        for row in result.rows
        if row.totals
    ]
    table = table_of(grid, _FIRST, pinned=max(1, len(result.swept or result.rows[0].dims)))
    table["explained"] = "one for each combination of sizes"
    table["failing"] = [place for place, row in enumerate(result.rows) if sweep.cannot_be_used(row)]
    data = {
        "tables": {"Sizes": table},
        "axes": [safe(", ".join(names)) for names in axes],
        "figures": [{"name": name, "label": labels[name], "bytes": name in in_bytes} for name in plotted],
        "points": points,
        "capacity": predicted and predicted.capacity_bytes,
    }
    title, *facts = map(safe, sweep.facts(result))
    return template("sweep.html").render(
        title=title,
        facts=[*facts, f"All predicted figures are for {safe(device_text(predicted))}."] if predicted else facts,
        headline=[(label, safe(sizes)) for label, sizes in sweep.best_sizes(result)],
        has_unknowns=any("?" in row for row in grid.rows),
        has_failing_rows=bool(table["failing"]),
        notes=list(map(safe, [*sweep.reasons(result), *sweep.notes(result)])),
        valid=[(safe(name), sweep.described(valid)) for name, valid in result.valid.items()],
        formula_heading=safe(sweep.formula_heading(result)),
        formulas=list(map(safe, sweep.formula_lines(result))),
        data=data,
    )


def _ranges(row: SweepRow) -> dict[str, list[float]]:
    """Of the predicted figures. A lower bound has none."""
    predicted, ranges = row.predicted, {}
    if predicted and predicted.complete:
        ranges["predicted_peak_bytes"] = [float(end or 0) for end in predicted.peak_range_bytes]
    if predicted and predicted.latency_ms and predicted.latency_range_ms and row.samples_per_s:
        times = ranges["predicted_latency_ms"] = [end or predicted.latency_ms for end in predicted.latency_range_ms]
        ranges["samples_per_s"] = [row.samples_per_s * predicted.latency_ms / time for time in reversed(times)]
    return ranges
