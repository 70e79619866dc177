"""A node that computes all samples at once, because they lie along one of its lanes."""

from collections.abc import Iterator
from math import prod

import numpy as np
from onnx import TensorProto

from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import TO_THE_END, Size
from onnxscan.edit.passes.batch.layout import BatchedNode, SampleAxis
from onnxscan.edit.protos import set_attribute, set_input
from onnxscan.graph.ir import ABSENT
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.lanes import Lane, lanes_of, sliced_axes, squeezed_axes
from onnxscan.ops.shapes import axes_in

_TRANSPOSING = 8
"""How much dearer it is to move the samples in memory than to give them another axis."""


def side_by_side(node: BatchedNode) -> None:
    op, sample_axes = node.op, node.layout.sample_axes
    batched = [place for place, x in enumerate(op.inputs) if x in sample_axes and op.roles[place] is not Role.TYPE]
    lanes = [lane for lane in lanes_of(op) if all(place in lane.inputs for place in batched)]
    if not lanes:
        raise CannotRewrite(f"{op} has no axis along which it could keep several samples apart", node.step.name)
    choices = [(lane, outer) for lane in lanes for outer in _outers(node, lane, batched)]
    lane, outer = min(choices, key=lambda choice: _cost(node, choice[0], choice[1], batched))
    size = _size_for_one(node, lane)
    for place, axis in lane.inputs.items():
        if _is_whole(node, lane, place):
            if place in batched or not lane.broadcasts or _length(node, lane) > 1:
                node.bring(place, SampleAxis(axis, outer))
        elif place in batched:
            _stretch(node, place, SampleAxis(axis, outer), size, _length(node, lane))
    outputs = zip(op.outputs, lane.outputs, strict=True)
    sample_axes.update({tensor: SampleAxis(axis, outer) for tensor, axis in outputs if tensor is not ABSENT})
    _free_the_axis(node, lane)


def _length(node: BatchedNode, lane: Lane) -> int:
    """Give the length of the lane, as exported."""
    return next(x.shape[axis] for x, axis in zip(node.op.outputs, lane.outputs, strict=True) if x is not ABSENT)


def _is_whole(node: BatchedNode, lane: Lane, place: int) -> bool:
    """Whether an input has the lane's whole length. Otherwise it is broadcast along the lane."""
    axis = lane.inputs[place]
    return (node.op.inputs[place].shape[axis] if axis >= 0 else 1) == _length(node, lane)


def _outers(node: BatchedNode, lane: Lane, batched: list[int]) -> Iterator[int]:
    """Yield each `outer` on the lane that leaves some input where it is in memory, and then 1, for its start."""
    for place in [each for each in batched if lane.inputs[each] >= 0 and _is_whole(node, lane, each)]:
        tensor = node.op.inputs[place]
        before = node.layout.sample_axes[tensor].before(tensor.shape)
        start = prod(tensor.shape[: lane.inputs[place]])
        if start and before and before % start == 0 and _length(node, lane) % (before // start) == 0:
            yield before // start
    yield 1


def _cost(node: BatchedNode, lane: Lane, outer: int, batched: list[int]) -> tuple[int, bool]:
    """Count the elements that have to move. Among equals, an axis of their own is best for the samples."""
    moved = 0
    for place in batched:
        tensor = node.op.inputs[place]
        sample_axis = node.layout.sample_axes[tensor]
        wanted = SampleAxis(lane.inputs[place], outer if _is_whole(node, lane, place) else 1)
        before = wanted.before(tensor.shape) if wanted.axis >= 0 else 1
        if sample_axis != wanted:
            moved += max(1, tensor.size) * (1 if sample_axis.before(tensor.shape) == before else _TRANSPOSING)
    return moved, _length(node, lane) != node.layout.batch.size


def _size_for_one(node: BatchedNode, lane: Lane) -> Size:
    """Give the lane's length for one sample, which only an input that has to be stretched needs."""
    layout = node.layout
    if all(_is_whole(node, lane, place) or node.op.inputs[place] not in layout.sample_axes for place in lane.inputs):
        return 1
    place = next(each for each in lane.inputs if _is_whole(node, lane, each))
    tensor, axis = node.op.inputs[place], lane.inputs[place]
    if tensor in layout.sample_axes:
        return layout.sizes_of_one(node.build, tensor)[axis]
    return node.build.sizes_of(node.step.proto.input[place], layout.shapes.fixed_dims(tensor))[axis]


def _stretch(node: BatchedNode, place: int, sample_axis: SampleAxis, size: Size, traced: int) -> None:
    """Repeat an input's one element for each sample where the others have several, as for a mask beside the heads."""
    node.bring(place, SampleAxis(sample_axis.axis))
    inputs = node.step.proto.input
    inputs[place] = node.build(
        "Gather", inputs[place], node.owners(size, traced, sample_axis), axis=max(0, sample_axis.axis)
    )
    node.note("A sample's value is repeated for the heads or windows that share its axis.")


def _free_the_axis(node: BatchedNode, lane: Lane) -> None:
    """Take the length of the lane out of the node's settings, where they hold it."""
    op, proto = node.op, node.step.proto
    axis = lane.outputs[0]
    if op.key == "Expand" and (element := axis - len(op.output.shape) + op.inputs[1].size) >= 0:
        _set_element(node, 1, element, 1)
    elif op.key == "Resize" and op.node.opset >= 11 and op.has("sizes") and op.input("sizes").size:
        axes = axes_in(op.attributes.integers("axes") or range(len(op.output.shape)), len(op.output.shape))
        if axis in axes:
            _set_element(node, 3, axes.index(axis), node.build.size_of(proto.input[0], axis))
    elif op.key == "Slice" and axis in sliced_axes(op):
        _take_the_whole_axis(node, sliced_axes(op).index(axis))
    elif op.key == "Squeeze" and not values.operand(op, "axes"):
        node.note("A Squeeze names its axes, so that it leaves a batch of 1.")
        if not squeezed_axes(op):
            proto.op_type = "Identity"
            del proto.input[1:], proto.attribute[:]
        elif op.node.opset >= 13:
            set_input(proto, 1, node.build.vector(squeezed_axes(op)))
        else:
            set_attribute(proto, "axes", squeezed_axes(op))


def _take_the_whole_axis(node: BatchedNode, element: int) -> None:
    for place, name, bound in ((1, "starts", 0), (2, "ends", TO_THE_END)):
        if node.op.node.opset >= 10:
            is_int64 = values.value(node.op.inputs[place]).dtype == np.int64
            _set_element(node, place, element, bound if is_int64 else min(bound, np.iinfo(np.int32).max))
        else:
            bounds = list(node.op.attributes.integers(name))
            set_attribute(node.step.proto, name, [*bounds[:element], bound, *bounds[element + 1 :]])


def _set_element(node: BatchedNode, place: int, element: int, size: Size) -> None:
    build = node.build
    tensor = node.op.inputs[place]
    inputs = node.step.proto.input
    fixed = node.layout.shapes.fixed_sizes(tensor)
    if fixed[element] == size:
        return
    node.note(f"The batch is taken out of the sizes of {node.op.key}.")
    int64 = TensorProto.INT64
    given = build.cast(inputs[place], tensor.dtype, int64)
    sizes = [build.element(given, each) if known is None else known for each, known in enumerate(fixed)]
    inputs[place] = build.cast(build.vector([*sizes[:element], size, *sizes[element + 1 :]]), int64, tensor.dtype)
