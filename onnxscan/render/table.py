"""A report as a table for a terminal or a pipe."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnxscan.render.columns import Column, cost_columns, header
from onnxscan.render.grid import NARROWEST_NAME, Grid
from onnxscan.render.page import Labelled
from onnxscan.render.rows import Row, View, fitted_rows
from onnxscan.render.sections import analysis_columns, notes, totals
from onnxscan.render.text import cut, safe, wrap
from onnxscan.report import Report


class Layout(NamedTuple):
    short_numbers: bool = False
    short_names: bool = False
    type_width: int | None = None
    """0 leaves the column out."""
    shapes: bool = True
    gap: int = 2


# From the roomiest to the tightest. Numbers are never cut: they are given whole or with an SI prefix.
_LAYOUTS = (
    Layout(),
    Layout(short_numbers=True),
    Layout(short_numbers=True, short_names=True),
    *(Layout(short_numbers=True, short_names=True, type_width=width, gap=1) for width in range(20, 6, -1)),
    Layout(short_numbers=True, short_names=True, type_width=0, gap=1),
)


def terminal_width() -> int | None:
    """The width to fit, from COLUMNS or the terminal. A pipe has none."""
    return shutil.get_terminal_size((80 if sys.stdout.isatty() else 0, 0)).columns or None


def render_table(report: Report, view: View, width: int | None) -> str:
    rows, view, folded = fitted_rows(report, view)
    lines = [line for text in (*header(report), *filter(None, [folded])) for line in wrap(text, width)]
    for table in _tables(report, rows, view, width):
        lines += ["", *table]
    lines += ["", *Labelled(totals(report, view.max_depth)).as_text(width)]
    if remarks := [line for note in notes(report) for line in wrap(note, width)]:
        lines += ["", *remarks]
    return "\n".join(lines) + "\n"


def grid_of(
    rows: Sequence[Row], view: View, columns: Sequence[Column], layout: Layout, room: int | None = None
) -> Grid:
    headings = {"module": ["Layer", "Type"], "op": ["Operator", "Count"], "node": ["Node", "Type"]}[view.by]
    shown = [True, layout.type_width != 0, layout.shapes and view.by != "op"]
    table = [[*headings, "Output shape"]]
    for row in rows:
        indent = " " * (row.depth - 1) * layout.gap
        name = cut(safe(row.short_name if layout.short_names else row.name), room and room - len(indent), end=False)
        table.append([indent + name, cut(safe(row.type), layout.type_width, end=True), row.shape])
    head, *words = ([cell for cell, keep in zip(line, shown, strict=True) if keep] for line in table)
    figures = [[column.cell(row.counts, layout.short_numbers) for column in columns] for row in rows]
    for index, column in enumerate(columns):
        marked = (
            line
            for line, row in zip(figures, rows, strict=True)
            if column.marks and row.leaf and column.marks(row.counts)
        )
        if line := next(marked, None):
            line[index] = f"* {line[index]}"
    body = [left + right for left, right in zip(words, figures, strict=True)]
    return Grid([*head, *(column.heading for column in columns)], body, len(head))


def _tables(report: Report, rows: list[Row], view: View, width: int | None) -> Iterator[list[str]]:
    """One table if all columns fit, else one more for each further analysis."""
    costs, groups = cost_columns(report), analysis_columns(report)
    together = [*costs, *(column for group in groups for column in group)]
    if groups and (table := _first_fit(rows, view, together, _LAYOUTS[:3], width)):
        yield table
        return
    for columns in (costs, *groups):
        layouts = [layout._replace(shapes=columns is costs) for layout in _LAYOUTS]
        yield _first_fit(rows, view, columns, layouts, width) or _squeezed(rows, view, columns, layouts[-1], width or 0)


def _first_fit(
    rows: list[Row], view: View, columns: list[Column], layouts: Sequence[Layout], width: int | None
) -> list[str] | None:
    for layout in layouts:
        grid = grid_of(rows, view, columns, layout)
        if width is None or grid.width(layout.gap) <= width:
            return grid.lines(layout.gap)
    return None


def _squeezed(rows: list[Row], view: View, columns: list[Column], layout: Layout, width: int) -> list[str]:
    """Cut the names to what the other columns leave, and give up the shapes before the names get useless."""
    for shapes in (layout.shapes, False):
        layout = layout._replace(shapes=shapes)
        grid = grid_of(rows, view, columns, layout)
        room = width - grid.width(layout.gap) + grid.widths()[0]
        if room >= NARROWEST_NAME:
            break
    return grid_of(rows, view, columns, layout, max(room, NARROWEST_NAME)).lines(layout.gap)
