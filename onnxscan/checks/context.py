"""What every check is given."""

from dataclasses import dataclass
from functools import cached_property

from onnxscan.analyses.prepared import Evaluation
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.cpu import OnnxruntimeOnCpu
from onnxscan.backends.onnxruntime.provider import Onnxruntime
from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.case import Case
from onnxscan.findings.codes import Need
from onnxscan.graph.ir import Graph
from onnxscan.hardware.target import Target
from onnxscan.predict.options import PredictionOptions
from onnxscan.report.predict import Predicted

_ANY_CPU = Target(name="cpu", kind="cpu")


@dataclass(eq=False, repr=False)
class CheckContext:
    case: Case
    evaluation: Evaluation
    """That of the case, or one with the shapes of a run."""
    release: Release
    prediction: PredictionOptions | None
    predicted: Predicted | None
    has_weights_on_the_hub: bool
    """Whether its weights are absent only because they were not fetched."""

    @property
    def graph(self) -> Graph:
        return self.evaluation.graph

    @cached_property
    def backend(self) -> Backend:
        """The one that is to run the model."""
        chosen = self.prediction.backend() if self.prediction else OnnxruntimeOnCpu(_ANY_CPU)
        return chosen.in_release(self.release) if isinstance(chosen, Onnxruntime) else chosen

    @cached_property
    def onnxruntime(self) -> Onnxruntime:
        """For another engine it is the CPU provider, which tells at least whether the file is sound."""
        if isinstance(self.backend, Onnxruntime):
            return self.backend
        return OnnxruntimeOnCpu(_ANY_CPU, release=self.release)

    @cached_property
    def plan(self) -> Plan | None:
        """None if it is not known where the nodes would run, or if there would be no session to run them in."""
        is_refused = any(not each.needs_a_library for each in self.backend.refusals(self.graph))
        if not self.backend.places_nodes or is_refused or self.onnxruntime.loading(self.graph).loads is None:
            return None
        return self.backend.plan(self.graph)


def needs_met_by(prediction: PredictionOptions | None) -> set[Need]:
    if prediction is None:
        return set()
    met = {Need.PLACEMENT: prediction.backend().places_nodes, Need.CAPACITY: prediction.target.memory_bytes}
    return {need for need, is_met in met.items() if is_met}
