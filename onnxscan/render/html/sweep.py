"""A sweep as a page."""

from onnxscan.render import sweep
from onnxscan.render.html.templates import template
from onnxscan.render.text import safe
from onnxscan.report.catalogue import MODEL_FIGURES, is_bound_in
from onnxscan.report.figure import Unit
from onnxscan.report.sweep import Sweep


def sweep_page(result: Sweep) -> str:
    grid = sweep.grid_of_rows(result)
    together: dict[tuple[int, ...], list[str]] = {}  # Dimensions that have the same size in every row are one axis.
    for name in result.swept:
        together.setdefault(tuple(row.dims[name] for row in result.rows), []).append(name)
    axes = sorted(together.values(), key=lambda names: -len({row.dims[names[0]] for row in result.rows}))
    labels = {name: MODEL_FIGURES[name].label for name in MODEL_FIGURES}
    labels |= {"samples_per_s": "Samples a second", "predicted_latency_ms": "Predicted time in ms"}
    in_bytes = {name for name, figure in MODEL_FIGURES.items() if figure.unit is Unit.BYTES}
    plotted = [name for name in (*sweep.SHOWN, *sweep.predicted_figures(result)) if name not in ("dmas", "fits")]
    points = [
        {
            "sizes": [row.dims[names[0]] for names in axes],
            "bounds": [name for name in plotted if name in MODEL_FIGURES and is_bound_in(row, name)],
            "figures": {name: sweep.figure_of(row, name) for name in plotted},
        }
        for row in result.rows
        if row.totals
    ]
    data = {
        "tables": {"Sizes": {"headings": list(map(safe, grid.headings)), "words": 0, "rows": grid.rows}},
        "axes": [safe(", ".join(names)) for names in axes],
        "figures": [{"name": name, "label": labels[name], "bytes": name in in_bytes} for name in plotted],
        "points": points,
    }
    title, *facts = map(safe, sweep.facts(result))
    return template("sweep.html").render(
        title=title,
        facts=facts,
        headline=[],
        notes=list(map(safe, [*sweep.reasons(result), *sweep.notes(result)])),
        valid=[(safe(name), sweep.described(valid)) for name, valid in result.valid.items()],
        formula_heading=safe(sweep.formula_heading(result)),
        formulas=list(map(safe, sweep.formula_lines(result))),
        data=data,
    )
