"""Reshape and Flatten, which keep the samples' place in memory and give it another axis."""

from math import prod

from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import Size
from onnxscan.edit.passes.batch.exported import PROBES, ShapeArithmetic, reshaped
from onnxscan.edit.passes.batch.layout import BatchedNode, SampleAxis
from onnxscan.ops import values


def flatten(node: BatchedNode) -> None:
    op, sample_axes = node.op, node.layout.sample_axes
    shape = op.inputs[0].shape
    sample_axis = sample_axes[op.inputs[0]]
    axis = op.attributes.integer("axis", 1)
    rows = shape[:axis]
    if sample_axis.axis < len(rows):
        sample_axes[op.output] = SampleAxis(0, sample_axis.before(shape))
    else:
        sample_axes[op.output] = SampleAxis(1, prod(shape[len(rows) : sample_axis.axis]) * sample_axis.outer)


def reshape(node: BatchedNode, arithmetic: ShapeArithmetic) -> None:
    """Make a Reshape's target follow the batch. One that already does stays as it is."""
    op, layout = node.op, node.layout
    if op.node.opset < 5:
        raise CannotRewrite(f"{op} has its target as an attribute, as before opset 5", node.step.name)
    choices = _sample_axes_after(node)
    if not choices:
        raise CannotRewrite(f"{op} mixes the samples of the batch", node.step.name)
    working = [sample_axis for sample_axis in choices if _gives_by_itself(node, arithmetic, sample_axis)]
    own = [sample_axis for sample_axis in choices if op.output.shape[sample_axis.axis] == layout.batch.size]
    among_rows = [sample_axis for sample_axis in choices if sample_axis.axis < len(op.output.shape) - 1]
    ranked = [
        *(sample_axis for sample_axis in own if sample_axis in working),
        *own,
        *working,
        *reversed(among_rows),
        *choices,
    ]
    layout.sample_axes[op.output] = ranked[0]
    if ranked[0] not in working:
        node.step.proto.input[1] = node.build.vector(_target(node, arithmetic, ranked[0].axis))
        node.note("The target of a Reshape follows the batch.")


def _sample_axes_after(node: BatchedNode) -> list[SampleAxis]:
    """List where the output can have its samples.

    A single sample that lies between two axes can join either, or any axis of size 1 there.
    """
    source = node.op.inputs[0]
    shape = node.op.output.shape
    exported = node.layout.batch.size
    before = node.layout.sample_axes[source].before(source.shape)
    starts = [prod(shape[:axis]) for axis in range(len(shape))]
    return [
        SampleAxis(axis, before // start)
        for axis, start in enumerate(starts)
        if start and before and before % start == 0 and start * shape[axis] % (before * exported) == 0
    ]


def _gives_by_itself(node: BatchedNode, arithmetic: ShapeArithmetic, sample_axis: SampleAxis) -> bool:
    op, layout = node.op, node.layout
    layout.sample_axes[op.output] = sample_axis
    return all(
        reshaped(target, layout.shape_at(op.inputs[0], count), op.attributes.flag("allowzero"))
        == layout.shape_at(op.output, count)
        for target, count in zip(arithmetic.at_the_probes(op.inputs[1]), PROBES, strict=True)
    )


def _target(node: BatchedNode, arithmetic: ShapeArithmetic, batch_axis: int) -> list[Size]:
    """Build the new target: a constant with -1 for the batch, unless other sizes are open."""
    op, layout, build = node.op, node.layout, node.build
    source = op.inputs[0]
    traced = values.integers(op.inputs[1])

    def size_as_exported(axis: int, fixed: int | None) -> Size:
        if fixed is not None:
            return fixed
        if traced[axis] == -1:
            return -1
        if traced[axis] == 0 and not op.attributes.flag("allowzero"):
            size = layout.sizes_of_one(build, source)[axis]
            return build.product(size, layout.batch.size) if axis == layout.sample_axes[source].axis else size
        return build.element(arithmetic.as_exported(node.step, op.inputs[1]), axis)

    sizes = [size_as_exported(axis, fixed) for axis, fixed in enumerate(layout.shapes.fixed_dims(op.output))]
    if -1 in sizes and sizes[batch_axis] != -1:
        sizes[batch_axis] = build.product(build.quotient(sizes[batch_axis], layout.batch.size), layout.count)
    else:
        sizes[batch_axis] = -1
    return sizes
