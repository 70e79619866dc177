"""From an opened model to its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from onnxscan.cost.count import check_convention, count, price
from onnxscan.graph.infer import infer
from onnxscan.graph.inputs import InputShapes, resolve
from onnxscan.graph.ir import Graph
from onnxscan.graph.parameters import Holding, holdings
from onnxscan.graph.structure import Model
from onnxscan.report import Report
from onnxscan.runtime.device import Device
from onnxscan.scanning.assemble import assemble
from onnxscan.scanning.findings import Findings

if TYPE_CHECKING:
    from onnxscan.runtime.feeds import Sample


@dataclass(frozen=True)
class Options:
    receptive_field: bool = False
    sparsity: bool = False
    measure: bool = False
    convention: str = "standard"
    run: bool = False
    sample: "Sample | None" = None
    device: Device = field(default_factory=Device)

    def __post_init__(self) -> None:
        check_convention(self.convention)


class Analysed(NamedTuple):
    report: Report
    graph: Graph
    holdings: list[Holding]


def analyse(model: Model, inputs: InputShapes | None, dims: Mapping[str, int] | None, options: Options) -> Analysed:
    runs, measurement = options.run or options.sample is not None, None
    if runs or options.measure:
        from onnxscan.scanning.execution import Execution  # Keeps the runtime layer out of a static scan's start-up.

        execution = Execution(model, inputs, dims, options.sample, options.device)
        if runs:
            execution.settle_shapes()
        graph, measurement = execution.graph, execution.measure() if options.measure else None
    else:
        graph = infer(model, resolve(model, inputs, dims), price)
    findings, held = Findings(graph, count(graph, options.convention)), holdings(graph)
    if options.receptive_field:
        findings.add_receptive_fields()
    if options.sparsity:
        from onnxscan.sparsity.survey import survey

        findings.add_sparsity(survey(graph, held))
    if measurement:
        findings.add_measurement(measurement)
    return Analysed(assemble(findings, held), graph, held)
