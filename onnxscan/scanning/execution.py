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
from onnxscan.runtime.measure import Measurement, measure
from onnxscan.runtime.observe import observe


class Execution:
    def __init__(
        self,
        model: Model,
        inputs: InputShapes | None,
        dims: Mapping[str, int] | None,
        sample: Sample | None,
        device: Device,
    ) -> None:
        self.given = {} if sample is None else match_inputs(model, read_arrays(sample))
        self.sizes, self.device = sizes_for(model, self.given, inputs, dims), device
        self.graph: Graph = infer(model, self.sizes, price)

    def settle_shapes(self) -> None:
        """Take the shapes of one real run. If it fails, the graph stays the static one, with a diagnostic."""
        static = self.graph
        try:
            with runner_on(self.device) as runner:
                observed = observe(static, feeds_for(static, self.given), runner)
        except RunError as error:
            static.diagnostics.append(Diagnostic(code="run_failed", message=f"The run failed: {error}."))
            return
        self.graph = infer(static.model, self.sizes, price, observed)
        if any(
            note.code in ("unknown_shape", "unknown_trip_count", "worst_case_branch") for note in static.diagnostics
        ):
            values = "the sample" if self.given else "seeded inputs"
            message = f"Some figures depend on the data. These are of one run on {runner.device_name}, with {values}."
            self.graph.diagnostics.append(Diagnostic(code="from_run", message=message))

    def measure(self) -> Measurement:
        try:
            feeds = feeds_for(self.graph, self.given)
        except RunError as error:
            return Measurement(
                diagnostics=[Diagnostic(code="measure_failed", message=f"Nothing was measured: {error}.")]
            )
        with runner_on(self.device) as runner:
            return measure(self.graph, feeds, runner)
