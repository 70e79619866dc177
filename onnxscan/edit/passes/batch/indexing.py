"""Indices that point into the axis of the samples. Exporters fold the batch's own index into them, as a constant."""

from onnx import TensorProto

from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import Size
from onnxscan.edit.passes.batch.layout import BatchedNode, SampleAxis
from onnxscan.ops.shapes import axis_in


def points_at_the_samples(node: BatchedNode) -> bool:
    """Whether the indices must say which sample they mean. A lookup in a table, or along another axis, need not."""
    op, sample_axes = node.op, node.layout.sample_axes
    if op.key not in ("Gather", "GatherND", "ScatterND") or not _lookups(node):
        return False
    data, indices = op.inputs[:2]
    if op.key == "ScatterND":
        return indices in sample_axes or data not in sample_axes or sample_axes[data].axis in _indexed_axes(node)
    if data not in sample_axes or sample_axes[data].axis < op.attributes.integer("batch_dims", 0):
        return False
    is_a_batch_index = _lookups(node)[0] == node.layout.batch.size or node.layout.has_its_own_axis(data)
    return indices in sample_axes or (
        sample_axes[data].axis in _indexed_axes(node) and (is_a_batch_index or len(data.shape) == 1)
    )


def _lookups(node: BatchedNode) -> tuple[int, ...]:
    shape = node.op.inputs[1].shape
    return shape if node.op.key == "Gather" else shape[:-1]


def _indexed_axes(node: BatchedNode) -> range:
    op = node.op
    if op.key == "Gather":
        axis = axis_in(op.attributes.integer("axis", 0), len(op.inputs[0].shape))
        return range(axis, axis + 1)
    shared = op.attributes.integer("batch_dims", 0)
    return range(shared, shared + op.inputs[1].shape[-1])


def index_each_sample(node: BatchedNode) -> None:
    """Give every sample the indices of the first, moved on to where its own part of the data starts."""
    op, sample_axes = node.op, node.layout.sample_axes
    axes = _indexed_axes(node)
    if op.attributes.integer("batch_dims", 0):
        raise CannotRewrite(f"{op} has batch_dims, and the samples lie on another axis", node.step.name)
    data = op.inputs[0]
    in_the_data = SampleAxis(
        sample_axes[data].axis if data in sample_axes and sample_axes[data].axis in axes else axes[0]
    )
    among_lookups = [
        sample_axes[x] for x in op.inputs[1:] if x in sample_axes and sample_axes[x].axis < len(_lookups(node))
    ]
    sample_axis = among_lookups[0] if among_lookups else SampleAxis(0)
    length = _size_for_one(node, 0, in_the_data.axis)
    count = _size_for_one(node, 1, sample_axis.axis)
    node.bring(0, in_the_data)
    for place in range(1, len(op.inputs)):
        node.bring(place, sample_axis)
    node.step.proto.input[1] = _moved_on(node, sample_axis, count, length, in_the_data.axis - axes[0])
    sample_axes[op.output] = (
        in_the_data if op.key == "ScatterND" else sample_axis._replace(axis=axes[0] + sample_axis.axis)
    )
    node.note("The indices point at each sample's own part.")


def _size_for_one(node: BatchedNode, place: int, axis: int) -> Size:
    tensor, layout, build = node.op.inputs[place], node.layout, node.build
    if tensor in layout.sample_axes:
        return layout.sizes_of_one(build, tensor)[axis]
    sizes = build.sizes_of(node.step.proto.input[place], layout.shapes.fixed_dims(tensor))
    return build.quotient(sizes[axis], layout.batch.size)


def _moved_on(node: BatchedNode, sample_axis: SampleAxis, count: Size, length: Size, component: int) -> str:
    """Build the indices, each moved on to its own sample's part of the data.

    A sample has `count` lookups on the sample axis, and `length` elements on the one that `component` indexes.
    """
    build, indices = node.build, node.op.inputs[1]
    value = build.cast(node.step.proto.input[1], indices.dtype, TensorProto.INT64)
    stride = build.vector([length if each == component else 0 for each in range(len(_indexed_axes(node)))])
    fixed = node.layout.shapes.fixed_value(indices)
    if fixed is None or (fixed < 0).any():  # A negative index counts from the end of its own sample.
        is_negative = build("Cast", build("Less", value, build.number(0)), to=TensorProto.INT64)
        value = build("Add", value, build("Mul", is_negative, stride))
    owners = node.owners(count, indices.shape[sample_axis.axis] // node.layout.batch.size, sample_axis)
    along = build.unsqueeze(owners, list(range(1, len(indices.shape) - sample_axis.axis)))
    return build("Add", value, build("Mul", along, stride))
