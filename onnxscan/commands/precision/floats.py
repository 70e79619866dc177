"""A model in float16 or bfloat16."""

from collections.abc import Set
from dataclasses import replace

from onnxscan.commands.precision.bench import Bench, as_figure
from onnxscan.commands.precision.ranges import Ranges
from onnxscan.commands.precision.search import Kept, Part, nodes_of, reduced
from onnxscan.commands.precision.slots import as_converted, writable
from onnxscan.edit.narrowing import Narrow, narrow_in_the_file, simulate
from onnxscan.errors import NodeFailed, UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA
from onnxscan.graph.model import Node
from onnxscan.render.text import counted, first_few
from onnxscan.report.precision import Precision

_MOST_TRIALS, _FEWEST_TRIALS, _NODE_TRIALS = 300, 40, 20_000
"""The search tries so many variants divided by the model's nodes, within these bounds."""


class FloatStudy:
    def __init__(self, bench: Bench, dtype: int, tolerance: float) -> None:
        self.bench, self.dtype, self.tolerance = bench, dtype, tolerance
        in_the_file = {node: slots for node, slots in narrow_in_the_file(bench.graph).items() if node in bench.ops}
        own = {
            each
            for node, slots in in_the_file.items()
            if bench.ops[node].origin is DATA
            for each in slots.outputs.values()
        }
        if own and dtype not in own:
            raise UsageError(f"the model computes in {dtypes.NAMES[min(own)]} already. Give that as --dtype")
        self.is_narrow_already = bool(own)
        self.narrow = in_the_file if own else as_converted(bench.ops, dtype)
        if not self.narrow:
            raise UsageError("the model computes nothing in float32, so there is nothing to convert")
        self.to_write: Narrow | None = None
        """The nodes that are narrow in a model that is safe, if there is one."""
        self._trials_left = max(_FEWEST_TRIALS, min(_MOST_TRIALS, _NODE_TRIALS // len(self.narrow)))

    def judged(self, result: Precision) -> Precision:
        ranges = Ranges(self.bench, self.narrow, self.dtype)
        error = self._error_with(frozenset())
        result = replace(
            result, safe=error <= self.tolerance, error=as_figure(error), headroom=tuple(ranges.headroom())
        )
        notes = ["The model is narrow already, and is judged against its own widened copy."] * self.is_narrow_already
        kept = Kept(frozenset(), error) if result.safe else self._search(ranges)
        origins = {part.first for part in kept.parts if part.is_an_overflow}
        others = kept.nodes - nodes_of(part for part in kept.parts if part.is_an_overflow)
        result = replace(result, causes=tuple(ranges.causes(origins, others)))
        if not kept.is_finished:
            notes.append("The search was cut short, so fewer nodes might do.")
        narrow = self._without(kept.nodes)
        is_a_fix = narrow and (self.bench.macs_of(narrow) or not self.bench.macs_of(self.narrow))
        if kept.error > self.tolerance or not is_a_fix:
            why = "to keep to the tolerance, all the work must stay in float32"
            if kept.error > self.tolerance and any(x.dtype == self.dtype for x in self.bench.graph.outputs):
                why = f"an output is declared {result.dtype}, which cannot hold its values. Export it in float32"
            notes.append(f"No set of nodes is enough: {why}.")
            return replace(result, notes=(*result.notes, *notes))
        self.to_write = writable(narrow, self.bench.ops, self.dtype)
        if left := [node for node in narrow if node not in self.to_write and not self.is_narrow_already]:
            which = f"{counted(len(left), 'node')} ({first_few(list(dict.fromkeys(node.key for node in left)), 4)})"
            notes.append(f"The written model leaves {which} in float32, or onnxruntime would not load it.")
        return replace(
            result,
            keep=tuple(node.name for node in self.narrow if node in kept.nodes),
            kept_error=kept.error,
            narrow_macs_share=self.bench.macs_share(self.to_write),
            notes=(*result.notes, *notes),
        )

    def _search(self, ranges: Ranges) -> Kept:
        """Values beyond the range are the usual cause, so keeping just the nodes that touch them is tried first."""
        self.bench.progress.advance(0, "Looking for the nodes to keep")
        overflows = [Part(first, frozenset(nodes), is_an_overflow=True) for first, nodes in ranges.overflows().items()]
        masks = [part for part in overflows if ranges.is_from_a_constant(part.first)]
        groups = [masks, [part for part in overflows if part not in masks]]
        start = Kept(frozenset(overflows), self._error_with(nodes_of(overflows)) if overflows else float("inf"))
        if start.error > self.tolerance:
            singles = [Part(node, frozenset([node])) for node in self.narrow if node not in start.nodes]
            heavy = [part for part in singles if self.bench.macs_of(part.nodes)]
            light = [part for part in singles if not self.bench.macs_of(part.nodes)]
            tiny = [part for part in light if ranges.touches_tiny_values(part.first)]
            groups = [heavy, [part for part in light if not ranges.touches_tiny_values(part.first)], tiny, *groups]
            start = Kept(start.parts.union(singles), self._error_with(frozenset(self.narrow)))
        if start.error > self.tolerance:  # As when the declared type of an output is too narrow for it.
            return Kept(frozenset(overflows), start.error)
        return reduced(start, groups, self._error_with, self.tolerance, self._may_go_on)

    def _may_go_on(self) -> bool:
        return self._trials_left > 0 and not self.bench.is_out_of_time

    def _without(self, kept: Set[Node]) -> Narrow:
        return {node: slots for node, slots in self.narrow.items() if node not in kept}

    def _error_with(self, kept: frozenset[Node]) -> float:
        """A model may also fail for its rounded values, as with an index that is computed from them."""
        self._trials_left -= 1
        editor = self.bench.editor()
        simulate(editor, self._without(kept))
        try:
            return self.bench.error_of(editor)
        except NodeFailed:
            return float("inf")
