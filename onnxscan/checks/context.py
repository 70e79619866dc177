"""What every check is given."""

from dataclasses import dataclass, replace
from functools import cached_property

from onnxscan.analyses.prepared import Evaluation
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.cpu import OnnxruntimeOnCpu
from onnxscan.backends.onnxruntime.provider import Onnxruntime
from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.case import Case
from onnxscan.checks.evidence import Evidence
from onnxscan.checks.trial.outcome import TrialOutcome
from onnxscan.findings.codes import Need
from onnxscan.graph.ir import Graph
from onnxscan.hardware.target import Target
from onnxscan.predict.options import PredictionOptions
from onnxscan.report.predict import Predicted
from onnxscan.runtime.device import Device
from onnxscan.runtime.provider import CPU

_ANY_CPU = Target(name="cpu", kind="cpu")


@dataclass(eq=False, repr=False)
class CheckContext:
    case: Case
    evaluation: Evaluation
    """The case's evaluation, or one with the shapes of a run."""
    release: Release
    prediction: PredictionOptions | None
    predicted: Predicted | None
    has_weights_on_the_hub: bool
    """Whether its weights are absent only because they were not fetched."""
    device: Device | None
    """The device for the trial. If it is None, the tables alone answer."""
    processes: int = 1
    """How many checks may run on this machine at once."""
    sizes_are_for_counting: bool = False
    """Whether the sizes in use only say what to count, as those of a budget do. They may then override fixed ones."""

    @property
    def graph(self) -> Graph:
        return self.evaluation.graph

    @cached_property
    def backend(self) -> Backend:
        """The back end that is to run the model."""
        chosen = self.prediction.backend() if self.prediction else OnnxruntimeOnCpu(_ANY_CPU)
        return chosen.in_release(self.release) if isinstance(chosen, Onnxruntime) else chosen

    @cached_property
    def onnxruntime(self) -> Onnxruntime:
        """The onnxruntime back end.

        For another engine it is the CPU provider, which tells at least whether the file is sound.
        """
        if isinstance(self.backend, Onnxruntime):
            return self.backend
        return OnnxruntimeOnCpu(_ANY_CPU, release=self.release)

    @cached_property
    def trial(self) -> TrialOutcome | None:
        """What a real load and run showed. The trial is on CUDA only if that is what the answers are for."""
        if self.device is None:
            return None
        from onnxscan.checks.trial.trial import try_out  # The tables alone should not wait for this.

        device = replace(self.device, name="cpu") if self.onnxruntime.provider is CPU else self.device
        return try_out(self.case, device, self.processes)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.graph, self.onnxruntime, self.trial)

    @cached_property
    def plan(self) -> Plan | None:
        """Where the nodes would run.

        It is None if that is not known, or if there would be no session to run them in.
        """
        loading = self.evidence.loading(self.release)
        refusals = loading.refusals if self.backend is self.onnxruntime else self.backend.refusals(self.graph)
        is_refused = any(not each.needs_a_library for each in refusals)
        is_known = loading.loads is not None and self.onnxruntime.provider in self.release.providers
        return self.backend.plan(self.graph) if self.backend.places_nodes and is_known and not is_refused else None


def needs_met_by(prediction: PredictionOptions | None, runs: bool) -> set[Need]:
    met = {
        Need.TRIAL: runs,
        Need.PLACEMENT: prediction and prediction.backend().places_nodes,
        Need.CAPACITY: prediction and prediction.target.memory_bytes,
    }
    return {need for need, is_met in met.items() if is_met}
