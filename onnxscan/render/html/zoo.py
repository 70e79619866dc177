"""An audit as a page."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from onnxscan.findings import gravity
from onnxscan.render import audit
from onnxscan.render.columns import number, tensor_list
from onnxscan.render.grid import Grid
from onnxscan.render.html.predictions import with_ranges
from onnxscan.render.html.tables import table_of
from onnxscan.render.html.templates import template
from onnxscan.render.text import counted, safe
from onnxscan.report.audit import Audit, AuditRow

_LOADS = "Loads from onnxruntime"
_FIRST = "Status", "Findings", "Error", "Latency", "Measured", "Predicted time", "Predicted memory"
_ONLY_IN_THE_DETAILS = "Exporter", "Opset", "Sparse FLOPs"
_GIVING_WAY = "FLOPs", "Activations"


def zoo_page(result: Audit) -> str:
    rows = result.models
    grid = with_ranges(audit.grid_of_models(rows), [row.predicted for row in rows], first_figure=0)
    lines = [[*line, _oldest(row), _codes(row)] for line, row in zip(grid.rows, rows, strict=True)]
    whole = Grid([*grid.headings, _LOADS, "Findings"], lines, grid.text_columns)
    has_further_columns = any(row.analyses for row in rows)
    table = table_of(whole.without(*_ONLY_IN_THE_DETAILS, *(_GIVING_WAY if has_further_columns else ())), _FIRST)
    table["explained"] = "one for each model. A row opens all its figures"
    table["words"].append(table["headings"].index("Findings"))
    table["versions"] = [table["headings"].index(_LOADS)]
    totals = [list(zip(whole.headings[2:-1], map(safe, line[2:-1]), strict=True)) for line in lines]
    predicted = [row.predicted for row in rows if row.predicted]
    caveats = [note for note in predicted[0].notes if all(note in x.notes for x in predicted)] if predicted else []
    data = {
        "tables": {"Models": table},
        "models": [_model(row) | {"totals": own} for row, own in zip(rows, totals, strict=True)],
        "findings": _grouped_findings(rows),
    }
    return template("zoo.html").render(
        title=f"Audit of {counted(len(rows), 'model')}",
        facts=list(map(safe, [*audit.assumptions(rows), *caveats])),
        headline=[(status.capitalize(), f"{count:,}") for status, count in audit.tally(rows).items()],
        passed=result.passed,
        verdict=audit.verdict(result),
        causes=[(each.code, safe(model), safe(each.text)) for model, each in audit.findings_of(result, failing=True)],
        own_findings=[(each.code, safe(each.text)) for each in result.findings if each not in result.failures],
        data=data,
    )


def _oldest(row: AuditRow) -> str:
    if not row.unknown_runtimes:
        return row.oldest_runtime or ("none" if any(each.code == "does_not_load" for each in row.findings) else "?")
    numbered = enumerate(row.unknown_runtimes)
    runs = [list(run) for _, run in groupby(numbered, key=lambda pair: int(pair[1].rpartition(".")[2]) - pair[0])]
    spans = [run[0][1] if len(run) == 1 else f"{run[0][1]} to {run[-1][1]}" for run in runs]
    return f"{row.oldest_runtime or '?'} (unknown for {' and '.join(spans)})"


def _codes(row: AuditRow) -> str:
    return ", ".join(dict.fromkeys(finding.code for finding in row.findings))


def _model(row: AuditRow) -> dict[str, Any]:
    modules = [
        [safe(x.name), f"{x.params:,}", *(number(count, x.complete, short=True) for count in (x.macs, x.flops))]
        for x in row.top_modules
    ]
    return {
        "name": safe(row.path),
        "outcome": audit.outcome(row),
        "colour": row.status if row.passed else "failed",
        "badness": audit.badness(row),
        "complete": row.complete,
        "params": row.totals and row.totals.params,
        "macs": row.totals and row.totals.macs,
        "inputs": safe(f"Inputs: {tensor_list(row.inputs)}") if row.totals else "",
        "modules": modules,
    }


def _grouped_findings(rows: Sequence[AuditRow]) -> list[dict[str, Any]]:
    """Each with the places of the models that have it, the worst first."""
    groups: dict[tuple[int, str, str, bool], dict[int, None]] = {}
    for place, row in enumerate(rows):
        for finding in row.findings:
            key = gravity(finding), finding.code, finding.text, finding.code in row.failed_on
            groups.setdefault(key, {})[place] = None
    ordered = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1])))
    return [
        {"code": code, "message": safe(text), "fails": fails, "models": list(places)}
        for (_, code, text, fails), places in ordered
    ]
