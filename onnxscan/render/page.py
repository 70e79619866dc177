"""A result made of paragraphs and tables, as terminal text or as Markdown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from onnxscan.render.grid import Grid
from onnxscan.render.text import markdown_safe, safe, wrap


class Verbatim(NamedTuple):
    """Commands, which must not be wrapped."""

    lines: Sequence[str]


Block: TypeAlias = Grid | Verbatim | list[str]


def page(blocks: Iterable[Block], form: str, width: int | None) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Grid):
            lines = block.markdown() if form == "markdown" else block.fitted(width)
            parts.append(lines if block.rows else [])
        elif isinstance(block, Verbatim):
            parts.append(["    " + safe(line) for line in block.lines])
        elif form == "markdown":
            bullet = "- " if len(block) > 1 else ""
            parts.append([bullet + markdown_safe(text) for text in block])
        else:
            parts.append([line for text in block for line in wrap(safe(text), width)])
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"
