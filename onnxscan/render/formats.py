"""How a kind of result is written in each format."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from onnxscan.render.page import Block, page
from onnxscan.report.serial import Result

Shown = TypeVar("Shown", bound=Result)


def _nothing(result: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Formats(Generic[Shown]):
    csv: Callable[[Shown], str]
    blocks: Callable[[Shown], Iterable[Block]] = _nothing
    """The paragraphs and tables of the terminal and of Markdown."""
    own: Mapping[str, Callable[[Shown, int | None], str]] = field(default_factory=dict)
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
