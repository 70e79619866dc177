"""The forms of standard operators that onnxruntime writes for providers which keep channels last.

Their weights keep the standard order.
"""

from dataclasses import replace

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.ops.entry import MS, OPERATORS, Operator, define
from onnxscan.ops.families import convolution, norm, pool, rearranging, sampling  # noqa: F401  # Varied here.
from onnxscan.ops.shapes import typed_as, unchanged

_DOMAIN = "com.ms.internal.nhwc."


def _last(key: str) -> Operator:
    return replace(OPERATORS[key], channels_last=True, demands=None)


for _name in ("Conv", "ConvTranspose", "QLinearConv", "MaxPool", "AveragePool", "LpPool", "Resize"):
    define(_DOMAIN + _name, _last(_name))
for _name in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
    define(_DOMAIN + _name, _last(_name))
define(_DOMAIN + "QLinearAveragePool", _last(MS + "QLinearAveragePool"))
define(
    _DOMAIN + "QLinearConvTranspose",
    replace(
        _last("ConvTranspose"),
        inputs=OPERATORS["QLinearConv"].inputs,
        shape=typed_as("y_zero_point", convolution.transposed_shape),
    ),
)
define(
    _DOMAIN + "BatchNormalization",
    replace(
        _last("BatchNormalization"),
        shape=unchanged,
        field=norm.blending(lambda op, rank: range(rank - 1) if op.attributes.flag("training_mode") else []),
    ),
)
define(
    _DOMAIN + "InstanceNormalization",
    replace(_last("InstanceNormalization"), shape=unchanged, field=norm.blending(lambda op, rank: range(1, rank - 1))),
)
define(_DOMAIN + "LRN", replace(_last("LRN"), shape=unchanged, field=norm.blending(lambda op, rank: [rank - 1])))


def _to_space_shape(op: Operation) -> list[TensorType]:
    (batch, height, width, depth), side = op.input("input").shape, op.attributes.integer("blocksize")
    return [TensorType(op.input("input").dtype, (batch, height * side, width * side, depth // side**2))]


def _to_depth_shape(op: Operation) -> list[TensorType]:
    (batch, height, width, depth), side = op.input("input").shape, op.attributes.integer("blocksize")
    return [TensorType(op.input("input").dtype, (batch, height // side, width // side, depth * side**2))]


def _sampled_shape(op: Operation) -> list[TensorType]:
    x = op.input("X")
    return [TensorType(x.dtype, (*op.input("grid").dims[:-1], x.dims[-1]))]


define(_DOMAIN + "DepthToSpace", replace(_last("DepthToSpace"), shape=_to_space_shape, field=None))
define(_DOMAIN + "SpaceToDepth", replace(_last("SpaceToDepth"), shape=_to_depth_shape, field=None))
define(_DOMAIN + "GridSample", replace(_last("GridSample"), shape=_sampled_shape))
