"""The operators of onnxruntime's CPU optimiser that keep their channels in blocks, padded with zeros.

A block has 8 or 16 channels, by the machine that saved the file. No attribute says which: only the weights show it.
"""

from dataclasses import replace

import numpy as np

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, bias, data, optional, weight
from onnxscan.graph.stream import of_array
from onnxscan.graph.weights import Array, WeightsUnavailable
from onnxscan.ops.entry import MS, OPERATORS, Operator, WeightLayout, define
from onnxscan.ops.families import pool, sampling  # noqa: F401  # Their entries are varied here.
from onnxscan.ops.families.convolution import CONV, convolution_shape
from onnxscan.ops.feature_maps import channels_first, feature_map
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.streams import stream_of
from onnxscan.ops.traffic import COPY

_DOMAIN = MS + "nchwc."
_NARROW, _WIDE = 8, 16


def _padded(channels: int, block: int) -> int:
    return -(-channels // block) * block


def _entering_shape(op: Operation) -> list[TensorType]:
    """With narrow blocks, until a convolution shows that they are wide."""
    batch, channels, *space = channels_first(op)
    return [TensorType(op.input("X").dtype, (batch, channels and _padded(channels, _NARROW), *space))]


def _entering_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    if op.attributes.flag("channels_last"):
        last = len(flow.shape) - 1
        flow.transpose((0, last, *range(1, last)))
    return flow.window(1, taps.shifted(0), op.output.shape[1])


def _leaving_shape(op: Operation) -> list[TensorType]:
    _, padded, *space = op.input("X").dims
    channels = op.attributes.integer("channels")
    if padded is not None and channels > padded:
        raise Mismatch(f"it cannot take {channels} channels out of {padded}")
    return [feature_map(op, op.input("X").dtype, channels, tuple(space))]


def _leaving_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    flow.window(1, taps.shifted(0), op.attributes.integer("channels"))
    return flow.transpose((0, *range(2, len(flow.shape)), 1)) if op.attributes.flag("channels_last") else flow


_X = Signature(data("X"))

define(
    _DOMAIN + "ReorderInput",
    Operator(inputs=_X, shape=_entering_shape, cost=COPY, field=_entering_field, reusable=False),
)
define(_DOMAIN + "ReorderOutput", Operator(inputs=_X, shape=_leaving_shape, cost=COPY, field=_leaving_field))


def _convolution_shape(op: Operation) -> list[TensorType]:
    """This also corrects the ReorderInput before it, if the weight is for wide blocks."""
    x, wanted = op.input("X"), op.input("W").shape[1] * op.attributes.integer("group", 1)
    batch, channels, *space = x.dims
    if x.producer and x.producer.key == _DOMAIN + "ReorderInput" and channels and _padded(channels, _WIDE) == wanted:
        x.type = TensorType(x.dtype, (batch, wanted, *space))
    return convolution_shape(op)


def _unblocked(stored: Array, block: int) -> Array:
    """The weight as outputs × inputs × taps. Fewer inputs than a block holds are not blocked."""
    outputs, inputs = stored.shape[:2]
    inner = block if inputs >= block else 1
    blocks = stored.reshape(outputs // block, inputs // inner, -1, inner, block)
    return blocks.transpose(0, 4, 1, 3, 2).reshape(outputs, inputs, -1)


def _regularity(kernel: Array) -> tuple[bool, int, int]:
    """Whether every four inputs have two zeros, the outputs that are all zero, and the fours that are."""
    outputs, inputs, positions = kernel.shape
    is_zero = kernel == 0
    fours = is_zero[:, : inputs // 4 * 4].reshape(outputs, inputs // 4, 4, positions).sum(2)
    return bool((fours >= 2).all()), int(is_zero.all((1, 2)).sum()), int(np.count_nonzero(fours == 4))


def _weight(op: Operation, index: int) -> WeightLayout:
    """If both sizes of block fit, the wrong one scatters any pattern in the zeros, so the more regular one holds."""
    stored = stream_of(op.input("W")).whole()
    outputs, inputs = stored.shape[:2]
    fitting = [block for block in (_NARROW, _WIDE) if outputs % block == 0 and (inputs < block or inputs % block == 0)]
    if not fitting:
        raise WeightsUnavailable(f"its channels are not in blocks of {_NARROW} or {_WIDE}")
    return WeightLayout(of_array(max((_unblocked(stored, block) for block in fitting), key=_regularity)), summed=(1, 2))


define(
    _DOMAIN + "Conv",
    replace(
        CONV,
        inputs=Signature(data("X"), weight("W"), optional(bias("B")), optional(data("Sum"))),
        shape=_convolution_shape,
        weight=_weight,
        reusable=False,
    ),
)
for _name in ("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"):
    define(_DOMAIN + _name, OPERATORS[_name])


def _upsampled_shape(op: Operation) -> list[TensorType]:
    x, scales = op.input("X"), op.attributes.integers("scales", required=True)
    return [TensorType(x.dtype, tuple(size and size * scale for size, scale in zip(x.dims, scales, strict=True)))]


def _upsampled_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    is_asymmetric = op.attributes.text("coordinate_transformation_mode", "asymmetric") == "asymmetric"
    for axis, (old, new) in enumerate(zip(flow.shape, op.output.shape, strict=True)):
        if old != new:
            flow.as_space([axis]).window(
                axis, taps.resampling(op, old, new, new / old, is_asymmetric), new, sliding=True
            )
    return flow


define(_DOMAIN + "Upsample", replace(OPERATORS["Upsample"], inputs=_X, shape=_upsampled_shape, field=_upsampled_field))
