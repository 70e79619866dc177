"""The list of operators and their formulas."""

import textwrap
from dataclasses import astuple

from onnxscan.render.formats import Formats, paragraphs
from onnxscan.render.grid import Grid, to_csv
from onnxscan.report.operators import OperatorList


def _by_domain(listed: OperatorList) -> dict[str, list[list[str]]]:
    rows: dict[str, list[list[str]]] = {}
    for each in listed.operators:
        rows.setdefault(each.domain or "ai.onnx", []).append([each.op_type, each.formula])
    return rows


def _table(listed: OperatorList, width: int | None) -> str:
    tables = []
    for domain, rows in _by_domain(listed).items():
        room = max(20, width - 2 - max(len(name) for name, _ in rows)) if width else 1000
        wrapped = [
            ["" if index else name, line] for name, text in rows for index, line in enumerate(textwrap.wrap(text, room))
        ]
        tables.append(Grid([domain, "Counted as"], wrapped, 2).lines())
    return paragraphs(tables)


def _markdown(listed: OperatorList, width: int | None) -> str:
    grids = {domain: Grid(["Operator", "Counted as"], rows, 2) for domain, rows in _by_domain(listed).items()}
    return paragraphs([f"## {domain}", "", *grid.markdown()] for domain, grid in grids.items())


def _csv(listed: OperatorList) -> str:
    return to_csv(["domain", "op_type", "formula"], map(astuple, listed.operators))


OPERATOR_LIST_FORMATS = Formats(csv=_csv, own={"table": _table, "markdown": _markdown})
