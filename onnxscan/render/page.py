"""A result made of paragraphs and tables, as terminal text or as Markdown."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from onnxscan.render.grid import Grid
from onnxscan.render.text import markdown_safe, safe, wrap

Block: TypeAlias = Grid | Sequence[str]


def page(blocks: Iterable[Block], form: str, width: int | None) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Grid):
            lines = block.markdown() if form == "markdown" else block.fitted(width)
            parts.append(lines if block.rows else [])
        elif form == "markdown":
            parts.append(["- " * (len(block) > 1) + markdown_safe(text) for text in block])
        else:
            parts.append([line for text in block for line in wrap(safe(text), width)])
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"
