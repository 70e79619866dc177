"""The figures of each node, for viewers that draw the graph. Both find a node by its name in the file."""

from typing import Any

from onnxscan.report import Report
from onnxscan.report.catalogue import ROW_FIGURES, TOTALS
from onnxscan.report.costs import is_idle
from onnxscan.report.figure import Figure, Unit


def for_netron(report: Report) -> dict[str, Any]:
    figures = [x for x in ROW_FIGURES.values() if x.analysis in (None, *report.analyses) and not _is_left_out(x)]
    metrics = []
    for name, figure in TOTALS.items():
        if (total := getattr(report.totals, name)) is not None:
            value = total if report.complete or not figure.can_be_bound else f"at least {total:,}"
            metrics.append({"kind": "model", "target": "", "name": figure.label, "value": value})
    for node in [node for node in report.nodes if not is_idle(node)]:
        for figure in figures:
            value = getattr(node, figure.name)
            if value is not None or (figure.can_be_bound and not node.complete):
                value = "unknown" if value is None else value
                metrics.append({"kind": "node", "target": node.name, "name": figure.label, "value": value})
    return {"signature": "netron:attachment", "metrics": metrics}


def _is_left_out(figure: Figure) -> bool:
    return figure.unit is Unit.STRUCTURE or figure.name.endswith("complete")


def for_model_explorer(report: Report, figure: Figure) -> dict[str, Any]:
    """It shows one figure from a file. A node whose figure is unknown gets no value and no colour."""
    values = {node.name: getattr(node, figure.name) for node in report.nodes}
    results = {name: {"value": value} for name, value in values.items() if value is not None}
    gradient = [{"stop": 0, "bgColor": "white"}, {"stop": 1, "bgColor": "red"}]
    return {report._graph_name or "<main>": {"results": results, "gradient": gradient}}
