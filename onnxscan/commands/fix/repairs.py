"""The order in which a model is repaired: its nodes, then its sizes, then its versions."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.case import Case
from onnxscan.checks import findings_in
from onnxscan.checks.context import CheckContext
from onnxscan.edit.editor import Editor, Pass
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.passes import cures
from onnxscan.edit.passes.declarations import correct_declarations, declare_missing_shapes
from onnxscan.edit.shapes import Shapes
from onnxscan.findings import Finding
from onnxscan.graph.signature import Role
from onnxscan.ops.idioms import before_preparation
from onnxscan.predict.options import PredictionOptions
from onnxscan.repair.dimensions import BATCH, open_batch_of
from onnxscan.repair.draft import Draft, ir_version_of
from onnxscan.runtime.device import Device

_FOR_NODES = {
    "padding": cures.write_pads_out,
    "slope": cures.align_slopes,
    "even_pads": cures.even_out_pads,
    "declarations": correct_declarations,
}


class Goal(NamedTuple):
    release: Release
    prediction: PredictionOptions | None
    opset: int | None
    dimensions: Sequence[str]
    """The dimensions to open."""
    ignored: frozenset[str]
    """The codes of the findings to leave as they are."""

    def context_of(self, case: Case, device: Device | None = None) -> CheckContext:
        return CheckContext(case, case.evaluation, self.release, self.prediction, None, False, device)


class Repairs:
    def __init__(self, case: Case, goal: Goal, device: Device) -> None:
        self.draft = Draft(case)
        self._goal = goal
        self.found = self._findings(goal.context_of(case, device))
        """The findings in the original."""
        self._findings_now = self.found
        self._applied: set[str] = set()
        self._denormal_weights: set[str] = set()
        self.after_the_nodes = case.model
        """The model before its sizes and versions were changed."""

    def make(self) -> None:
        """Make every repair that is due, or raise CannotRewrite."""
        draft = self.draft
        while cure := next((name for name in _FOR_NODES if self._is_due(name)), None):
            draft.apply(_FOR_NODES[cure], needs_every_node=self._is_in_a_function(cure))
            self._applied.add(cure)
            self._look_again()
        if self._is_due("denormals"):
            draft.apply(self._find_denormal_weights, needs_every_node=self._is_in_a_function("denormals"))
        if draft.lacks_output_shapes:
            draft.apply(declare_missing_shapes, needs_every_node=False)
        self.after_the_nodes = draft.editor.model
        self._open_dimensions()
        self._change_versions()

    def last_passes(self) -> list[Pass]:
        """List the passes that change the values of weights, which only the saved file holds."""
        return [partial(cures.flush_denormals, names=self._denormal_weights)] if self._denormal_weights else []

    def _find_denormal_weights(self, editor: Editor, shapes: Shapes) -> None:
        layers = {name for finding in self.found if finding.cure == "denormals" for name in finding.nodes}
        for node, step in editor.steps().items():
            if node.name in layers:
                self._denormal_weights |= {before_preparation(x).name for x in shapes.op_of(node).given(Role.WEIGHT)}
                editor.note("denormals", "Denormal weights are zeros.", step)

    def _findings(self, context: CheckContext) -> list[Finding]:
        return [finding for finding in findings_in(context) if finding.code not in self._goal.ignored]

    def _look_again(self) -> None:
        """Check the draft again, since one fault may hide another."""
        self._findings_now = [*self.found, *self._findings(self._goal.context_of(self.draft.case))]

    def _is_due(self, cure: str) -> bool:
        return cure not in self._applied and any(finding.cure == cure for finding in self._findings_now)

    def _is_in_a_function(self, cure: str) -> bool:
        nodes = {name for finding in self._findings_now if finding.cure == cure for name in finding.nodes}
        inner = [node for body in self.draft.editor.model.body.walk() for node in body.nodes if node.calls]
        return bool(inner) and (cure in ("slope", "declarations") or any(node.name in nodes for node in inner))

    def _open_dimensions(self) -> None:
        draft = self.draft
        batch_names = BATCH, "batch_size", open_batch_of(draft.editor.model)
        others = [name for name in self._goal.dimensions if name not in batch_names]
        if len(others) < len(self._goal.dimensions) or self._is_due("open_batch"):
            draft.open_the_batch()
            if not others and any(x.code == "baked_size" for x in self.found):
                self._look_again()
        if others:
            draft.open_other_sizes(others)
        if self._is_due("open_size"):
            draft.open_held_sizes()

    def _change_versions(self) -> None:
        """Change the opsets and the IR version, no further than the release needs."""
        draft, goal = self.draft, self._goal
        context = goal.context_of(draft.case)
        own = draft.editor.model.opsets[""]
        advised = context.onnxruntime.adviser(context.graph).opset if self._is_due("opset") else None
        wanted = min(advised or own, goal.opset or goal.release.opsets[""], goal.release.opsets[""])
        if wanted > own:
            draft.raise_to(wanted)
        try:
            draft.lower({**goal.release.opsets, "": wanted})
        except CannotRewrite as reason:
            lowest = draft.lowest_opset_from(wanted + 1)
            raise CannotRewrite(f"{reason}. The lowest opset that can be had is {lowest}", reason.node) from None
        draft.lower_ir_version(goal.release.ir_version)
        if goal.opset and goal.opset <= goal.release.opsets[""]:
            draft.lower_ir_version(ir_version_of(goal.opset))
