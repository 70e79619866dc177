"""Cells laid out as a terminal table, a Markdown table or CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from onnxscan.render.text import cells, cut, markdown_safe, safe, spreadsheet_safe

NARROWEST_NAME = 12


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """So many columns at the left hold words and are aligned left. The others hold numbers."""
    spare: Sequence[str] = ()
    """The headings of the columns to give up in a narrow terminal, in that order."""

    def widths(self) -> list[int]:
        return [max(cells(safe(cell)) for cell in column) for column in zip(self.headings, *self.rows, strict=True)]

    def width(self, gap: int = 2) -> int:
        return sum(self.widths()) + gap * (len(self.headings) - 1)

    def lines(self, gap: int = 2) -> list[str]:
        widths = self.widths()

        def line(row: Sequence[str]) -> str:
            padded = []
            for index, (cell, width) in enumerate(zip(map(safe, row), widths, strict=True)):
                filler = " " * (width - cells(cell))
                padded.append(cell + filler if index < self.text_columns else filler + cell)
            return (" " * gap).join(padded).rstrip()

        return [line(self.headings), "─" * self.width(gap), *map(line, self.rows)]

    def fitted(self, width: int | None) -> list[str]:
        """With spare columns left out and the first column's names shortened, as far as the width asks."""
        if width is None or self.width() <= width:
            return self.lines()
        room = max(NARROWEST_NAME, width - self.width(1) + self.widths()[0])
        if self.spare and (room < min(2 * NARROWEST_NAME, self.widths()[0]) or room == NARROWEST_NAME):
            return self.without(self.spare[0]).fitted(width)
        return replace(self, rows=[[cut(safe(name), room, end=False), *rest] for name, *rest in self.rows]).lines(1)

    def without(self, *headings: str) -> "Grid":
        """Gives the table without these columns. Of two with one heading, the later goes."""
        places = {heading: place for place, heading in enumerate(self.headings)}
        kept = [place for place in range(len(self.headings)) if place not in map(places.get, headings)]
        head, *rows = ([row[place] for place in kept] for row in (self.headings, *self.rows))
        spare = [heading for heading in self.spare if heading not in headings]
        return Grid(head, rows, sum(place < self.text_columns for place in kept), spare)

    def markdown(self) -> list[str]:
        rule = [":--" if index < self.text_columns else "--:" for index in range(len(self.headings))]
        head, *body = ([_indented(markdown_safe(cell)) for cell in row] for row in (self.headings, *self.rows))
        return [f"| {' | '.join(row)} |" for row in (head, rule, *body)]


def _indented(cell: str) -> str:
    return "&nbsp;" * (len(cell) - len(cell.lstrip(" "))) + cell.lstrip(" ")


def dimension_headings(names: Iterable[str], others: Sequence[str]) -> list[str]:
    """A dimension that is named like another column gets a prefix."""
    headings = list(names)
    for place, name in enumerate(headings):
        if name in others:
            while name in (*others, *headings):
                name = f"dim_{name}"
            headings[place] = name
    return headings


def to_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """An unknown value is an empty cell. A heading may come from the model, too."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (headings, *rows):
        writer.writerow(
            spreadsheet_safe(cell) if isinstance(cell, str) else str(cell).lower() if isinstance(cell, bool) else cell
            for cell in row
        )
    return text.getvalue()
