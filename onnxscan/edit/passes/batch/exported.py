"""Arithmetic on shapes. Once the batch is open it gives other numbers, which not every reader may see."""

from contextlib import suppress

import numpy as np

from onnxscan.edit.editor import Scope, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import OpsetBuilder
from onnxscan.edit.passes.batch.layout import BatchLayout
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation, Shape, Tensor
from onnxscan.graph.signature import Role
from onnxscan.graph.weights import Array
from onnxscan.ops import values

PROBES = 1, 2, 3, 10_007
"""The batch sizes at which the arithmetic is worked out."""
_LONGEST_SHAPE = 64


class ShapeArithmetic:
    def __init__(self, layout: BatchLayout) -> None:
        self._layout = layout
        self._following: dict[Tensor, list[Array]] = {}
        """The tensors that change with the batch, each with its values at the probes."""
        self._exported: dict[tuple[Scope, Tensor], str] = {}

    def follows_the_batch(self, tensor: Tensor) -> bool:
        return tensor in self._following

    def at_the_probes(self, tensor: Tensor) -> list[Array]:
        """Give the tensor's value at each probe. Raises Unknown if it is not known."""
        return self._following.get(tensor) or [values.value(tensor)] * len(PROBES)

    def measure(self, op: Operation) -> None:
        """Record what a Shape or a Size of a tensor with samples gives at each probe."""
        shapes = [self._layout.shape_at(op.inputs[0], count) for count in PROBES]
        self._record(op.output, [np.array(np.prod(x) if op.key == "Size" else x[_axes_of(op)]) for x in shapes])

    def works_out(self, op: Operation) -> bool:
        """Whether the op is more of this arithmetic. It is then left as it is."""
        if op.node.bodies or any(map(self.follows_the_batch, op.given(Role.CONTROL))):
            return False
        with suppress(*NO_RESULT):
            if len(op.outputs) == 1 and op.output.size <= _LONGEST_SHAPE:
                arguments = [self.at_the_probes(x) if x.name else [None] * len(PROBES) for x in op.contents_read]
                if op.contents_read == op.inputs:
                    self._record(op.output, [values.computed(op.output, list(x)) for x in zip(*arguments, strict=True)])
                    return True
        return False

    def hand_on(self, source: Tensor, tensor: Tensor) -> None:
        if source in self._following:
            self._following[tensor] = self._following[source]

    def _record(self, tensor: Tensor, found: list[Array]) -> None:
        if not all(np.array_equal(each, values.value(tensor)) for each in found):
            self._following[tensor] = found

    def as_exported(self, step: Step, tensor: Tensor) -> str:
        """Name a value that holds what the tensor is at the exported batch, for this node to read."""
        if not self.follows_the_batch(tensor):
            return tensor.name
        if (step.scope, tensor) not in self._exported:
            self._exported[step.scope, tensor] = self._rebuilt(step, tensor)
        return self._exported[step.scope, tensor]

    def _rebuilt(self, step: Step, tensor: Tensor) -> str:
        layout = self._layout
        op = tensor.producer
        build = OpsetBuilder(layout.editor, step, step.before)
        if (fixed := layout.shapes.fixed_value(tensor)) is not None:
            return build.constant(fixed, fixed.dtype.type)
        if op is None or op.node.bodies:
            raise CannotRewrite(f"the size {tensor.name} comes out of a branch, and depends on the batch", step.name)
        if op.inputs[0] in layout.sample_axes:
            sizes = layout.sizes_of_one(build, op.inputs[0])
            axis = layout.sample_axes[op.inputs[0]].axis
            sizes[axis] = build.product(sizes[axis], layout.batch.size)
            if op.key == "Size":
                return build.reshape(build.vector([build.product(*sizes)]), [])
            return build.vector(sizes[_axes_of(op)])
        inputs = [self.as_exported(step, each) for each in op.inputs]
        copy = build(op.node.op_type, *inputs)
        build.nodes[-1].attribute.extend(op.node.config.proto.attribute)
        return copy


def _axes_of(shape: Operation) -> slice:
    return slice(shape.attributes.get("start"), shape.attributes.get("end"))


def reshaped(target: Array, before: Shape, allows_zero: bool) -> Shape | None:
    """Give the shape that a Reshape makes of this target, or None if it fails."""
    sizes = [int(size) for size in target]
    if not allows_zero:
        sizes = [before[axis] if size == 0 and axis < len(before) else size for axis, size in enumerate(sizes)]
    if sizes.count(-1) == 1 and 0 not in sizes:
        sizes[sizes.index(-1)] = int(np.prod(before) // -np.prod(sizes))
    return tuple(sizes) if np.prod(sizes) == np.prod(before) else None
