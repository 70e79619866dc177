"""Follow the samples from the inputs to the outputs, and declare the batch."""

from onnx import ValueInfoProto

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.passes.batch.exported import ShapeArithmetic
from onnxscan.edit.passes.batch.indexing import index_each_sample, points_at_the_samples
from onnxscan.edit.passes.batch.layout import Batch, BatchedNode, BatchLayout, SampleAxis
from onnxscan.edit.passes.batch.reshaping import flatten, reshape
from onnxscan.edit.passes.batch.side_by_side import side_by_side
from onnxscan.edit.passes.orphans import drop_orphans
from onnxscan.edit.shapes import Shapes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import ABSENT, Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import entry_of


def open_batch(editor: Editor, shapes: Shapes, batch: Batch) -> None:
    """Rewrite the model to take any batch, or raise CannotRewrite.

    The shapes are those at the exported batch, and the model has no local functions.
    """
    opening = _Opening(BatchLayout(editor, shapes, batch))
    steps = editor.steps()
    editor.note("open_batch", f"The inputs and outputs take any size of {batch.name}, in place of {batch.size}.")
    opening.refuse_control_flow()
    for op in [each for each in shapes.graph.ops if each.node in steps and not each.node.stored]:
        try:
            opening.visit(steps[op.node], op)
        except NO_RESULT:
            cause = "has a shape that the data decide, so the samples could not lie side by side"
            raise CannotRewrite(f"{op} {cause}", op.node.name) from None
    opening.declare()
    drop_orphans(editor)


class _Opening:
    def __init__(self, layout: BatchLayout) -> None:
        self._layout = layout
        self._arithmetic = ShapeArithmetic(layout)
        self._outputs = dict(zip(layout.editor.model.body.outputs, layout.shapes.graph.outputs, strict=True))
        self._axis_lost_at: dict[Tensor, Operation] = {}
        """For a tensor whose samples share an axis only because some node took away their own, that node."""

    def refuse_control_flow(self) -> None:
        """Refuse all control flow but an If with the same answer in every run, as exporters write to test a shape."""
        for op in [each for each in self._layout.shapes.graph.ops if each.node.bodies]:
            if op.key != "If" or self._layout.shapes.fixed_value(op.inputs[0]) is None:
                raise CannotRewrite(f"{op} may take another way for each sample or size", op.node.name)

    def visit(self, step: Step, op: Operation) -> None:
        sample_axes = self._layout.sample_axes
        node = BatchedNode(self._layout, step, op)
        has_samples = any(
            x in sample_axes and role is not Role.TYPE for x, role in zip(op.inputs, op.roles, strict=False)
        )
        if op.key == "If":
            self._hand_on(node)
        elif has_samples and op.key in ("Shape", "Size"):
            self._arithmetic.measure(op)
        elif has_samples:
            self._rewrite(node)
        elif any(map(self._arithmetic.follows_the_batch, op.contents_read)) and not self._arithmetic.works_out(op):
            self._read_as_exported(node)
        for place, tensor in enumerate(op.outputs):
            if tensor in sample_axes and self._outputs.get(tensor.name) is tensor:
                self._give_the_output_a_batch_axis(node, place)

    def _hand_on(self, branch: BatchedNode) -> None:
        self._read_as_exported(branch)
        for tensor in [each for each in branch.op.outputs if each.same_as]:
            assert tensor.same_as is not None
            self._arithmetic.hand_on(tensor.same_as, tensor)
            if tensor.same_as in self._layout.sample_axes:
                self._layout.sample_axes[tensor] = self._layout.sample_axes[tensor.same_as]

    def _read_as_exported(self, node: BatchedNode) -> None:
        for place, tensor in enumerate(node.op.inputs[: len(node.step.proto.input)]):
            if self._arithmetic.follows_the_batch(tensor):
                node.step.proto.input[place] = self._arithmetic.as_exported(node.step, tensor)
                node.note("A size that is computed from the batch keeps its value from the export.")

    def _rewrite(self, node: BatchedNode) -> None:
        op, layout = node.op, self._layout
        if any(tensor in layout.sample_axes for tensor in op.given(Role.CONTROL)):
            raise CannotRewrite(f"{op} takes its sizes from a sample, and they could differ", node.step.name)
        if entry_of(op.node).random:
            raise CannotRewrite(f"{op} draws random numbers, so no batch could be proven", node.step.name)
        if op.key == "Reshape":
            reshape(node, self._arithmetic)
        elif op.key == "Flatten":
            flatten(node)
        else:
            self._read_as_exported(node)
            if points_at_the_samples(node):
                index_each_sample(node)
            else:
                side_by_side(node)
        sources = [x for x in op.inputs if x in layout.sample_axes]
        cause = next((self._axis_lost_at[x] for x in sources if x in self._axis_lost_at), None)
        if op.key not in ("Reshape", "Flatten") and all(map(layout.has_its_own_axis, sources)):
            cause = op
        for tensor in [each for each in op.outputs if each is not ABSENT and not layout.has_its_own_axis(each)]:
            if cause:
                self._axis_lost_at[tensor] = cause

    def _give_the_output_a_batch_axis(self, node: BatchedNode, place: int) -> None:
        """Put an output's samples on an axis of their own, or else in turn along the first, as a flattened batch is."""
        layout = self._layout
        tensor = node.op.outputs[place]
        if layout.has_its_own_axis(tensor):
            return
        if layout.batch.size == 1 and 1 in tensor.shape:
            sample_axis = SampleAxis(tensor.shape.index(1))
            after = BatchedNode(layout, node.step, node.op, after=True)
            layout.editor.change_output(node.step, place, lambda _, value: after.moved(value, tensor, sample_axis))
            layout.sample_axes[tensor] = sample_axis
        elif layout.sample_axes[tensor] != SampleAxis(0) or len(tensor.shape) < 2 or tensor in self._axis_lost_at:
            cause = self._axis_lost_at.get(tensor, node.op)
            message = f"the output {tensor.name} has no axis for the batch, since {cause} takes that away"
            raise CannotRewrite(message, cause.node.name)

    def declare(self) -> None:
        layout = self._layout
        for name, tensor in self._outputs.items():
            if self._arithmetic.follows_the_batch(tensor):
                raise CannotRewrite(f"the output {name} is a size that depends on the batch")
        by_name = {tensor.name: tensor for tensor in layout.sample_axes}
        for scope in layout.editor.main.walk():
            for value in (*scope.proto.input, *scope.proto.value_info, *scope.proto.output):
                if value.type.tensor_type.HasField("shape"):
                    self._declare(value, by_name.get(value.name), is_in_a_branch=scope.outer is not None)

    def _declare(self, value: ValueInfoProto, tensor: Tensor | None, is_in_a_branch: bool) -> None:
        layout = self._layout
        dims = value.type.tensor_type.shape.dim
        if is_in_a_branch or (tensor and len(dims) != len(tensor.shape)):
            value.type.tensor_type.ClearField("shape")
            return
        for dim in [each for each in dims if layout.batch.name in each.dim_param]:
            dim.ClearField("value")
        if tensor and layout.has_its_own_axis(tensor):
            dims[layout.sample_axes[tensor].axis].dim_param = layout.batch.name
        elif tensor:
            dims[layout.sample_axes[tensor].axis].ClearField("value")
