"""Run the repaired file and the original on the same inputs, and hold their outputs against each other."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, product

import numpy as np
from onnx import TensorProto

from onnxscan.case import Case
from onnxscan.commands.fix.parting import where_they_part
from onnxscan.commands.fix.sides import Outputs, Side, Sides
from onnxscan.commands.fix.trials import ProofRun, batch_trials, cases_at_two_sizes, plain_trials, why_too_large
from onnxscan.edit.passes.batch.layout import Batch
from onnxscan.edit.passes.meaning import force_branches
from onnxscan.errors import NodeFailed, RunError, RunTimedOut
from onnxscan.findings import Finding
from onnxscan.graph.ir import DATA, Graph
from onnxscan.graph.model import Body
from onnxscan.graph.weights import Array
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.render.text import at_sizes
from onnxscan.runtime.distance import Distance, Reference, why_nothing_is_shown, worst_of

_IN_FLOAT32, _IN_NARROW_TYPES = 1e-4, 1e-2
_LEAST_SCALE = 1e-30
"""Denormal weights give outputs that are as good as zeros."""
_DEEPEST_FORCED = 3
_CLEARLY_DIFFERENT = 10
_ROUNDING = 1e-6
_GIVE_A_SAMPLE = "Give real inputs with --sample."
_BRANCH_NOT_FORCED = "A branch was compared only if the inputs led there, as it takes no others."


class NotProven(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def tolerance_for(graph: Graph) -> float:
    """Give the error that a proof allows, which is larger with narrow types or quantisers.

    Another order of the same sums gives other roundings, and a quantiser turns some of those into whole steps.
    """
    narrow = TensorProto.FLOAT16, TensorProto.BFLOAT16
    is_narrow = any(kind_of(op) is Kind.QUANTISER or any(x.dtype in narrow for x in op.outputs) for op in graph.ops)
    return _IN_NARROW_TYPES if is_narrow else _IN_FLOAT32


class Proof:
    def __init__(self, sides: Sides, references: Iterator[Side], repaired: Side, batch: Batch | None) -> None:
        self._sides, self._references, self._repaired, self._batch = sides, references, repaired, batch
        self.reference = next(references)
        self.tolerance = tolerance_for(self.reference.graph)
        self.distances: list[Distance] = []
        self.compared_at: list[Mapping[str, int]] = []
        self.notes: list[str] = []
        self._expected: list[dict[str, Reference]] = []

    def carry_out(self, cases: Sequence[Case], seed: int, changed: set[str]) -> None:
        """Compare the two models. `changed` has the nodes that were rewritten. Raises NotProven, and RunTimedOut."""
        tried = []
        for case, is_needed in cases_at_two_sizes(cases, self._batch):
            if reason := why_too_large(case, self._batch):
                if is_needed:
                    raise _not_compared(reason, "Give smaller sizes with --dim, or use a larger machine.")
                self.notes.append(f"Nothing was compared at a second size: {reason}.")
            else:
                tried += self._compare_at(case, is_needed, seed)
        if reason := why_nothing_is_shown(self._expected, self.reference.graph):
            raise _not_compared(reason)
        self._force_branches(tried[0], changed)

    def _compare_at(self, case: Case, is_needed: bool, seed: int) -> list[ProofRun]:
        """Compare the models at one size. Seeded floats have both signs, unless the original cannot take that."""
        for signed in (True, False):
            if self._batch:
                trials = list(batch_trials(case, is_needed, seed, signed, self._batch))
            else:
                trials = list(plain_trials(case, is_needed, seed, signed))
            expected = self._run_the_original(trials)
            if isinstance(expected[0], list) and not _holds_nan(expected[0]):
                break
        usable = [
            (x, runs)
            for x, runs in zip(trials, expected, strict=True)
            if isinstance(runs, list) and not _holds_nan(runs)
        ]
        if not usable or usable[0][0] is not trials[0]:
            reason = expected[0] if isinstance(expected[0], str) else "its outputs hold NaN"
            if is_needed:
                raise _not_compared(f"the original gives no result{_place(trials[0])}, as {reason}")
            self.notes.append(f"Nothing was compared{_place(trials[0])}, where the original gives no result: {reason}.")
            return []
        self._judge(self.reference, self._repaired, usable)
        return [trial for trial, _ in usable]

    def _run_the_original(self, trials: Sequence[ProofRun]) -> list[list[Outputs] | str]:
        """Give, for each trial, the outputs of its runs or why there are none. Trials of a batch share their runs."""
        distinct = {id(feeds): feeds for trial in trials for feeds in trial.original_feeds}
        try:
            results = dict(zip(distinct, self._sides.outputs(self.reference, list(distinct.values())), strict=True))
        except RunTimedOut:
            raise
        except RunError as error:
            if not isinstance(error, NodeFailed) and not self.distances and (other := next(self._references, None)):
                self.reference = other
                return self._run_the_original(trials)
            if len(trials) == 1 or self._batch:
                return [str(error)] * len(trials)
            return [self._run_the_original([trial])[0] for trial in trials]
        return [[results[id(feeds)] for feeds in trial.original_feeds] for trial in trials]

    def _judge(self, reference: Side, repaired: Side, usable: Sequence[tuple[ProofRun, list[Outputs]]]) -> None:
        try:
            results = self._sides.outputs(repaired, [trial.feeds for trial, _ in usable])
        except RunTimedOut:
            raise
        except RunError as error:
            message = f"The repaired model fails on inputs that the original takes: {error}."
            raise NotProven(Finding(code="outputs_differ", message=message)) from None
        axes = _batch_axes(results) if self._batch else {}
        for (trial, runs), found in zip(usable, results, strict=True):
            distances = {name: self._distance(name, trial, runs, found, axes.get(name)) for name in runs[0]}
            self._expected += [{name: _reference(name, np.load(path)) for name, path in run.items()} for run in runs]
            self.distances.append(worst_of(distances.values()))
            if trial.dims not in self.compared_at:
                self.compared_at.append(trial.dims)
            if self.distances[-1].error > self.tolerance:
                raise NotProven(self._difference(reference, repaired, trial, distances))
        if self._batch and not self._tells_samples_apart(*usable[0], axes):
            raise _not_compared("different samples give the same outputs, so a mix-up of them would not show")

    def _distance(self, name: str, trial: ProofRun, runs: list[Outputs], found: Outputs, axis: int | None) -> Distance:
        if name not in found:
            return Distance(np.inf, f"the output {name} is missing")
        values = np.load(found[name])
        expected = self._expected_parts(name, trial, runs, axis)
        parts = [values] * len(expected) if axis is None else np.array_split(values, len(expected), axis)
        return worst_of(_reference(name, right).distance_of(part) for right, part in zip(expected, parts, strict=True))

    def _expected_parts(self, name: str, trial: ProofRun, runs: list[Outputs], axis: int | None) -> list[Array]:
        """List the original's output for each sample. An output without a batch must be the same for all."""
        wholes = [np.load(run[name]) for run in runs]
        if axis is None or self._batch is None or axis >= wholes[0].ndim:
            return wholes
        return [np.array_split(wholes[run], self._batch.size, axis)[place] for run, place in trial.picks]

    def _tells_samples_apart(self, trial: ProofRun, runs: list[Outputs], axes: Mapping[str, int]) -> bool:
        """Whether a mix-up would have been far larger than the error that was found."""
        least = max(_CLEARLY_DIFFERENT * max(each.error for each in self.distances), _ROUNDING)
        return any(
            _reference(name, one).distance_of(other).error > least
            for name, axis in axes.items()
            for one, other in combinations(self._expected_parts(name, trial, runs, axis)[:3], 2)
        )

    def _difference(
        self, reference: Side, repaired: Side, trial: ProofRun, distances: Mapping[str, Distance]
    ) -> Finding:
        name, distance = max(distances.items(), key=lambda pair: pair[1].error)
        how = distance.reason or f"the output {name} is off by {distance.error:.2%}"
        op = where_they_part(self._sides, reference, repaired, trial, self.tolerance)
        message = f"The repaired model differs from the original{_place(trial)}: {how}."
        if op is None:
            return Finding(code="outputs_differ", message=message)
        return Finding(code="outputs_differ", message=f"{message} They part at {op}.", nodes=(op.node.name,))

    def _force_branches(self, trial: ProofRun, changed: set[str]) -> None:
        """Send both models into each branch, since the inputs may never lead into one that was rewritten."""
        graph = self.reference.graph
        depth = min(_depth_of_changes(graph.model.body, changed), _DEEPEST_FORCED)
        if depth <= 0 or not any(op.key == "If" and op.inputs[0].origin is DATA for op in graph.every_op):
            return
        for conditions in product((True, False), repeat=depth):
            reference, repaired = (
                self._sides.edited(side, partial(force_branches, graph=side.graph, conditions=conditions))
                for side in (self.reference, self._repaired)
            )
            try:
                runs = self._sides.outputs(reference, trial.original_feeds)
            except RunTimedOut:
                raise
            except RunError:
                runs = []
            if runs and not _holds_nan(runs):
                self._judge(reference, repaired, [(trial, runs)])
            elif _BRANCH_NOT_FORCED not in self.notes:
                self.notes.append(_BRANCH_NOT_FORCED)


def _depth_of_changes(body: Body, changed: set[str]) -> int:
    """Give the depth of the deepest graph with a changed node: 0 for the main graph, and negative for none."""
    inner = [_depth_of_changes(each, changed) for node in body.nodes for each in node.bodies.values()]
    own = 0 if any(node.name in changed for node in body.nodes) else -1
    return max([own, *(depth + 1 for depth in inner if depth >= 0)])


def _batch_axes(results: Sequence[Outputs]) -> dict[str, int]:
    """Find the batch's axis in each output that has one, from the repaired model's runs at two batch sizes."""
    shapes = {name: [np.load(run[name], mmap_mode="r").shape for run in results] for name in results[0]}
    pairs = {name: enumerate(zip(own[0], own[-1], strict=False)) for name, own in shapes.items()}
    return {name: axis for name, axes in pairs.items() for axis, (one, other) in axes if one != other}


def _reference(name: str, values: Array) -> Reference:
    return Reference(name, values, least_scale=_LEAST_SCALE)


def _holds_nan(runs: Sequence[Outputs]) -> bool:
    arrays = (np.load(path) for run in runs for path in run.values())
    return any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays)


def _place(trial: ProofRun) -> str:
    return f" at {at_sizes([trial.dims])}" if trial.dims else ""


def _not_compared(reason: str, fix: str = _GIVE_A_SAMPLE) -> NotProven:
    return NotProven(Finding(code="not_compared", message=f"Nothing was proven: {reason}.", fix=fix))
