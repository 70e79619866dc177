"""Write the narrow model, if the file itself proves to be right."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case
from onnxscan.commands.precision.floats import FloatStudy
from onnxscan.commands.precision.integers import IntegerStudy
from onnxscan.commands.precision.reference_runs import LEAST_NARROW_SHARE, ReferenceRuns, as_figure
from onnxscan.edit.editor import Pass
from onnxscan.edit.passes.narrowing import narrow_nodes
from onnxscan.edit.passes.preparing import declare_outputs, expand_functions, freeze_weights
from onnxscan.edit.passes.widening import widen
from onnxscan.edit.publish import write_edited
from onnxscan.errors import RunError
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.report.precision import Precision
from onnxscan.runtime import tasks
from onnxscan.runtime.distance import Distance


class Writer:
    """Writes the file, and adds to `result` the predictions, and the path or the reason that there is none."""

    def __init__(
        self, result: Precision, reference: ReferenceRuns, destination: Path | None, target: PredictionOptions | None
    ) -> None:
        self.result, self._reference, self._destination, self._target = result, reference, destination, target

    def write_floats(self, study: FloatStudy) -> None:
        if study.to_write is None:
            return
        graph = self._reference.graph
        passes: list[Pass] = [
            expand_functions,
            partial(freeze_weights, graph=graph),
            partial(declare_outputs, graph=graph),
            widen,
            partial(narrow_nodes, narrow=study.to_write, ends=study.ends),
        ]
        self._write(graph.model, passes, self._distance_as_on_a_gpu)

    def write_integers(self, study: IntegerStudy) -> None:
        if study.to_write:
            self._write(
                open_model(study.to_write), [expand_functions], lambda draft, _: study.quantiser.distance_of(draft)
            )

    def _write(self, model: Model, passes: Sequence[Pass], measure: Callable[[Path, Case], Distance]) -> None:
        objection = write_edited(model, passes, self._destination, partial(self._objection_to, measure))
        if objection:
            self.result = replace(self.result, notes=(*self.result.notes, f"Nothing was written, since {objection}."))
        elif self._destination:
            self.result = replace(self.result, written=str(self._destination))

    def _objection_to(self, measure: Callable[[Path, Case], Distance], draft: Path) -> str | None:
        narrow = Case(PreparedModel(open_model(draft)), self._reference.case.request)
        if self._target:
            predictor = Predictor(self._target)
            before, after = (
                predictor.predict(x.graph, x.evaluation.costs).whole for x in (self._reference.case, narrow)
            )
            self.result = replace(self.result, predicted=before, narrow_predicted=after)
        if self._destination is None:
            return None
        if (share := self.result.narrow_macs_share or 0) < LEAST_NARROW_SHARE:
            return f"only {share:.1%} of the MACs that the samples ran would be {self.result.dtype}"
        if self.result.quantisation and self._falls_to_the_cpu():
            return f"the quantised model would leave nodes to the CPU on {self._target and self._target.target.name}"
        try:
            distance = measure(draft, narrow)
        except RunError as reason:
            return f"the converted model did not load: {reason}"
        self.result = replace(self.result, kept_error=as_figure(distance), kept_changed_best=distance.changed_best)
        return (
            "the converted model was over the tolerance when it was loaded again"
            if distance.error > self.result.tolerance
            else None
        )

    def _falls_to_the_cpu(self) -> bool:
        """Whether the narrow model leaves more nodes to the CPU than the float32 model does."""
        before, after = (
            x.placement.cpu_nodes if x and x.placement else 0
            for x in (self.result.predicted, self.result.narrow_predicted)
        )
        return after > before

    def _distance_as_on_a_gpu(self, draft: Path, narrow: Case) -> Distance:
        reference = self._reference
        distance = reference.distance_of(reference.runs.as_on_a_gpu(narrow.graph))
        if self.result.dtype == "float16":  # The CPU provider has too few kernels for bfloat16.
            reference.runner.run(tasks.START, tasks.ModelFile(model=str(draft)))
        return distance
