"""Run a model at two sizes, and tell its faults from those of the sizes and values that we chose."""

from collections.abc import Mapping
from typing import NamedTuple

from onnxscan.backends.backend import Refusal
from onnxscan.backends.onnxruntime.damage import EXPORT_AGAIN, OTHER_SIZES
from onnxscan.case import Case
from onnxscan.checks.lengths import needs_for_a_length
from onnxscan.checks.trial.budget import Budget
from onnxscan.checks.trial.errors import op_of
from onnxscan.checks.trial.outcome import TrialOutcome
from onnxscan.checks.trial.session import Blame, Session
from onnxscan.checks.trial.values import fillings, is_steered, may_fail_by_values
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Array
from onnxscan.render.text import at_sizes
from onnxscan.sizing.others import doubled, quartered, second_sizes, shrunk, with_empty_caches
from onnxscan.sizing.space import Dims, Space

_GIVE_A_SAMPLE = "Give real inputs with --sample."


class _Failure(NamedTuple):
    """A run that failed with all the values that were tried."""

    blame: Blame
    dims: Dims
    may_be_ours: bool
    """Whether values that we made up can be the cause."""


class Runs:
    """The runs of one trial. They raise RunError if an input cannot be fed, and NoAnswer if the child is stopped."""

    def __init__(self, case: Case, trial: TrialOutcome, budget: Budget, session: Session, setting: str) -> None:
        """Prepare the runs. `setting` names the flags that were chosen for the case, as in " with cached=true"."""
        self._case, self._trial, self._budget, self._session, self._setting = case, trial, budget, session, setting
        self._space = Space(case.prepared.inference, case.sizes)
        self._graphs = {frozenset(self._space.dims.items()): case.graph}

    def at_two_sizes(self) -> None:
        failures = []
        for first in self._first_sizes():
            is_as_asked = first == self._space.dims
            failure = self._failure_at(first, self._case.given if is_as_asked else None)
            if failure is None:
                self._trial.ran_as_asked |= is_as_asked
                self._run_again(first)
                return
            failures.append(failure)
        if failures:
            self._report_the_first(next((each for each in failures if each.dims == self._space.dims), failures[0]))

    def _first_sizes(self) -> list[Dims]:
        """List the sizes for a first run, the cheapest first.

        Only sizes that we assumed are changed, unless the user's cannot be afforded.
        """
        space, graph = self._space, self._case.graph
        ours = () if self._case.sample else self._case.sizes.assumed
        small = space.dims if self._budget.is_quick(graph) else shrunk(space, ours, self._budget.is_quick)
        if small == space.dims and not all(tensor.type.known for op in graph.ops for tensor in op.outputs):
            small = quartered(space, ours)
        if not self._can_afford(small):
            smaller = shrunk(space, space.dims, self._budget.is_quick)
            return [] if self._budget.against_a_run(self._graph_at(smaller)) else [smaller]
        wanted: list[Dims] = [small]
        if small != space.dims and not self._budget.against_a_run(graph):
            wanted.append(space.dims)
        if (prompt := with_empty_caches(space, small, ours)) != small:
            wanted.append(prompt)
        return wanted

    def _run_again(self, first: Dims) -> None:
        """Run the model at a second set of sizes.

        A step or a minimum is no fault. Made-up values are cleared if such values work at the first sizes.
        """
        second = second_sizes(self._space, first)
        failure = self._failure_at(second) if second != first and self._can_afford(second) else None
        if failure is None:
            return
        refusal = failure.blame.refusal
        place = self._place(second)
        if not failure.blame.is_certain and self._runs_at_twice(first, second):
            message = f"It does not take every size:{place}, {refusal.reason}."
            self._trial.note_untried(message, "Use multiples of the sizes that ran.")
        elif failure.may_be_ours and self._case.sample and self._failure_at(first):
            message = f"It was not run{place}, since it takes none of the made-up values."
            self._trial.note_untried(message, "Check it again with a --sample of another size.")
        else:
            self._blame_the_model(refusal, second)

    def _runs_at_twice(self, first: Dims, second: Dims) -> bool:
        twice = doubled(first, second)
        as_a_prompt = with_empty_caches(self._space, twice, twice)
        candidates = [twice] if as_a_prompt == twice else [twice, as_a_prompt]
        for dims in candidates:
            if (
                dims != second
                and self._space.trial(dims).fits
                and self._can_afford(dims)
                and not self._failure_at(dims)
            ):
                return True
        return False

    def _can_afford(self, dims: Dims) -> bool:
        if reason := self._budget.against_a_run(self._graph_at(dims)):
            self._trial.note_untried(f"It was not run{self._place(dims)}: {reason}.")
        return reason is None

    def _failure_at(self, dims: Dims, given: Mapping[str, Array] | None = None) -> _Failure | None:
        """Run the model at these sizes, and give its failure, or None if it runs with some values."""
        graph = self._graph_at(dims)
        if given is None:
            given = self._case.sizes.values
        blame: Blame | None = None
        for feeds in fillings(graph, given):
            error = self._session.error_of(feeds)
            if error is None:
                if dims not in self._trial.ran:
                    self._trial.ran.append(dict(dims))
                if blame:
                    self._report_some_data(blame, graph)
                return None
            blame = blame or self._session.blame(error, feeds, graph)
            if blame.is_certain:  # Other values could only avoid the branch that the node is in.
                break
        assert blame is not None
        is_made_up = any(tensor.name not in given for tensor in graph.inputs) or not self._trial.has_weights
        may_be_ours = is_made_up and not blame.is_certain and may_fail_by_values(op_of(blame.node, graph), graph)
        return _Failure(blame, dims, may_be_ours)

    def _report_some_data(self, blame: Blame, graph: Graph) -> None:
        """Report a node that fails on some values only. An index that we made up says nothing of real ones."""
        op = op_of(blame.node, graph)
        refusal = blame.refusal
        if op and not is_steered(op) and op not in needs_for_a_length(graph):
            message = f"It runs with some values. With others, {refusal.reason}."
            self._trial.findings.append(
                Finding(code="fails_on_some_data", message=message, nodes=refusal.nodes, fix=refusal.fix)
            )

    def _report_the_first(self, failure: _Failure) -> None:
        refusal = failure.blame.refusal
        graph = self._graph_at(failure.dims)
        seen = f"with all made-up values that were tried{self._place(failure.dims)}, {refusal.reason}"
        if not failure.may_be_ours:
            may_be_our_sizes = self._case.sizes.assumed and refusal.fix == EXPORT_AGAIN
            self._blame_the_model(refusal._replace(fix=OTHER_SIZES) if may_be_our_sizes else refusal, failure.dims)
        elif op_of(failure.blame.node, graph) in needs_for_a_length(graph):
            self._trial.note_untried(f"No run came to its end: {seen}.", _GIVE_A_SAMPLE)
        else:
            message = f"It cannot be told whether it runs, since the values may be at fault: {seen}."
            self._trial.findings.append(
                Finding(code="not_checked", message=message, nodes=refusal.nodes, fix=_GIVE_A_SAMPLE)
            )

    def _blame_the_model(self, refusal: Refusal, dims: Dims) -> None:
        place = self._place(dims).strip()
        self._trial.failures.append(refusal._replace(reason=f"{place}, {refusal.reason}") if place else refusal)

    def _graph_at(self, dims: Dims) -> Graph:
        key = frozenset(dims.items())
        if key not in self._graphs:
            self._graphs[key] = self._case.prepared.graph_at(self._space.sizes_at(dims))
        return self._graphs[key]

    def _place(self, dims: Dims) -> str:
        """Describe a run, as in " at batch 2 with cached=true". The text is empty without open sizes or flags."""
        return (f" at {at_sizes([dims])}" if dims else "") + self._setting
