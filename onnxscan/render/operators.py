"""The list of operators and their formulas."""

import textwrap

from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.report.serial import SCHEMA_VERSION


def render_operators(formulas: dict[str, str], form: str, width: int | None) -> str:
    entries = sorted((*key.rpartition(".")[::2], formula) for key, formula in formulas.items())
    keys = ("domain", "op_type", "formula")
    if form == "json":
        operators = [dict(zip(keys, entry, strict=True)) for entry in entries]
        return to_json({"schema_version": SCHEMA_VERSION, "operators": operators})
    if form == "csv":
        return to_csv(keys, entries)
    blocks = []
    for domain in dict.fromkeys(entry[0] for entry in entries):
        rows = [[name, formula] for home, name, formula in entries if home == domain]
        if form == "markdown":
            blocks.append([f"## {domain or 'ai.onnx'}", "", *Grid(["Operator", "Counted as"], rows, 2).markdown()])
            continue
        room = max(20, width - 2 - max(len(name) for name, _ in rows)) if width else 1000
        wrapped = [
            ["" if index else name, line] for name, text in rows for index, line in enumerate(textwrap.wrap(text, room))
        ]
        blocks.append(Grid([domain or "ai.onnx", "Counted as"], wrapped, 2).lines())
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"
