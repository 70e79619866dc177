"""The part of a scan that executes the model."""

from collections.abc import Mapping

from onnxscan.cost.count import price
from onnxscan.errors import RunError
from onnxscan.graph.infer import infer
from onnxscan.graph.inputs import InputShapes
from onnxscan.graph.ir import Graph
from onnxscan.graph.structure import Model
from onnxscan.report import Diagnostic
from onnxscan.runtime.child import runner_on
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import Sample, feeds_for, match_inputs, read_arrays, sizes_for
from onnxscan.runtime.observe import observe


def executed(
    model: Model, inputs: InputShapes | None, dims: Mapping[str, int] | None, sample: Sample | None, device: Device
) -> Graph:
    """The graph with the shapes of one real run or, if that fails, the static graph with a diagnostic."""
    given = {} if sample is None else match_inputs(model, read_arrays(sample))
    sizes = sizes_for(model, given, inputs, dims)
    graph = infer(model, sizes, price)
    try:
        with runner_on(device) as runner:
            observed = observe(graph, feeds_for(graph, given), runner)
    except RunError as error:
        graph.diagnostics.append(Diagnostic(code="run_failed", message=f"The run failed: {error}."))
        return graph
    settled = infer(model, sizes, price, observed)
    if any(note.code in ("unknown_shape", "unknown_trip_count", "worst_case_branch") for note in graph.diagnostics):
        values = "seeded inputs" if sample is None else "the sample"
        message = f"Some figures depend on the data. These are of one run on {runner.device_name}, with {values}."
        settled.diagnostics.append(Diagnostic(code="from_run", message=message))
    return settled
