"""A scan's report in each output format."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from onnxscan.render.columns import header
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.listing import listing_of, ranked_rows
from onnxscan.render.rows import View, rows_of
from onnxscan.render.sections import all_columns, csv_figures, notes, totals
from onnxscan.render.table import Layout, grid_of, render_table
from onnxscan.render.text import markdown_safe
from onnxscan.render.viewers import for_model_explorer, for_netron
from onnxscan.report import Report

if TYPE_CHECKING:
    from onnxscan.report.check import Finding


def render(report: Report, form: str, view: View, width: int | None, findings: "Sequence[Finding]" = ()) -> str:
    """Only a page shows the `findings` of `check`."""
    match form:
        case "json":
            return to_json(report.to_dict())
        case "csv":
            return _csv(report, view)
        case "html":
            from onnxscan.render.html.model import model_page  # Jinja takes a while to import.

            return model_page(report, findings)
        case "netron":
            return to_json(for_netron(report))
        case "model-explorer":
            return to_json(for_model_explorer(report, view.figure))
        case "markdown":
            return _markdown(report, view)
    return render_table(report, view, width)


def to_json(document: dict[str, Any]) -> str:
    """One line for each key, and for each item of a list of objects: readable, diffable and quick to write."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n    " + ",\n    ".join(map(encode, value)) + "\n  ]"
        return encode(value)

    return "{\n" + ",\n".join(f"  {encode(key)}: {entry(value)}" for key, value in document.items()) + "\n}\n"


def _csv(report: Report, view: View) -> str:
    """Only the leaves of the tree, so that every column adds up to its total."""
    figures = csv_figures(report)
    rows = [
        [row.name, row.type, row.shape, *(figure(row.counts) for figure in figures.values())]
        for row in (ranked_rows(report, view)[: view.top] if view.is_ranked else rows_of(report, view))
        if row.leaf
    ]
    return to_csv(["name", "type", "output_shape", *figures], rows)


def _markdown(report: Report, view: View) -> str:
    rows, view, remarks = listing_of(report, view)
    title, *facts = map(markdown_safe, (*header(report), *remarks))
    blocks = [
        [f"### {title}"],
        [f"- {fact}" for fact in facts],
        grid_of(rows, view, all_columns(report, view), Layout()).markdown(),
        Grid(["Total", "Value"], totals(report, view.max_depth)).markdown(),
        [f"- {markdown_safe(note)}" for note in notes(report)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
