"""Load a model, infer its shapes, run the analyses, and return a Report."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from onnxscan.assemble import assemble
from onnxscan.cost.count import check_convention, count, price
from onnxscan.findings import Findings
from onnxscan.graph.infer import infer
from onnxscan.graph.inputs import InputShapes, resolve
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
    sparsity: bool = False,
    measure: bool = False,
    convention: str = "standard",
    run: bool = False,
    sample: "Sample | None" = None,
    device: str = "auto",
    provider_options: Mapping[str, object] | None = None,
    timeout: float | None = None,
) -> Report:
    """Count what a model costs.

    `model` is a path or a ModelProto, which is never changed. `inputs` gives input shapes by name, and `dims` the
    values of symbolic dimensions. `run` executes the model once on seeded inputs, and `sample` on given ones, to
    settle shapes that depend on data. Bad input raises a subclass of OnnxScanError. A run or measurement that fails
    leaves the static report, with a diagnostic.
    """
    check_convention(convention)
    target = Device(device, provider_options or {}, timeout)
    opened, measurement = open_model(model), None
    if run or measure or sample is not None:
        from onnxscan.execution import Execution  # Keeps the runtime layer out of a static scan's start-up.

        execution = Execution(opened, inputs, dims, sample, target)
        if run or sample is not None:
            execution.settle_shapes()
        graph, measurement = execution.graph, execution.measure() if measure else None
    else:
        graph = infer(opened, resolve(opened, inputs, dims), price)
    findings, held = Findings(graph, count(graph, convention)), holdings(graph)
    if receptive_field:
        findings.add_receptive_fields()
    if sparsity:
        from onnxscan.sparsity.survey import survey

        findings.add_sparsity(survey(graph, held))
    if measurement:
        findings.add_measurement(measurement)
    return assemble(findings, held)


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
