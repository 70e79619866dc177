"""An audit as a page."""

from collections.abc import Sequence
from typing import Any

from onnxscan.findings import gravity
from onnxscan.render import audit
from onnxscan.render.columns import number, tensor_list
from onnxscan.render.html.predictions import with_ranges
from onnxscan.render.html.templates import template
from onnxscan.render.text import counted, safe
from onnxscan.report.audit import Audit, AuditRow


def zoo_page(result: Audit) -> str:
    rows = result.models
    grid = with_ranges(audit.grid_of_models(rows), [row.predicted for row in rows], first_figure=0)
    cells = [[*map(safe, line), _oldest(row), _codes(row)] for line, row in zip(grid.rows, rows, strict=True)]
    headings = [*grid.headings, "Loads from onnxruntime", "Findings"]
    table = {"headings": headings, "words": grid.text_columns, "rows": cells, "versions": [len(grid.headings)]}
    table |= {"lastIsText": True, "explained": "one for each model"}
    data = {
        "tables": {"Models": table},
        "models": list(map(_model, rows)),
        "findings": _grouped_findings(rows),
    }
    return template("zoo.html").render(
        title=f"Audit of {counted(len(rows), 'model')}",
        facts=list(map(safe, audit.assumptions(rows))),
        headline=[(status.capitalize(), f"{count:,}") for status, count in audit.tally(rows).items()],
        passed=result.passed,
        verdict=audit.verdict(result),
        causes=[(each.code, safe(model), safe(each.text)) for model, each in audit.findings_of(result, failing=True)],
        own_findings=[(each.code, safe(each.text)) for each in result.findings if each not in result.failures],
        data=data,
    )


def _oldest(row: AuditRow) -> str:
    return row.oldest_runtime or ("none" if any(each.code == "does_not_load" for each in row.findings) else "?")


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
