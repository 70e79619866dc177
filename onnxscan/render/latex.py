"""A table for a paper, in the style of the package booktabs."""

import re
from collections.abc import Iterable, Sequence

from onnxscan.render.grid import Grid
from onnxscan.render.text import safe

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[*"},  # The end of the row before would take these.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "×": r"$\times$",
        "…": r"\ldots{}",
    }
)


def to_latex(grid: Grid, remarks: Iterable[str] = (), last_row: Sequence[str] = ()) -> str:
    """The `remarks` become comments above it, and the `last_row` stands under a rule."""
    alignment = "l" * grid.text_columns + "r" * (len(grid.headings) - grid.text_columns)
    lines = [
        *(f"% {safe(remark)}".replace("^^", "^ ^") for remark in remarks),  # TeX reads ^^M as the end of a line.
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _row(grid.headings),
        r"\midrule",
        *map(_row, grid.rows),
        *([r"\midrule", _row(last_row)] if last_row else []),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(text: str) -> str:
    """Two spaces at its start are one level of a tree."""
    name = text.lstrip(" ")
    return r"\quad " * ((len(text) - len(name)) // 2) + re.sub("-(?=-)", "-{}", safe(name).translate(_ESCAPES))
