"""Operators that ONNX tried out and dropped. Old converters wrote them, and onnxruntime still runs them."""

from dataclasses import replace

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, data
from onnxscan.ops.entry import OPERATORS, Operator, define
from onnxscan.ops.families import slicing  # noqa: F401  # Its entry for Slice is used here.
from onnxscan.ops.families.activation import FLOPS, activation
from onnxscan.ops.families.elementwise import per_element, pointwise
from onnxscan.ops.families.lookup import taking
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import unchanged

_SCALE = Operator(inputs=Signature(data("input")), shape=unchanged, cost=per_element(1), field=pointwise)

define("Scale", _SCALE)
define(["Affine", "ImageScaler"], replace(_SCALE, cost=per_element(2)))
define("ScaledTanh", activation(FLOPS["Tanh"] + 2))
define("ParametricSoftplus", activation(FLOPS["Softplus"] + 2))
define("DynamicSlice", OPERATORS["Slice"])


def _crop_shape(op: Operation) -> list[TensorType]:
    batch, channels, height, width = op.input("input").shape
    left, top, right, bottom = op.attributes.integers("border", required=True)
    rows, columns = op.attributes.integers("scale") or (height - top - bottom, width - left - right)
    if top + rows > height or left + columns > width:
        raise Mismatch("its window reaches beyond the image")
    return [TensorType(op.input("input").dtype, (batch, channels, rows, columns))]


def _crop_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    left, top, _, _ = op.attributes.integers("border")
    return flow.window(2, taps.shifted(top), op.output.shape[2]).window(3, taps.shifted(left), op.output.shape[3])


define("Crop", Operator(inputs=Signature(data("input")), shape=_crop_shape, cost=taking, field=_crop_field))
