"""Variants of one model, held against its float32 results."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from onnxscan.commands.samples import Inputs
from onnxscan.edit.editor import Editor
from onnxscan.edit.passes.statistics import Measure, Operand, add_statistics
from onnxscan.errors import NodeFailed, RunError
from onnxscan.graph.ir import BIND, Graph, Operation
from onnxscan.graph.model import Node
from onnxscan.infer.given import GUESSES
from onnxscan.report.precision import Cause
from onnxscan.runtime.distance import Distance, Reference, distance_from, references_in, why_nothing_is_shown, worst_of
from onnxscan.runtime.edited import EditedRuns
from onnxscan.runtime.observe import observe
from onnxscan.runtime.runner import Runner
from onnxscan.support.progress import Progress

LEAST_NARROW_SHARE = 0.1
"""Of the MACs. A file with fewer narrow ones is not worth having."""


class ReferenceRuns:
    """The model's float32 results on each sample, against which its narrow variants are measured."""

    def __init__(self, inputs: Sequence[Inputs], runner: Runner, seed: int, progress: Progress) -> None:
        """Run the model in float32, and keep those variants of the inputs that work. Raises RunError."""
        self.case, self.graph = inputs[0].case, inputs[0].case.graph
        self.runner, self.seed, self.progress = runner, seed, progress
        self.runs = EditedRuns(runner, seed)
        self._deadline = time.monotonic() + (runner.device.timeout or math.inf)
        self.inputs: list[Inputs] = []
        self.samples: list[dict[str, str]] = []
        self._references: list[dict[str, Reference]] = []
        for each in inputs:
            try:
                self._add(each)
            except _NotUsable as reason:
                if each.change is None:
                    raise RunError(str(reason)) from None
        progress.advance()

    def _add(self, inputs: Inputs) -> None:
        sample = self.runs.saved(inputs.feeds)
        try:
            references = references_in(self.runs.run(self.editor(), [sample], "expected")[0])
        except NodeFailed as failure:
            raise _NotUsable(failure) from None
        for name, reference in references.items():
            if reference.values.dtype.kind == "f" and (count := np.count_nonzero(np.isnan(reference.values))):
                share = f"{count:,} of the {reference.values.size:,} values of the output {name}"
                raise _NotUsable(f"in float32 {share} are NaN already, so it cannot be judged. Try another --sample")
        self.inputs.append(inputs)
        self.samples.append(sample)
        self._references.append(references)

    @cached_property
    def ops(self) -> dict[Node, Operation]:
        """One op for each node, in order."""
        return {op.node: op for op in self.graph.every_op if op.key != BIND}

    @property
    def why_nothing_is_shown(self) -> str | None:
        return why_nothing_is_shown(self._references, self.graph)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def editor(self) -> Editor:
        return self.runs.widened(self.graph)

    def figures_of(self, places: Iterable[Operand], measure: Measure) -> dict[Operand, list[float]]:
        """Measure these operands in float32, and give the largest of each figure over the samples."""
        editor = self.editor()
        output, positions = add_statistics(editor, places, measure)
        figures = np.fmax.reduce([np.load(paths[output]) for paths in self.runs.run(editor, self.samples, "found")])
        self.progress.advance()
        return {place: np.nan_to_num(figures[own]).clip(0).tolist() for place, own in positions.items()}

    def distance_of(self, editor: Editor) -> Distance:
        """Run an edited model and measure its error.

        A model may also fail for its rounded values, as with an index that is computed from them.
        """
        try:
            return self.distance_of_outputs(self.runs.run(editor, self.samples, "found"))
        except NodeFailed as failure:
            return Distance(math.inf, f"it no longer runs ({failure})")

    def distance_of_outputs(self, found: Sequence[Mapping[str, str]]) -> Distance:
        """Measure the worst error over the samples, each of which gives a file for each output."""
        self.progress.advance()
        return worst_of(map(distance_from, self._references, found))

    def macs_of(self, nodes: Iterable[Node]) -> int:
        return sum(self._macs[node] for node in nodes)

    def macs_share(self, nodes: Iterable[Node]) -> float:
        total = self._macs.total()
        return self.macs_of(nodes) / total if total else 1.0

    @cached_property
    def _macs(self) -> Counter[Node]:
        """The MACs of each node that the samples ran."""
        macs: Counter[Node] = Counter()
        for inputs in self.inputs:
            works = self.case.prepared.evaluate(self._as_it_ran(inputs)).costs.of_nodes
            macs.update({node: work.macs for node, work in works.items() if work})
        return macs

    def _as_it_ran(self, inputs: Inputs) -> Graph:
        case = inputs.case
        if any(note.code in GUESSES for note in case.graph.diagnostics):
            with suppress(RunError):  # The profiler takes no input of bfloat16.
                return case.prepared.graph_at(case.sizes, observe(case.graph, inputs.feeds, self.runner))
        return case.graph

    def cause(self, node: Node, kind: str, tensor: str, peak: float | None, limit: float | None = None) -> Cause:
        module = self._modules.get(node, "")
        return Cause(
            node=node.name, kind=kind, op_type=node.op_type, module=module, tensor=tensor, magnitude=peak, limit=limit
        )

    @cached_property
    def _modules(self) -> dict[Node, str]:
        nodes = list(self.graph.last_visits)
        return {nodes[place]: module.path for module in self.case.evaluation.structure.modules for place in module.own}


class _NotUsable(Exception):
    """The float32 model gives no result on some inputs."""


def as_figure(distance: Distance) -> float | None:
    return distance.error if math.isfinite(distance.error) else None
