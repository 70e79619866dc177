"""A report as a table for a terminal or a pipe."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnxscan.render.columns import Column, header
from onnxscan.render.formats import Labelled, paragraphs
from onnxscan.render.grid import NARROWEST_NAME, Grid
from onnxscan.render.listing import listing_of
from onnxscan.render.rows import Row, View
from onnxscan.render.sections import answers, column_groups, notes, totals
from onnxscan.render.text import cut, safe, wrap
from onnxscan.report import UNNAMED, Report


class TableLayout(NamedTuple):
    short_numbers: bool = False
    short_names: bool = False
    all_numbers_short: bool = False
    type_width: int | None = None
    """0 leaves the column out."""
    name_width: int | None = None
    shapes: bool = True
    gap: int = 2


_TIGHT = TableLayout(short_numbers=True, short_names=True, gap=1)
_TIGHTEST = _TIGHT._replace(all_numbers_short=True)

# From the roomiest to the tightest. Numbers are never cut: they are given whole or with an SI prefix.
_LAYOUTS = (
    TableLayout(),
    TableLayout(short_numbers=True),
    TableLayout(short_numbers=True, short_names=True),
    *(_TIGHT._replace(type_width=width) for width in range(20, 8, -1)),
    *(_TIGHTEST._replace(type_width=width) for width in range(14, 6, -1)),
    *(_TIGHTEST._replace(type_width=7, name_width=width) for width in range(40, 19, -1)),
    _TIGHT._replace(type_width=0),
    _TIGHTEST._replace(type_width=0),
)


def render_table(report: Report, view: View, width: int | None) -> str:
    rows, view, remarks = listing_of(report, view)
    above = [line for text in (*header(report), *remarks) for line in wrap(text, width)]
    sums = Labelled(totals(report, view.max_depth)).as_text(width)
    below = [line for note in notes(report) for line in wrap(note, width)]
    first = [line for text in answers(report) for line in wrap(text, width)]
    return paragraphs([first, above, *_tables(report, rows, view, width), sums, below])


def full_grid(report: Report, rows: Sequence[Row], view: View) -> Grid:
    """With every column and nothing shortened, for where the width sets no limit."""
    return grid_of(rows, view, [column for group in column_groups(report, view) for column in group], TableLayout())


def grid_of(rows: Sequence[Row], view: View, columns: Sequence[Column], layout: TableLayout) -> Grid:
    headings = {"module": ["Layer", "Type"], "op": ["Operator", "Count"], "node": ["Node", "Type"]}[view.by]
    shown = [True, layout.type_width != 0, layout.shapes and view.by != "op"]
    table = [[*headings, "Output shape"]]
    for row in rows:
        indent = " " * (row.depth - 1) * layout.gap
        room = layout.name_width and layout.name_width - len(indent)
        name = cut(safe(row.short_name if layout.short_names else row.name), room, end=False)
        kind = "" if row.type == UNNAMED else safe(row.type)
        table.append([indent + name, cut(kind, layout.type_width, end=True), row.shape])
    head, *words = ([cell for cell, keep in zip(line, shown, strict=True) if keep] for line in table)
    short = [layout.all_numbers_short if column.is_exact else layout.short_numbers for column in columns]
    figures = [[x.cell(row.counts, is_short) for x, is_short in zip(columns, short, strict=True)] for row in rows]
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
    costs, *groups = column_groups(report, view)
    together = [*costs, *(column for group in groups for column in group)]
    if groups and (table := _first_fit(rows, view, together, _LAYOUTS[:3], width)):
        yield table
        return
    for columns in (costs, *groups):
        layouts = [layout._replace(shapes=columns is costs) for layout in _LAYOUTS]
        yield _first_fit(rows, view, columns, layouts, width) or _squeezed(rows, view, columns, layouts[-1], width or 0)


def _first_fit(
    rows: list[Row], view: View, columns: list[Column], layouts: Sequence[TableLayout], width: int | None
) -> list[str] | None:
    for layout in layouts:
        grid = grid_of(rows, view, columns, layout)
        if width is None or grid.width(layout.gap) <= width:
            return grid.lines(layout.gap)
    return None


def _squeezed(rows: list[Row], view: View, columns: list[Column], layout: TableLayout, width: int) -> list[str]:
    """Cut the names to what the other columns leave, and give up the shapes before the names get useless."""
    for shapes in (layout.shapes, False):
        layout = layout._replace(shapes=shapes)
        grid = grid_of(rows, view, columns, layout)
        room = width - grid.width(layout.gap) + grid.widths()[0]
        if room >= NARROWEST_NAME:
            break
    return grid_of(rows, view, columns, layout._replace(name_width=max(room, NARROWEST_NAME))).lines(layout.gap)
