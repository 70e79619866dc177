"""Convolutions of any rank. Padded taps count, and one input element is read for each MAC."""

from dataclasses import replace
from math import prod

from onnx import TensorProto

from onnxscan.graph.attributes import Attributes
from onnxscan.graph.ir import Operation, Shape, TensorType
from onnxscan.graph.signature import Role, Signature, bias, control, data, optional, quantiser, weight
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, DetailedCost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families.activation import fused_activation
from onnxscan.ops.families.quantisation import quantisers_of
from onnxscan.ops.families.sampling import BILINEAR
from onnxscan.ops.feature_maps import channel_axis, channels_first, feature_map, slide, spatial_axes
from onnxscan.ops.layout import as_stored, summed_over
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree, typed_as
from onnxscan.ops.traffic import bias_adds, reads, writes
from onnxscan.ops.windows import Window, sliding_windows, transposed_windows

_FORMULA = "MACs: output elements × (C_in / groups) × kernel volume"


def _groups(op: Operation) -> int:
    return op.attributes.integer("group", 1)


def _kernel(op: Operation) -> Shape:
    """The weight's shape as outputs, inputs, then space. Only NhwcConv stores its channels last."""
    shape = op.given(Role.WEIGHT)[0].shape
    return (shape[0], shape[-1], *shape[1:-1]) if op.key == MS + "NhwcConv" else shape


def _windows(op: Operation) -> list[Window]:
    return sliding_windows(channels_first(op)[2:], _kernel(op)[2:], op.attributes, pool=False)


def convolution_shape(op: Operation) -> list[TensorType]:
    space = tuple(window.output for window in _windows(op))
    outputs, inputs_per_group = _kernel(op)[:2]
    agree(channels_first(op)[1], inputs_per_group * _groups(op), "the channels of the input and of the weight")
    return [feature_map(op, op.inputs[0].dtype, outputs, space)]


def convolution_cost(op: Operation, macs: int, extra_flops: int = 0) -> Cost:
    activation = fused_activation(op)
    flops = 2 * macs + extra_flops
    return DetailedCost(
        macs=macs,
        flops=flops + activation.standard,
        rigl_flops=flops + activation.rigl + bias_adds(op),
        dmas=macs + reads(op) - op.inputs[0].size + writes(op),
    )


@counted_as(f"{_FORMULA}; FLOPs: also what is fused in")
def _cost(op: Operation) -> Cost:
    residuals = op.given(Role.DATA)[1:]
    return convolution_cost(op, op.output.size * prod(_kernel(op)[1:]), len(residuals) * op.output.size)


def _through_channels(op: Operation, flow: Flow) -> Flow:
    axis = channel_axis(op)
    return flow.as_space(spatial_axes(op)).channels(axis, _groups(op), op.output.shape[axis])


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    if index == 0:
        return slide(op, _through_channels(op, flow), _windows(op), taps.sliding)
    is_residual = op.roles[index] is Role.DATA
    return flow.broadcast(op.output.shape) if is_residual else flow.everywhere(op.output.shape)


def _weight(op: Operation, index: int) -> WeightLayout:
    return summed_over(op, index, range(1, len(op.inputs[index].shape)))


def _channels_last_weight(op: Operation, index: int) -> WeightLayout:
    last = len(op.inputs[index].shape) - 1
    return summed_over(op, index, [last, *range(1, last)])


def _demands(attributes: Attributes, kernel: Shape, axis: int, rank: int) -> int | None:
    return kernel[1] * attributes.integer("group", 1) if axis == 1 else None


def _int32_shape(op: Operation) -> list[TensorType]:
    return [convolution_shape(op)[0]._replace(dtype=TensorProto.INT32)]


CONV = Operator(
    inputs=Signature(data("X"), weight("W"), optional(bias("B"))),
    kind=Kind.CONVOLUTION,
    shape=convolution_shape,
    cost=_cost,
    field=_field,
    weight=_weight,
)
_FUSED = replace(CONV, inputs=Signature(data("X"), weight("W"), optional(bias("B")), optional(data("Z"))))

define("Conv", replace(CONV, demands=_demands))
define(MS + "FusedConv", _FUSED)
define(MS + "NhwcFusedConv", replace(_FUSED, channels_last=True))
define(MS + "NhwcConv", replace(CONV, channels_last=True, weight=_channels_last_weight))
define(
    "ConvInteger",
    replace(
        CONV,
        inputs=Signature(
            data("x"),
            weight("w", zero_point="w_zero_point"),
            optional(quantiser("x_zero_point")),
            optional(quantiser("w_zero_point")),
        ),
        shape=_int32_shape,
    ),
)
define(
    ["QLinearConv", MS + "QLinearConv"],
    replace(
        CONV,
        inputs=Signature(
            data("x"),
            *quantisers_of("x"),
            weight("w", scale="w_scale", zero_point="w_zero_point"),
            *quantisers_of("w"),
            quantiser("y_scale"),
            quantiser("y_zero_point"),
            optional(bias("B")),
        ),
        shape=typed_as("y_zero_point", convolution_shape),
    ),
)


@counted_as(f"{_FORMULA}; FLOPs: also {BILINEAR} for each sampled tap, and 1 for a mask")
def _deformable_cost(op: Operation) -> Cost:
    filters, inputs_per_group, *kernel = op.input("W").shape
    sampled = op.output.size // filters * op.input("X").shape[1] * prod(kernel)
    per_tap = BILINEAR + 1 if op.has("mask") else BILINEAR
    return convolution_cost(op, op.output.size * inputs_per_group * prod(kernel), sampled * per_tap)


define(
    "DeformConv",
    replace(
        CONV,
        inputs=Signature(data("X"), weight("W"), data("offset"), optional(bias("B")), optional(data("mask"))),
        cost=_deformable_cost,
        field=None,
    ),
)


def _transposed_windows(op: Operation) -> list[Window]:
    attributes = op.attributes
    if "Pads" in op.signature.places and op.has("Pads"):
        attributes = Attributes(attributes, pads=tuple(values.integers(op.input("Pads"))))
    return transposed_windows(channels_first(op)[2:], _kernel(op)[2:], attributes)


def transposed_shape(op: Operation) -> list[TensorType]:
    space = tuple(window.output for window in _transposed_windows(op))
    inputs, outputs_per_group = _kernel(op)[:2]
    agree(channels_first(op)[1], inputs, "the channels of the input and of the weight")
    return [feature_map(op, op.inputs[0].dtype, outputs_per_group * _groups(op), space)]


@counted_as("MACs: input elements × (C_out / groups) × kernel volume")
def _transposed_cost(op: Operation) -> Cost:
    """Each input element is scattered through the kernel into every output channel of its group."""
    return convolution_cost(op, op.inputs[0].size * prod(_kernel(op)[1:]))


def _transposed_workspace(op: Operation) -> int:
    """A column for each input position, one group and sample at a time."""
    return op.output.bytes_of(prod(_kernel(op)[1:]) * prod(op.inputs[0].shape[axis] for axis in spatial_axes(op)))


def _transposed_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    if index:
        return flow.everywhere(op.output.shape)
    return slide(op, _through_channels(op, flow), _transposed_windows(op), taps.scattered)


def _transposed_weight(op: Operation, index: int) -> WeightLayout:
    """An output channel belongs to one group of the input channels, so the groups get an axis of their own."""
    shape = _kernel(op)
    kernel, summed = summed_over(op, index, [0, *range(2, len(shape))])
    if len(as_stored(op.inputs[index]).shape) != len(shape):
        return WeightLayout(kernel, summed)
    grouped = kernel.reshape((_groups(op), kernel.shape[0] // _groups(op), *kernel.shape[1:]))
    return WeightLayout(grouped, tuple(axis + 1 for axis in summed))


_TRANSPOSED = Operator(
    inputs=Signature(data("X"), weight("W"), optional(bias("B"))),
    kind=Kind.CONVOLUTION,
    shape=transposed_shape,
    cost=_transposed_cost,
    workspace=_transposed_workspace,
    field=_transposed_field,
    weight=_transposed_weight,
    demands=lambda attributes, kernel, axis, rank: kernel[0] if axis == 1 else None,
)

define("ConvTranspose", _TRANSPOSED)
define(
    MS + "ConvTransposeWithDynamicPads",
    replace(_TRANSPOSED, inputs=Signature(data("X"), weight("W"), optional(control("Pads")), optional(bias("B")))),
)
