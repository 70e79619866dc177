"""Which pass of `onnxscan fix` removes a finding."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from onnxscan.checks.context import CheckContext
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.passes import cures
from onnxscan.edit.passes.declarations import Declarations
from onnxscan.findings import Finding
from onnxscan.graph.ir import Operation
from onnxscan.graph.types import contradicts, declared_dims
from onnxscan.repair.dimensions import open_batch_of
from onnxscan.repair.draft import Draft


class Cures:
    def __init__(self, context: CheckContext) -> None:
        self._context, self._graph = context, context.graph
        self._adviser = context.onnxruntime.adviser(context.graph)

    def cure_for(self, finding: Finding) -> str | None:
        if finding.code in ("does_not_load", "does_not_run"):
            return self._for_a_failure(finding)
        if finding.code == "cpu_fallback" and self._holds_of_all(cures.has_uneven_pads, finding):
            return "even_pads"
        if finding.code == "cpu_fallback" and finding.fix == self._adviser.to_change_the_opset:
            return "opset"
        if finding.code == "baked_size":
            return self._for_a_baked_size(finding)
        return {"stale_shapes": "declarations", "denormal_weights": "denormals"}.get(finding.code)

    def _for_a_failure(self, finding: Finding) -> str | None:
        if self._holds_of_all(cures.has_padding_to_write_out, finding):
            return "padding"
        if self._holds_of_all(cures.has_a_slope_for_each_channel, finding) and finding.code == "does_not_run":
            return "slope"
        if finding.code == "does_not_load" and finding.fix == self._adviser.for_loading():
            if not self._adviser.loads_with_other_versions:
                return None
            is_too_new = any(self._graph.model.opsets.get(x, 0) > y for x, y in self._context.release.opsets.items())
            return "opset" if self._adviser.opset or is_too_new else "ir_version"
        if any(op.node.name in finding.nodes for op, _ in Declarations(self._graph).wrong()):
            return "declarations"
        is_for_the_batch = not finding.nodes and self._is_at_another_batch()
        return "open_batch" if is_for_the_batch and "open_batch" in self._rewritten else None

    def _holds_of_all(self, test: Callable[[Operation], bool], finding: Finding) -> bool:
        ops = [op for op in self._graph.every_op if op.node.name in finding.nodes]
        return bool(ops) and all(map(test, ops))

    def _is_at_another_batch(self) -> bool:
        """Whether the batch is the one fixed size that the user has overridden."""
        declared = self._graph.model.body.declared
        pairs = [(declared_dims(declared[x.name]) or [], x.type.dims or ()) for x in self._graph.inputs]
        return self._context.case.sizes.overridden and not any(contradicts(old[1:], new[1:]) for old, new in pairs)

    def _for_a_baked_size(self, finding: Finding) -> str | None:
        """Find the pass that opens a baked size by trying each, which takes no longer than finding the fault did."""
        return next((cure for cure, nodes in self._rewritten.items() if not nodes.isdisjoint(finding.nodes)), None)

    @cached_property
    def _rewritten(self) -> dict[str, set[str]]:
        """For each pass that gets through, the nodes at which it removes a baked size."""
        found = {}
        for cure, rewrite in (("open_batch", Draft.open_the_batch), ("open_size", Draft.open_held_sizes)):
            if cure == "open_batch" and not (open_batch_of(self._graph.model) or self._is_at_another_batch()):
                continue
            with suppress(CannotRewrite):
                draft = Draft(self._context.case)
                rewrite(draft)
                found[cure] = {node for repair in draft.editor.repairs for node in repair.nodes}
        return found
