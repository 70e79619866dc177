"""Variants of one model, held against its float32 results."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from onnxscan.analyses.prepared import Evaluation
from onnxscan.edit import statistics
from onnxscan.edit.editor import Editor
from onnxscan.edit.statistics import Measure, Place, add_statistics
from onnxscan.errors import RunError
from onnxscan.graph.ir import Operation
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Array
from onnxscan.report.precision import Cause
from onnxscan.runtime.distance import worst_error
from onnxscan.runtime.edited import EditedRuns
from onnxscan.runtime.rebuild import flattened
from onnxscan.runtime.runner import Runner
from onnxscan.support.progress import Progress


class Bench:
    def __init__(
        self,
        evaluation: Evaluation,
        samples: Sequence[Mapping[str, Array]],
        runner: Runner,
        seed: int,
        progress: Progress,
    ) -> None:
        self.evaluation, self.graph, self.seed, self.progress = evaluation, evaluation.graph, seed, progress
        self.flat = flattened(self.graph, for_editing=True, seed=seed)
        self.runner, self._runs = runner, EditedRuns(runner, samples)
        self._deadline = time.monotonic() + (runner.device.timeout or math.inf)
        self._expected: list[dict[str, str]] = []

    @cached_property
    def ops(self) -> dict[Node, Operation]:
        """One for each node that the working copy has, in order."""
        ops = {op.node: op for op in self.graph.every_op}
        return {node: op for node, op in ops.items() if node in self.flat.written}

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def editor(self) -> Editor:
        return Editor(self.flat)

    def run_in_float32(self, places: Iterable[Place], measure: Measure) -> dict[Place, list[float]]:
        """This comes first. It gives the figures of each place, the largest over the samples."""
        editor = self.editor()
        positions = add_statistics(editor, places, measure)
        self._expected = self._runs.run(editor, "expected")
        figures = np.fmax.reduce([np.load(paths.pop(statistics.OUTPUT)) for paths in self._expected])
        for name, path in (pair for paths in self._expected for pair in paths.items()):
            values = np.load(path, mmap_mode="r")
            if values.dtype.kind == "f" and (count := np.count_nonzero(np.isnan(values))):
                share = f"{count:,} of the {values.size:,} values of the output {name}"
                raise RunError(f"in float32 {share} are NaN already, so it cannot be judged. Try another --sample")
        self.progress.advance()
        return {place: np.nan_to_num(figures[own]).clip(0).tolist() for place, own in positions.items()}

    def error_of(self, editor: Editor) -> float:
        """Infinite if a result is not finite, or has another shape."""
        found = self._runs.run(editor, "found")
        self.progress.advance()
        return max(map(worst_error, found, self._expected))

    def macs_of(self, nodes: Iterable[Node]) -> int:
        return sum(work.macs for node in nodes if (work := self.evaluation.costs.of_nodes.get(node)))

    def macs_share(self, nodes: Iterable[Node]) -> float:
        total = self.evaluation.costs.total.macs
        return self.macs_of(nodes) / total if total else 1.0

    def cause(self, node: Node, kind: str, tensor: str, peak: float, limit: float | None = None) -> Cause:
        module = self._modules.get(node, "")
        return Cause(
            node=node.name, kind=kind, op_type=node.op_type, module=module, tensor=tensor, magnitude=peak, limit=limit
        )

    @cached_property
    def _modules(self) -> dict[Node, str]:
        nodes = list(self.graph.last_visits)
        return {nodes[place]: module.path for module in self.evaluation.structure.modules for place in module.own}


def as_figure(error: float) -> float | None:
    return error if math.isfinite(error) else None
