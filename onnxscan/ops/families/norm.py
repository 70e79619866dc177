"""Normalisation, softmax and losses. Work done once for a whole row or channel is left out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import prod

from onnx import TensorProto

from onnxscan.graph.ir import Dims, Operation, TensorType
from onnxscan.graph.signature import Role, Signature, affine, bias, data, optional, statistic
from onnxscan.ops.entry import MS, Cost, DetailedCost, FieldRule, Operator, counted_as, define
from onnxscan.ops.families.activation import FLOPS
from onnxscan.ops.families.quantisation import quantisers_of
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree, axis_in, unchanged

SOFTMAX = 5
"""Maximum, subtract, exp, sum, divide."""

STANDARDISE = 5
"""Sum, subtract, square, sum, divide."""

ROOT_MEAN_SQUARE = 3
"""Square, sum, divide."""


def blending(axes: Callable[[Operation, int], Iterable[int]]) -> FieldRule:
    """The field of an operator whose elements keep their places, and also depend on all others along some axes.

    `axes` takes the op and the rank.
    """

    def field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
        shape = op.outputs[output].shape
        return flow.blend(axes(op, len(shape))) if shape == flow.shape else flow.everywhere(shape)

    return field


def _operand_steps(op: Operation) -> int:
    """One step for each scale, shift, bias and skip connection that the op has."""
    return len(op.given(Role.AFFINE, Role.BIAS, Role.DATA)) - 1


@counted_as("FLOPs: 4 per element (rigl: 2), and 3 more in training mode")
def _batch_norm_cost(op: Operation) -> Cost:
    statistics = 3 if op.attributes.flag("training_mode") else 0
    return DetailedCost(flops=(4 + statistics) * op.output.size, rigl_flops=(2 + statistics) * op.output.size)


def _batch_norm_axes(op: Operation, rank: int) -> list[int]:
    return [0, *range(2, rank)] if op.attributes.flag("training_mode") else []


define(
    "BatchNormalization",
    Operator(
        inputs=Signature(data("X"), affine("scale"), affine("B"), statistic("input_mean"), statistic("input_var")),
        cost=_batch_norm_cost,
        field=blending(_batch_norm_axes),
    ),
)


@counted_as(f"FLOPs: {STANDARDISE} per element, 1 for each scale, shift, bias and skip, and a fused activation")
def _standardising(op: Operation) -> Cost:
    activation = FLOPS["Swish"] if op.attributes.flag("activation") else 0
    return Cost(flops=(STANDARDISE + _operand_steps(op) + activation) * op.output.size)


@counted_as(f"FLOPs: {ROOT_MEAN_SQUARE} per element, and 1 for each scale, bias and skip")
def _root_mean_square(op: Operation) -> Cost:
    return Cost(flops=(ROOT_MEAN_SQUARE + _operand_steps(op)) * op.output.size)


def _trailing_axes(op: Operation, rank: int) -> range:
    return range(axis_in(op.attributes.integer("axis", -1), rank), rank)


def _check_row_operands(op: Operation, row: Dims) -> None:
    """A scale or a shift has one value for each element of a row, or can be broadcast to the input."""
    for operand in [each for each in op.given(Role.AFFINE) if each.type.known and None not in row]:
        if operand.size != prod(filter(None, row)):
            for size, own in zip(reversed(op.inputs[0].dims), reversed(operand.shape), strict=False):
                agree(size, None if own == 1 else own, f"the sizes of the input and of {operand.name}")


def _rms_shape(op: Operation) -> list[TensorType]:
    x = op.input("X")
    _check_row_operands(op, x.dims[_trailing_axes(op, len(x.dims)).start :])
    return [x.type._replace(dtype=op.input("scale").dtype)]


def _instance_shape(op: Operation) -> list[TensorType]:
    for operand in op.given(Role.AFFINE):
        agree(op.inputs[0].dims[1], operand.size, f"the channels of the input and of {operand.name}")
    return unchanged(op)


def _layer_shape(op: Operation) -> list[TensorType]:
    """The result, two statistics of each row, and for a skip connection the sum."""
    x = op.inputs[0]
    reduced = _trailing_axes(op, len(x.dims))
    _check_row_operands(op, x.dims[reduced.start :])
    per_row = TensorType(
        op.attributes.integer("stash_type", TensorProto.FLOAT), x.dims[: reduced.start] + (1,) * len(reduced)
    )
    return [x.type, per_row, per_row, x.type]


_LAYER = Operator(
    inputs=Signature(data("X"), affine("Scale"), optional(affine("B"))),
    shape=_layer_shape,
    cost=_standardising,
    field=blending(_trailing_axes),
)
_RMS = replace(_LAYER, inputs=Signature(data("X"), affine("scale")), cost=_root_mean_square)
_GROUP = Operator(
    inputs=Signature(data("X"), affine("scale"), affine("bias")),
    shape=lambda op: [op.inputs[0].type] * 2,  # With a skip connection, the sum is a second output.
    cost=_standardising,
    field=blending(lambda op, rank: range(1, rank)),
)

define("LayerNormalization", _LAYER)
define("RMSNormalization", replace(_RMS, shape=_rms_shape))
define("SimplifiedLayerNormalization", _RMS)
define(
    MS + "SkipLayerNormalization",
    replace(
        _LAYER,
        inputs=Signature(
            data("input"), data("skip"), affine("gamma"), optional(affine("beta")), optional(bias("bias"))
        ),
    ),
)
define(
    MS + "SkipSimplifiedLayerNormalization",
    replace(_RMS, inputs=Signature(data("input"), data("skip"), affine("gamma"), optional(bias("bias")))),
)


@counted_as(f"FLOPs: {ROOT_MEAN_SQUARE} per element, 1 each for the scale and the gate, and the gate's activation")
def _gated_cost(op: Operation) -> Cost:
    gate = FLOPS["Sigmoid" if op.attributes.text("activation", "silu") == "sigmoid" else "Swish"]
    return Cost(flops=(ROOT_MEAN_SQUARE + 2 + gate) * op.output.size)


define(
    MS + "GatedRMSNorm",
    Operator(
        inputs=Signature(data("X"), affine("scale"), data("gate")),
        shape=unchanged,
        cost=_gated_cost,
        field=blending(lambda op, rank: [rank - 1]),
    ),
)
define("GroupNormalization", _GROUP)
define(MS + "GroupNorm", replace(_GROUP, inputs=Signature(data("X"), affine("gamma"), affine("beta"))))
define(
    MS + "SkipGroupNorm",
    replace(
        _GROUP,
        inputs=Signature(data("X"), affine("gamma"), affine("beta"), data("skip"), optional(bias("bias"))),
        field=None,
    ),
)
define(
    "InstanceNormalization",
    Operator(
        inputs=Signature(data("input"), affine("scale"), affine("B")),
        shape=_instance_shape,
        cost=_standardising,
        field=blending(lambda op, rank: range(2, rank)),
    ),
)
define(
    "MeanVarianceNormalization",
    Operator(
        inputs=Signature(data("X")),
        shape=unchanged,
        cost=_standardising,
        field=blending(lambda op, rank: op.attributes.integers("axes") or (0, 2, 3)),
    ),
)
define(
    "LpNormalization",
    Operator(
        inputs=Signature(data("input")),
        cost=_root_mean_square,
        field=blending(lambda op, rank: _trailing_axes(op, rank)[:1]),
    ),
)


@counted_as("FLOPs: size + 4 per element")
def _local_response(op: Operation) -> Cost:
    return Cost(flops=(op.attributes.integer("size") + 4) * op.output.size)


define("LRN", Operator(inputs=Signature(data("X")), cost=_local_response, field=blending(lambda op, rank: [1])))


def softmax_axes(op: Operation, rank: int) -> range:
    """Before opset 13, a softmax took all axes from `axis` on together."""
    if op.attributes.integer("opset", op.node.opset) < 13:
        return range(op.attributes.integer("axis", 1) % rank, rank)
    return _trailing_axes(op, rank)[:1]


def _softmax_shape(op: Operation) -> list[TensorType]:
    if op.node.opset >= 11:
        axis_in(op.attributes.integer("axis", 1 if op.node.opset < 13 else -1), len(op.inputs[0].dims))
    return unchanged(op)


@counted_as(f"FLOPs: {SOFTMAX} per element, and 1 for a bias")
def _softmax_cost(op: Operation) -> Cost:
    return Cost(flops=(SOFTMAX + _operand_steps(op)) * op.output.size)


_SOFTMAX = Operator(
    inputs=Signature(data("input")), shape=_softmax_shape, cost=_softmax_cost, field=blending(softmax_axes)
)

define(["Softmax", "LogSoftmax"], _SOFTMAX)
define(MS + "QLinearSoftmax", replace(_SOFTMAX, inputs=Signature(data("X"), *quantisers_of("x"), *quantisers_of("y"))))
define(MS + "BiasSoftmax", replace(_SOFTMAX, inputs=Signature(data("data"), data("bias")), field=None))


@counted_as("FLOPs: 2 per label, and 1 for a class weight")
def _likelihood_loss(op: Operation) -> Cost:
    return Cost(flops=(3 if op.has("weight") else 2) * op.input("target").size)


@counted_as(f"FLOPs: {SOFTMAX} per score, 2 per label, and 1 for a class weight")
def _cross_entropy(op: Operation) -> Cost:
    per_label = 3 if op.has("weights") else 2
    return Cost(flops=SOFTMAX * op.input("scores").size + per_label * op.input("labels").size)


define(
    "NegativeLogLikelihoodLoss",
    Operator(inputs=Signature(data("input"), data("target"), optional(data("weight"))), cost=_likelihood_loss),
)
define(
    "SoftmaxCrossEntropyLoss",
    Operator(inputs=Signature(data("scores"), data("labels"), optional(data("weights"))), cost=_cross_entropy),
)
