"""What became of an operator's attributes and inputs from one version to the next, and how to undo that."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, helper

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.nodes import TO_THE_END, OpsetBuilder, Size
from onnxscan.edit.protos import drop_attributes, set_attribute, set_input
from onnxscan.edit.shapes import Shapes
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation
from onnxscan.ops.shapes import axes_in, axis_in


class NoOlderForm(Exception):
    """A node cannot be written in the older opset. The message says what it has, as in "axes that are computed"."""


class Lowered(NamedTuple):
    """A node on its way to an older opset."""

    editor: Editor
    step: Step
    op: Operation
    shapes: Shapes
    build: OpsetBuilder
    """Adds nodes of the older opset before it."""

    @property
    def rank(self) -> int:
        return len(self.op.inputs[0].dims)

    def input(self, place: int) -> str:
        return str(self.step.proto.input[place]) if place < len(self.step.proto.input) else ""

    def take_integers(self, place: int, what: str) -> list[int]:
        """Remove the input, and give its values."""
        if not self.input(place):
            set_input(self.step.proto, place, "")
            return []
        value = self.shapes.fixed_value(self.op.inputs[place])
        if value is None:
            raise NoOlderForm(f"{what} that only a run knows")
        set_input(self.step.proto, place, "")
        return [int(each) for each in value.flat]

    def become(self, op_type: str, *inputs: str) -> None:
        self.step.proto.op_type = op_type
        self.step.proto.input[:] = inputs
        del self.step.proto.attribute[:]


def _reduction(node: Lowered) -> None:
    op = node.op
    axes = node.take_integers(1, "axes")
    drop_attributes(node.step.proto, "noop_with_empty_axes")
    if axes:
        set_attribute(node.step.proto, "axes", axes)
    elif op.attributes.flag("noop_with_empty_axes"):  # Each element is reduced by itself.
        node.step.proto.input[0] = node.build.unsqueeze(node.input(0), [0])
        set_attribute(node.step.proto, "axes", [0])
        set_attribute(node.step.proto, "keepdims", 0)


def _axes_as_an_attribute(node: Lowered) -> None:
    has_axes = bool(node.input(1))
    if axes := node.take_integers(1, "axes"):
        set_attribute(node.step.proto, "axes", axes)
    elif has_axes and node.op.key == "Unsqueeze":
        node.become("Identity", node.input(0))


def _split_without_a_count(node: Lowered) -> None:
    """Write out the lengths of unequal parts, since only from opset 18 on may the last part be shorter."""
    drop_attributes(node.step.proto, "num_outputs")
    if node.input(1):
        return
    build = node.build
    count = len(node.op.outputs)
    axis = axis_in(node.op.attributes.integer("axis", 0), node.rank)
    length = node.shapes.fixed_dims(node.op.inputs[0])[axis]
    if length is not None and length % count == 0:
        return
    if length is not None:
        part = -(-length // count)
        parts: list[Size] = [*[part] * (count - 1), length - part * (count - 1)]
    else:
        whole = build.size_of(node.input(0), axis)
        longer = build.quotient(build("Add", whole, build.vector([count - 1])), count)
        parts = [*[longer] * (count - 1), build("Sub", whole, build.vector([build.product(longer, count - 1)]))]
    if build.opset >= 13:
        set_input(node.step.proto, 1, build.vector(parts))
    elif length is None:
        raise NoOlderForm("parts whose lengths only a run knows")
    else:
        set_attribute(node.step.proto, "split", parts)


def _split_by_an_attribute(node: Lowered) -> None:
    if parts := node.take_integers(1, "parts"):
        set_attribute(node.step.proto, "split", parts)


def _reshape(node: Lowered) -> None:
    """Drop allowzero. Without it a 0 copies the input's size, so -1 takes its place, which comes to 0 too."""
    drop_attributes(node.step.proto, "allowzero")
    if not node.op.attributes.flag("allowzero"):
        return
    build = node.build
    sizes = node.shapes.fixed_sizes(node.op.inputs[1])
    if sizes.count(0) > 1:
        raise NoOlderForm("allowzero and several sizes of 0")
    if -1 not in sizes and (None in sizes or 0 in sizes):
        is_zero = build("Equal", node.input(1), build.number(0))
        node.step.proto.input[1] = build("Where", is_zero, build.number(-1), node.input(1))


def _shape(node: Lowered) -> None:
    start, end = node.op.attributes.integer("start", 0), node.op.attributes.integer("end", TO_THE_END)
    drop_attributes(node.step.proto, "start", "end")
    if (start, end) != (0, TO_THE_END):
        build = node.build
        node.become("Slice", build("Shape", node.input(0)), build.vector([start]), build.vector([end]))


def _for_all_axes(node: Lowered, given: str, axes: Sequence[int], others: str, halves: int = 1) -> str:
    """Fill up a vector for some axes from one that has an element for every axis."""
    count = halves * len(axes)
    places = [
        half * len(axes) + axes.index(axis) if axis in axes else count + half * node.rank + axis
        for half in range(halves)
        for axis in range(node.rank)
    ]
    return node.build("Gather", node.build("Concat", given, others, axis=0), node.build.vector(places))


def _pad_of_all_axes(node: Lowered) -> None:
    if axes := axes_in(node.take_integers(3, "axes"), node.rank) if node.input(3) else []:
        zeros = node.build.vector([0] * 2 * node.rank)
        node.step.proto.input[1] = _for_all_axes(node, node.input(1), axes, zeros, halves=2)
    set_input(node.step.proto, 3, "")


def _pad_without_wrapping(node: Lowered) -> None:
    if node.op.attributes.text("mode", "constant") != "wrap":
        return
    axes = axes_in(node.take_integers(3, "axes") or range(node.rank), node.rank)
    build = node.build
    value = node.input(0)
    pads = node.take_integers(1, "pads")
    if min(pads) < 0:
        raise NoOlderForm("negative pads in the mode wrap")
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if before or after:
            length = build.reshape(build.size_of(value, axis), [])
            places = build("Range", build.number(-before), build("Add", length, build.number(after)), build.number(1))
            value = build("Gather", value, build("Mod", places, length), axis=axis)
    node.become("Identity", value)


def _resize_of_all_axes(node: Lowered) -> None:
    op, build, proto = node.op, node.build, node.step.proto
    axes = axes_in(op.attributes.integers("axes"), node.rank)
    drop_attributes(proto, "axes")
    given = [place for place in range(1, len(op.inputs)) if node.input(place) and op.inputs[place].size]
    if not axes:
        return
    for place in given:
        if place == 1:
            whole = helper.make_tensor("", op.inputs[1].dtype, [2 * node.rank], [0] * node.rank + [1] * node.rank)
            proto.input[1] = _for_all_axes(node, node.input(1), axes, build("Constant", value=whole), halves=2)
        else:
            others = build.constant([1] * node.rank) if place == 2 else build("Shape", node.input(0))
            proto.input[place] = _for_all_axes(node, node.input(place), axes, others)


def _resize_with_all_inputs(node: Lowered) -> None:
    for place in [place for place in (1, 2) if not node.input(place)]:
        set_input(node.step.proto, place, node.build.constant([]))


def _grid_sample(node: Lowered) -> None:
    if node.rank != 4:
        raise NoOlderForm("other than two spatial axes")
    mode = node.op.attributes.text("mode", "linear")
    set_attribute(node.step.proto, "mode", {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode))


def _roi_align(node: Lowered) -> None:
    if node.op.attributes.text("coordinate_transformation_mode", "half_pixel") != "output_half_pixel":
        raise NoOlderForm("half_pixel coordinates")
    drop_attributes(node.step.proto, "coordinate_transformation_mode")


def _fourier_transform(node: Lowered) -> None:
    axis = (node.take_integers(2, "an axis") or [-2])[0]
    set_attribute(node.step.proto, "axis", axis_in(axis, node.rank))


def _along_one_axis(node: Lowered) -> None:
    """Move the axis to the end, since before opset 13 Softmax and its kin run over all axes from theirs on."""
    axis = axis_in(node.op.attributes.integer("axis", -1), node.rank)
    last = node.rank - 1
    set_attribute(node.step.proto, "axis", last)
    if axis != last:
        order = [{axis: last, last: axis}.get(each, each) for each in range(node.rank)]
        node.step.proto.input[0] = node.build("Transpose", node.input(0), perm=order)
        node.editor.change_output(node.step, 0, lambda build, value: build("Transpose", value, perm=order))


def _pool_without_dilations(node: Lowered) -> None:
    if set(node.op.attributes.integers("dilations")) <= {1}:
        drop_attributes(node.step.proto, "dilations")


def _dropout(node: Lowered) -> None:
    if any(node.take_integers(2, "a training mode")):
        raise NoOlderForm("the training mode")
    if any(mask in node.step.scope.reads() for mask in node.step.proto.output[1:]):
        raise NoOlderForm("a mask that is read")
    set_input(node.step.proto, 1, "")
    drop_attributes(node.step.proto, "seed")


def _constant(node: Lowered) -> None:
    (attribute,) = node.step.proto.attribute
    if node.op.node.stored and attribute.type not in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
        del node.step.proto.attribute[:]
        set_attribute(node.step.proto, "value", node.op.node.stored.proto)


def _quantiser_of_one_scale(node: Lowered) -> None:
    if node.op.inputs[1].size > 1:
        raise NoOlderForm("a scale for each channel")
    drop_attributes(node.step.proto, "axis")


def _typed_by_its_inputs(node: Lowered) -> None:
    """Drop output_dtype. A quantiser's output then has its zero point's type, and a dequantiser's its scale's."""
    op = node.op
    if op.key == "QuantizeLinear" and op.attributes.get("output_dtype") and not node.input(2):
        dtype = helper.tensor_dtype_to_np_dtype(op.output.dtype)
        set_input(node.step.proto, 2, node.build.constant(np.zeros(op.inputs[1].shape), dtype.type))
    elif op.key == "DequantizeLinear" and op.output.dtype != op.inputs[1].dtype:
        raise NoOlderForm("an output of another type than its scale")
    drop_attributes(node.step.proto, "output_dtype")


def _gemm_of_matrices(node: Lowered) -> None:
    if node.rank != 2:
        raise NoOlderForm("an input that is no matrix")


def _remainder_of_integers(node: Lowered) -> None:
    if node.op.output.dtype in dtypes.FLOATS and not node.op.attributes.flag("fmod"):
        raise NoOlderForm("floats without fmod=1")


def _without(name: str) -> Callable[[Lowered], None]:
    """Make a rule that drops an attribute which matters only to types that the older opset lacks."""
    return lambda node: drop_attributes(node.step.proto, name)


_REDUCTIONS = "L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"

OLDER_FORMS: dict[tuple[str, int], Callable[[Lowered], None]] = {
    **{(f"Reduce{name}", 18): _reduction for name in _REDUCTIONS},
    **{(name, 13): _along_one_axis for name in ("Softmax", "LogSoftmax", "Hardmax")},
    **{(name, 19): _without("saturate") for name in ("Cast", "CastLike", "QuantizeLinear")},
    **{(name, 24): _without("round_mode") for name in ("Cast", "CastLike")},
    ("AveragePool", 19): _pool_without_dilations,
    ("Constant", 12): _constant,
    ("DFT", 20): _fourier_transform,
    ("DequantizeLinear", 13): _quantiser_of_one_scale,
    ("DequantizeLinear", 23): _typed_by_its_inputs,
    ("Dropout", 12): _dropout,
    ("Gemm", 29): _gemm_of_matrices,
    ("Mod", 28): _remainder_of_integers,
    ("GridSample", 20): _grid_sample,
    ("LpPool", 18): _pool_without_dilations,
    ("Pad", 18): _pad_of_all_axes,
    ("Pad", 19): _pad_without_wrapping,
    ("QuantizeLinear", 13): _quantiser_of_one_scale,
    ("QuantizeLinear", 21): _typed_by_its_inputs,
    ("ReduceSum", 13): _reduction,
    ("Reshape", 14): _reshape,
    ("Resize", 13): _resize_with_all_inputs,
    ("Resize", 18): _resize_of_all_axes,
    ("RoiAlign", 16): _roi_align,
    ("Shape", 15): _shape,
    ("Split", 13): _split_by_an_attribute,
    ("Split", 18): _split_without_a_count,
    ("Squeeze", 13): _axes_as_an_attribute,
    ("Unsqueeze", 13): _axes_as_an_attribute,
}
"""The rules, by the operator and the opset that changed it. Any other version only added types or attributes."""
