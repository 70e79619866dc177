"""What the tables say of a model, corrected by what the installed onnxruntime did with it."""

from onnxscan.backends.backend import Refusal
from onnxscan.backends.onnxruntime.loading import Loading
from onnxscan.backends.onnxruntime.provider import Onnxruntime
from onnxscan.backends.onnxruntime.releases.installed import release_named
from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.checks.trial.outcome import TrialOutcome
from onnxscan.graph.ir import Graph
from onnxscan.infer.inference import certain_ops


class Evidence:
    def __init__(self, graph: Graph, tables: Onnxruntime, trial: TrialOutcome | None) -> None:
        self._graph, self._tables, self._trial = graph, tables, trial
        self.installed = release_named(None) if trial else tables.release

    def loading(self, release: Release) -> Loading:
        """Tell whether a release loads the model.

        Where the tables were wrong about the installed release, they are not trusted on that point for another.
        """
        said = self._tables.loading(self._graph, release)
        trial = self._trial
        if trial is None or trial.loads is None:
            return said
        is_installed = release.name == self.installed.name
        if unforeseen := self.unforeseen_refusal:
            if is_installed:
                return Loading(False, (unforeseen, *said.refusals))
            return said if said.loads is False else Loading(None)
        if not trial.loads:
            return said
        if is_installed and trial.provider is self._tables.provider and not any(map(_is_for_a_card, said.refusals)):
            return Loading(True)
        disproved = {refusal.reason for refusal in self._foreseen.refusals}
        left = tuple(refusal for refusal in said.refusals if refusal.reason not in disproved)
        if left or not said.refusals:
            return Loading(said.loads, left)
        return Loading(True if is_installed else None)

    @property
    def unforeseen_refusal(self) -> Refusal | None:
        """The installed release's refusal, if the tables know of none."""
        return self._trial.refusal if self._trial and self._foreseen.loads is not False else None

    def failures(self) -> list[Refusal]:
        """List why runs fail. A run that worked overrules a limit of the runtime, and never a fault of the model."""
        said = self._tables.failures(self._graph)
        trial = self._trial
        if trial is None:
            return list(said)
        is_alike = trial.provider is self._tables.provider and self.installed.name == self._tables.release.name
        has_run = trial.ran_as_asked and is_alike
        proven = {op.node.name for op in certain_ops(self._graph) if has_run and op.repeat}
        kept = [each for each in said if each.is_damage or not proven.issuperset(each.nodes)]
        named = {node for each in kept for node in each.nodes}
        return [*kept, *(each for each in trial.failures if named.isdisjoint(each.nodes))]

    @property
    def _foreseen(self) -> Loading:
        """What the tables say of the release and the provider that were tried."""
        assert self._trial is not None
        return self._tables.loader(self._graph).in_release(self.installed, self._trial.provider)


def _is_for_a_card(refusal: Refusal) -> bool:
    """Whether a refusal holds only for some cards. The card that was tried need not be the target."""
    return refusal.needs_a_library and not refusal.nodes
