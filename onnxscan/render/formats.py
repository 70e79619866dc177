"""How a result is written: its paragraphs and tables as terminal text or Markdown, its CSV and its JSON."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from onnxscan.render.grid import Grid
from onnxscan.render.text import markdown_safe, safe, wrap
from onnxscan.report.serial import Result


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
    return paragraphs(parts)


def paragraphs(parts: Iterable[Sequence[str]]) -> str:
    """The lines of each, with an empty line between them."""
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


Shown = TypeVar("Shown", bound=Result)


def _nothing(result: object) -> tuple[()]:
    return ()


class Formats(NamedTuple, Generic[Shown]):
    csv: Callable[[Shown], str]
    blocks: Callable[[Shown], Iterable[Block]] = _nothing
    """The paragraphs and tables of the terminal and of Markdown."""
    own: Mapping[str, Callable[[Shown, int | None], str]] = {}
    """The formats that it writes in a way of its own. Each is given the width of the terminal."""
    caveats: Callable[[Shown], Iterable[str]] = _nothing
    """What the figures rest on. CSV has no place for that, so it goes to stderr."""

    def render(self, result: Shown, form: str, width: int | None) -> str:
        if form in self.own:
            return self.own[form](result, width)
        if form == "json":
            return to_json(result.to_dict())
        return self.csv(result) if form == "csv" else page(self.blocks(result), form, width)


def to_json(document: dict[str, Any]) -> str:
    """One line for each key, and for each item of a list of objects: readable, diffable and quick to write."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n    " + ",\n    ".join(map(encode, value)) + "\n  ]"
        return encode(value)

    return "{\n" + ",\n".join(f"  {encode(key)}: {entry(value)}" for key, value in document.items()) + "\n}\n"
