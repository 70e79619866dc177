"""A scan's report in each output format."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from onnxscan.findings import Finding
from onnxscan.render.columns import header
from onnxscan.render.formats import Formats, paragraphs, to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.latex import to_latex
from onnxscan.render.listing import listing_of, ranked_rows
from onnxscan.render.rows import Row, View, rows_of
from onnxscan.render.sections import answers, csv_figures, notes, totals
from onnxscan.render.table import full_grid, render_table
from onnxscan.render.text import markdown_safe
from onnxscan.render.viewers import for_model_explorer, for_netron
from onnxscan.report import Report


def formats_for(view: View, findings: Callable[[], Sequence[Finding]] = tuple) -> Formats[Report]:
    """Only a page asks for the `findings` of `check`."""

    def html(report: Report, width: int | None) -> str:
        from onnxscan.render.html.model import model_page  # Jinja takes a while to import.

        return model_page(report, findings())

    return Formats(
        csv=lambda report: _csv(report, view),
        caveats=lambda report: [*(line for line in header(report) if line.startswith("Assumed")), *notes(report)],
        own={
            "table": lambda report, width: render_table(report, view, width),
            "markdown": lambda report, width: _markdown(report, view),
            "latex": lambda report, width: _latex(report, view),
            "html": html,
            "netron": lambda report, width: to_json(for_netron(report)),
            "model-explorer": lambda report, width: to_json(for_model_explorer(report, view.figure)),
        },
    )


def _csv(report: Report, view: View) -> str:
    """Only the leaves of the tree, so that every column adds up to its total."""
    figures = csv_figures(report)
    rows = [
        [row.name, row.type, row.shape, *(figure(row.counts) for figure in figures.values())]
        for row in (ranked_rows(report, view)[: view.top] if view.is_ranked else rows_of(report, view))
        if row.leaf
    ]
    return to_csv(["name", "type", "output_shape", *figures], rows)


def _latex(report: Report, view: View) -> str:
    rows, view, remarks = listing_of(report, view)
    whole = Row("Total", "Total", 1, "", "", report.modules[0], leaf=False)
    grid = full_grid(report, [*rows, whole], view)
    return to_latex(replace(grid, rows=grid.rows[:-1]), [*header(report), *remarks, *notes(report)], grid.rows[-1])


def _markdown(report: Report, view: View) -> str:
    rows, view, remarks = listing_of(report, view)
    title, *facts = map(markdown_safe, (*header(report), *remarks))
    blocks = [
        [f"### {title}"],
        list(map(markdown_safe, answers(report))),
        [f"- {fact}" for fact in facts],
        full_grid(report, rows, view).markdown(),
        Grid(["Total", "Value"], totals(report, view.max_depth)).markdown(),
        [f"- {markdown_safe(note)}" for note in notes(report)],
    ]
    return paragraphs(blocks)
