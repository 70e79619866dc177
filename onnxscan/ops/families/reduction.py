"""Reductions, running sums, searches and sorts."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Operation, Origin, TensorType
from onnxscan.graph.signature import Signature, control, data, inspected, optional, other
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, CostRule, Operator, counted_as, define
from onnxscan.ops.families.elementwise import per_element, per_input_element
from onnxscan.ops.families.norm import blending, softmax_axes
from onnxscan.ops.families.quantisation import quantisers_of
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import axes_in, axis_in


def _summing(flops: int) -> CostRule:
    """Summing n elements takes n − 1 additions. A last step, such as a mean's division, would make up for the one."""
    formula = f"FLOPs: {flops} per input element, less 1 per output element"
    return CostRule(formula, lambda op: Cost(flops=max(0, flops * op.inputs[0].size - op.output.size)))


def _along(op: Operation, flow: Flow, axes: list[int]) -> Flow:
    axes = axes_in(axes, len(flow.shape))
    if op.attributes.flag("keepdims", default=True):
        return flow.collapse(axes, op.output.shape)
    return flow.without(axes, op.output.shape)


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    axes = values.operand(op, "axes")
    if not axes and not op.attributes.flag("noop_with_empty_axes"):
        axes = list(range(len(flow.shape)))
    return _along(op, flow, axes)


def _search_shape(op: Operation) -> list[TensorType]:
    """onnxruntime also searches a scalar, which onnx refuses."""
    return by_onnx(op) if op.input("data").dims else [TensorType(TensorProto.INT64, ())]


def _search_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    return _along(op, flow, [op.attributes.integer("axis", 0)])


def _quantised_mean_shape(op: Operation) -> list[TensorType]:
    x = op.input("data")
    axes = axes_in(op.attributes.integers("axes", required=True), len(x.dims))
    if op.attributes.flag("keepdims"):
        return [TensorType(x.dtype, tuple(1 if axis in axes else size for axis, size in enumerate(x.dims)))]
    return [TensorType(x.dtype, tuple(size for axis, size in enumerate(x.dims) if axis not in axes))]


_SUM = Operator(inputs=Signature(data("data"), optional(control("axes"))), cost=_summing(1), field=_field)

define(["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"], _SUM)
define(["ReduceMean", "ReduceLogSum"], replace(_SUM, cost=per_input_element(1)))
define(["ReduceL1", "ReduceSumSquare"], replace(_SUM, cost=_summing(2)))
define(["ReduceL2", "ReduceLogSumExp"], replace(_SUM, cost=per_input_element(2)))
define(["ArgMax", "ArgMin"], replace(_SUM, inputs=Signature(data("data")), shape=_search_shape, field=_search_field))
define(
    MS + "QLinearReduceMean",
    Operator(
        inputs=Signature(data("data"), *quantisers_of("data"), *quantisers_of("reduced")),
        shape=_quantised_mean_shape,
        cost=per_input_element(1),
    ),
)
define(
    ["CumSum", "CumProd"],
    Operator(
        inputs=Signature(data("x"), other("axis")),
        cost=per_element(1),
        field=blending(lambda op, rank: axes_in(values.integers(op.input("axis")), rank)),
    ),
)
define("LogCumSumExp", Operator(inputs=Signature(data("X")), cost=per_element(3)))


def _log2(count: int) -> int:
    return max(1, (count - 1).bit_length())


def _sized_by_values(op: Operation) -> list[TensorType]:
    types = by_onnx(op)
    if op.origin is Origin.DATA:
        return types
    results = values.evaluate(op, [values.value(op.input("X"))])
    return [tensor_type._replace(dims=np.shape(result)) for tensor_type, result in zip(types, results, strict=False)]


def _top_k_shape(op: Operation) -> list[TensorType]:
    """onnxruntime also takes a k of 0, which onnx refuses."""
    x = op.input("X")
    dims, axis = list(x.dims), axis_in(op.attributes.integer("axis", -1), len(x.dims))
    [k] = values.integers(op.input("K")) if op.has("K") else [op.attributes.integer("k")]
    if (length := dims[axis]) is not None and k > length:
        raise Mismatch(f"it cannot take the top {k} of {length}")
    dims[axis] = k
    return [TensorType(x.dtype, tuple(dims)), TensorType(TensorProto.INT64, tuple(dims))]


@counted_as("FLOPs: ⌈log2 k⌉ comparisons per input element, at least 1")
def _top_k(op: Operation) -> Cost:
    return Cost(flops=op.input("X").size * _log2(op.output.shape[op.attributes.integer("axis", -1)]))


@counted_as("FLOPs: ⌈log2 n⌉ comparisons for each of n input elements")
def _unique(op: Operation) -> Cost:
    return Cost(flops=op.input("X").size * _log2(op.input("X").size))


@counted_as("FLOPs: ⌈log2 boxes⌉ per score, and 12 for each pair of a kept box and any box")
def _suppression(op: Operation) -> Cost:
    boxes = op.input("boxes").shape[1]
    return Cost(flops=op.input("scores").size * _log2(boxes) + 12 * op.output.shape[0] * boxes)


@counted_as("FLOPs: 2n³ / 3 for each n × n matrix")
def _determinant(op: Operation) -> Cost:
    return Cost(flops=2 * op.input("X").size * op.input("X").shape[-1] // 3)


define("Hardmax", Operator(inputs=Signature(data("input")), cost=per_input_element(1), field=blending(softmax_axes)))
define("Multinomial", Operator(inputs=Signature(data("input")), cost=per_input_element(1), random=True))
define("NonZero", Operator(inputs=Signature(inspected(data("X"))), shape=_sized_by_values, cost=per_input_element(1)))
define("Unique", Operator(inputs=Signature(inspected(data("X"))), shape=_sized_by_values, cost=_unique))
define("TopK", Operator(inputs=Signature(data("X"), optional(control("K"))), shape=_top_k_shape, cost=_top_k))
define("Det", Operator(inputs=Signature(data("X")), cost=_determinant))
define(
    "NonMaxSuppression",
    Operator(
        inputs=Signature(
            data("boxes"),
            data("scores"),
            optional(other("max_output_boxes_per_class")),
            optional(other("iou_threshold")),
            optional(other("score_threshold")),
        ),
        cost=_suppression,
    ),
)
