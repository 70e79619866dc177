"""A model in float16 or bfloat16."""

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import cached_property

from onnx import TensorProto

from onnxscan.commands.precision.convertible import as_converted, computes, writable
from onnxscan.commands.precision.counts import growing_counts
from onnxscan.commands.precision.positions import arithmetic_on_positions
from onnxscan.commands.precision.precautions import Precaution, deciding_lengths
from onnxscan.commands.precision.ranges import Ranges
from onnxscan.commands.precision.reference_runs import LEAST_NARROW_SHARE, ReferenceRuns, as_figure
from onnxscan.commands.precision.search import KeptGroups, NodeGroup, nodes_of, reduced
from onnxscan.edit.passes.narrow_operands import Ends, Narrow, ends_in_the_file, narrow_in_the_file
from onnxscan.edit.passes.rounding import round_as_on_a_gpu
from onnxscan.errors import UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA
from onnxscan.graph.model import Node
from onnxscan.ops.growth import is_a_running_sum
from onnxscan.ops.half_kernels import is_not_imitated
from onnxscan.render.text import counted, first_few
from onnxscan.report.precision import Cause, Precision
from onnxscan.runtime.distance import Distance

_FEWEST_TRIALS, _MOST_TRIALS = 40, 300
_NODE_TRIALS = 20_000
"""The search tries so many variants divided by the model's nodes, within these bounds."""
_NEAR_THE_LIMIT = 4
"""In a model that overflows, a node without MACs is also kept if it would on values so many times larger."""


class FloatStudy:
    def __init__(self, reference: ReferenceRuns, dtype: int, tolerance: float, narrow_io: bool) -> None:
        self.reference, self.dtype, self.tolerance = reference, dtype, tolerance
        self._narrow_io = narrow_io
        in_the_file = narrow_in_the_file(reference.graph)
        on_data = [operands for node, operands in in_the_file.items() if reference.ops[node].origin is DATA]
        own = {each for operands in on_data for each in operands.outputs.values()}
        if own and dtype not in own:
            raise UsageError(f"the model computes in {dtypes.NAMES[min(own)]} already. Give that as --dtype")
        self.is_narrow_already = bool(own)
        self.narrow = in_the_file if own else as_converted(reference.ops, dtype)
        if not self.narrow:
            raise UsageError("the model computes nothing in float32, so there is nothing to convert")
        self.to_write: Narrow | None = None
        """The nodes that are narrow in a model that is safe, if there is one."""
        self._most_trials = max(_FEWEST_TRIALS, min(_MOST_TRIALS, _NODE_TRIALS // len(self.narrow)))
        self._tried: dict[frozenset[Node], Distance] = {}
        self._notes: list[str] = []
        if self.is_narrow_already:
            self._notes.append("The model is narrow already, and is judged against its own widened copy.")

    @cached_property
    def ends(self) -> Ends:
        """The model's inputs and outputs that are narrow. An input of positions stays as it is."""
        graph = self.reference.graph
        if not self._narrow_io:
            return ends_in_the_file(graph)
        positions = {x.name for each in self._precautions if each.kind == "position" for x in each.first.inputs}
        named = [*((x.name, x) for x in graph.inputs), *zip(graph.model.body.outputs, graph.outputs, strict=True)]
        floats = [name for name, x in named if x.type.kind == "tensor" and x.dtype == TensorProto.FLOAT]
        return ends_in_the_file(graph) | {name: self.dtype for name in floats if name not in positions}

    def judged(self, result: Precision) -> Precision:
        """Fill in the verdict, its causes and the nodes to keep. A model is safe only if no node has to be kept."""
        ranges = self._ranges
        plain = self._distance_with(frozenset())
        overflows = [NodeGroup(first, frozenset(nodes)) for first, nodes in ranges.overflows().items()]
        masks = [part for part in overflows if ranges.is_a_mask(part.first)]
        needed = [*(part for part in overflows if part not in masks), *self._kept_untried()]
        needed += [NodeGroup(each.first.node, each.nodes) for each in self._precautions]
        is_safe = plain.error <= self.tolerance and not needed
        if len(masks) < len(overflows):
            needed += self._near_the_limit(nodes_of(masks))
        if plain.has_another_shape:
            needed += self._kept_for_a_length()
        optional = [part for part in masks if part not in needed]
        kept = KeptGroups(frozenset(), plain) if is_safe else self._search(needed, optional)
        result = replace(
            result,
            safe=is_safe,
            error=as_figure(plain),
            reason=plain.reason,
            changed_best=plain.changed_best,
            headroom=tuple(ranges.headroom()),
            causes=tuple(self._causes(kept, overflows, needed)),
        )
        result = self._with_the_fix(result, kept)
        return replace(result, notes=(*result.notes, *self._notes))

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self.reference, self.narrow, self.dtype)

    @cached_property
    def _precautions(self) -> list[Precaution]:
        found = [*arithmetic_on_positions(self.reference.graph), *growing_counts(self.reference.case, self._ranges)]
        if self.dtype == TensorProto.BFLOAT16:  # It has the range for any count.
            found = [each for each in found if each.kind != "count" or is_a_running_sum(each.first)]
        return [each for each in found if not self.is_narrow_already or not each.nodes.isdisjoint(self.narrow)]

    def _kept_untried(self) -> Iterator[NodeGroup]:
        ops = self.reference.ops
        never_run = self._ranges.never_run()
        if computing := [node for node in never_run if computes(ops[node])]:
            self._notes.append(
                f"No sample took the branch that needs {first_few([node.name for node in computing], 2)}. "
                "That stays in float32. Give a --sample that takes it."
            )
            yield NodeGroup(computing[0], frozenset(never_run))
        if unlike := [node for node in self.narrow if is_not_imitated(ops[node])]:
            kinds = first_few(list(dict.fromkeys(node.key for node in unlike)), 3)
            self._notes.append(f"CUDA sums {kinds} in 16 bits, which cannot be imitated, so it stays in float32.")
            yield NodeGroup(unlike[0], frozenset(unlike))

    def _near_the_limit(self, masks: Set[Node]) -> list[NodeGroup]:
        near = [node for nodes in self._ranges.overflows(_NEAR_THE_LIMIT).values() for node in nodes]
        light = [node for node in near if node not in masks and not self.reference.macs_of([node])]
        return [NodeGroup(light[0], frozenset(light))] if light else []

    def _kept_for_a_length(self) -> list[NodeGroup]:
        """Keep the nodes that decide an output's length, unless that is nearly all of them, as in a detector."""
        deciding = [node for node in deciding_lengths(self.reference.graph) if node in self.narrow]
        if not deciding or 1 - self.reference.macs_share(deciding) < LEAST_NARROW_SHARE:
            return []
        self._notes.append(f"The {counted(len(deciding), 'node')} that decide the length of an output stay in float32.")
        return [NodeGroup(deciding[0], frozenset(deciding))]

    def _search(self, needed: list[NodeGroup], masks: list[NodeGroup]) -> KeptGroups:
        """Search for few nodes whose keeping meets the tolerance.

        Values beyond the range are the usual cause, so keeping just the nodes that touch them is tried first.
        """
        self.reference.progress.advance(0, "Looking for the nodes to keep")
        groups = [masks]
        start = first = KeptGroups(frozenset([*needed, *masks]), self._distance_with(nodes_of([*needed, *masks])))
        if start.distance.error > self.tolerance:
            kept_anyway = first.nodes
            singles = [NodeGroup(node, frozenset([node])) for node in self.narrow if node not in kept_anyway]
            heavy = [part for part in singles if self.reference.macs_of(part.nodes)]
            light = [part for part in singles if not self.reference.macs_of(part.nodes)]
            tiny = [part for part in light if self._ranges.touches_tiny_values(part.first)]
            groups = [heavy, [part for part in light if not self._ranges.touches_tiny_values(part.first)], tiny, masks]
            start = KeptGroups(start.parts.union(singles), self._distance_with(frozenset(self.narrow)))
        if start.distance.error > self.tolerance:  # As when the declared type of an output is too narrow for it.
            return first._replace(distance=start.distance)
        return reduced(start, groups, self._distance_with, self.tolerance, self._may_go_on)

    def _causes(self, kept: KeptGroups, overflows: list[NodeGroup], needed: list[NodeGroup]) -> list[Cause]:
        """List the causes in the order of their nodes."""
        ranges = self._ranges
        order = {node.name: place for place, node in enumerate(self.reference.ops)}
        found = [ranges.overflow_at(part.first, part.nodes) for part in overflows if part in kept.parts]
        found += ranges.other_causes(nodes_of(kept.parts.difference(overflows, needed)))
        for kind, op, _ in self._precautions:
            found.append(self.reference.cause(op.node, kind, op.output.name, None))
        return sorted({cause.node: cause for cause in reversed(found)}.values(), key=lambda cause: order[cause.node])

    def _with_the_fix(self, result: Precision, kept: KeptGroups) -> Precision:
        if not kept.is_finished:
            self._notes.append("The search was cut short, so fewer nodes might do.")
        narrow = self._without(kept.nodes)
        is_a_fix = narrow and (self.reference.macs_of(narrow) or not self.reference.macs_of(self.narrow))
        if kept.distance.error > self.tolerance or not is_a_fix:
            why = "to keep to the tolerance, all the work must stay in float32"
            if kept.distance.error > self.tolerance and self.ends:
                remedy = "Drop --narrow-io" if self._narrow_io else "Export it in float32"
                why = f"an input or an output is {result.dtype}, which cannot hold its values. {remedy}"
            self._notes.append(f"No set of nodes is enough: {why}.")
            return result
        self.to_write = writable(narrow, self.reference.ops, self.dtype)
        if left := [node for node in narrow if node not in self.to_write and not self.is_narrow_already]:
            which = f"{counted(len(left), 'node')} ({first_few(list(dict.fromkeys(node.key for node in left)), 4)})"
            self._notes.append(f"The written model leaves {which} in float32, or onnxruntime would not load it.")
        keep = kept.nodes.intersection(self.narrow) if self.is_narrow_already else kept.nodes
        return replace(
            result,
            keep=tuple(node.name for node in self.reference.ops if node in keep),
            kept_error=kept.distance.error,
            kept_changed_best=kept.distance.changed_best,
            narrow_macs_share=self.reference.macs_share(self.to_write),
        )

    def _may_go_on(self) -> bool:
        return len(self._tried) < self._most_trials and not self.reference.is_out_of_time

    def _without(self, kept: Set[Node]) -> Narrow:
        return {node: operands for node, operands in self.narrow.items() if node not in kept}

    def _distance_with(self, kept: frozenset[Node]) -> Distance:
        kept = kept.intersection(self.narrow)
        if kept not in self._tried:
            editor = self.reference.editor()
            round_as_on_a_gpu(editor, self.reference.graph, self._without(kept), self.ends)
            self._tried[kept] = self.reference.distance_of(editor)
        return self._tried[kept]
