"""A result made of paragraphs and tables, as terminal text or as Markdown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from onnxscan.render.grid import Grid
from onnxscan.render.text import markdown_safe, safe, wrap


class Verbatim(NamedTuple):
    """Commands, which must not be wrapped."""

    lines: Sequence[str]


class Labelled(NamedTuple):
    """Figures, each after its label."""

    lines: Sequence[tuple[str, str]]

    def as_text(self, width: int | None) -> list[str]:
        room = max((len(label) for label, _ in self.lines), default=0) + 2
        return [line for label, value in self.lines for line in wrap(f"{label + ':':<{room}}{safe(value)}", width)]


Block: TypeAlias = Grid | Verbatim | Labelled | list[str]


def page(blocks: Iterable[Block], form: str, width: int | None) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Grid):
            lines = block.markdown() if form == "markdown" else block.fitted(width)
            parts.append(lines if block.rows else [])
        elif isinstance(block, Labelled):
            as_table = form == "markdown" and block.lines
            parts.append(Grid(["Figure", "Value"], block.lines, 2).markdown() if as_table else block.as_text(width))
        elif isinstance(block, Verbatim):
            parts.append(["    " + safe(line) for line in block.lines])
        elif form == "markdown":
            bullet = "- " if len(block) > 1 else ""
            parts.append([bullet + markdown_safe(text) for text in block])
        else:
            parts.append([line for text in block for line in wrap(safe(text), width)])
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"
