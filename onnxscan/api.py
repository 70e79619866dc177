"""Load a model, infer its shapes, run the analyses, and return a Report."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from onnxscan.assemble import Findings, assemble
from onnxscan.cost.count import count, price
from onnxscan.graph.infer import infer
from onnxscan.graph.inputs import InputShapes, resolve
from onnxscan.graph.ir import Graph
from onnxscan.graph.parameters import holdings
from onnxscan.graph.structure import Source, open_model
from onnxscan.render.rows import View
from onnxscan.render.table import render_table, terminal_width
from onnxscan.report import Report
from onnxscan.runtime.device import Device

if TYPE_CHECKING:
    from onnxscan.runtime.feeds import Sample


def scan(
    model: Source,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    receptive_field: bool = False,
    run: bool = False,
    sample: "Sample | None" = None,
    device: str = "auto",
    timeout: float | None = None,
) -> Report:
    """Count what a model costs.

    `model` is a path or a ModelProto, which is never changed. `inputs` gives input shapes by name, and `dims` the
    values of symbolic dimensions. `run` executes the model once on seeded inputs, and `sample` on given ones, to
    settle shapes that depend on data. Bad input raises a subclass of OnnxScanError. A run that fails leaves the
    static report, with a diagnostic.
    """
    target = Device(device, timeout=timeout)
    opened = open_model(model)
    if run or sample is not None:
        from onnxscan.execution import executed  # Keeps the runtime layer out of a static scan's start-up.

        graph = executed(opened, inputs, dims, sample, target)
    else:
        graph = infer(opened, resolve(opened, inputs, dims), price)
    findings = Findings()
    if receptive_field:
        _add_receptive_fields(graph, findings)
    return assemble(graph, count(graph), holdings(graph), findings)


def _add_receptive_fields(graph: Graph, findings: Findings) -> None:
    from onnxscan.receptive.fields import receptive_fields

    fields = receptive_fields(graph)
    findings.analyses.append("receptive_field")
    findings.diagnostics += fields.diagnostics
    findings.of_report |= {"receptive_field": next(iter(fields.of_model), None), "receptive_fields": fields.of_model}
    for op, field in fields.of_ops.items():
        findings.of_nodes[op.node] |= {"receptive_field": field, "remaining_field": fields.remaining.get(op)}


def summary(
    model: Source,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    max_depth: int | None = None,
    by: str = "module",
    **options: Any,
) -> Report:
    """Scan a model, print its table, and return the report. Further options are those of `scan`."""
    view = View(by, max_depth)
    report = scan(model, inputs, dims, **options)
    text = render_table(report, view, terminal_width())
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="")
    return report
