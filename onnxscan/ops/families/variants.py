"""onnxruntime's own versions of standard operators, and the helpers that move or regroup elements."""

from dataclasses import replace

from onnx import TensorProto

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, bias, control, data, optional, other, table
from onnxscan.ops import values
from onnxscan.ops.entry import MS, OPERATORS, Cost, Operator, counted_as, define
from onnxscan.ops.families import lookup, pool, rearranging, reduction, sampling, slicing, views  # noqa: F401  # Varied here.
from onnxscan.ops.families.elementwise import per_element, pointwise
from onnxscan.ops.families.making import range_shape
from onnxscan.ops.shapes import axis_in, unchanged
from onnxscan.ops.traffic import COPY, reading_only

_X = Signature(data("X"))

define(["MemcpyFromHost", "MemcpyToHost"], Operator(inputs=_X, shape=unchanged, cost=COPY, field=pointwise))
define(MS + "Pad", replace(OPERATORS["Pad"], computable=False))
define(MS + "Trilu", replace(OPERATORS["Trilu"], shape=unchanged, computable=False))
define(MS + "MaxpoolWithMask", replace(OPERATORS["MaxPool"], inputs=Signature(data("X"), other("M"))))


def _expanded_shape(op: Operation) -> list[TensorType]:
    x, (axis,) = op.input("X"), values.integers(op.input("axis"))
    place = axis_in(axis, len(x.dims) + 1)
    return [TensorType(x.dtype, (*x.dims[:place], 1, *x.dims[place:]))]


define(
    MS + "ExpandDims",
    replace(OPERATORS["Flatten"], inputs=Signature(data("X"), control("axis")), shape=_expanded_shape),
)


def _gathered_shape(op: Operation) -> list[TensorType]:
    source, indices = op.input("data"), op.input("indices")
    return [TensorType(source.dtype, (*indices.dims[:-1], *source.dims[indices.shape[-1] :]))]


def _embedded_shape(op: Operation) -> list[TensorType]:
    rows = op.input("data")
    return [TensorType(rows.dtype, (*op.input("indices").dims, *rows.dims[1:]))]


define(MS + "GatherND", replace(OPERATORS["GatherND"], shape=_gathered_shape, computable=False))
define(
    MS + "TorchEmbedding",
    replace(
        OPERATORS["Gather"],
        inputs=Signature(
            table("data"), other("indices"), optional(other("padding_idx")), optional(other("scale_grad_by_freq"))
        ),
        shape=_embedded_shape,
        computable=False,
    ),
)


define(
    MS + "Range",
    Operator(
        inputs=Signature(control("start"), control("limit"), optional(control("delta"))),
        shape=range_shape,
        cost=per_element(1),
        computable=False,
    ),
)


def _unfolded_shape(op: Operation) -> list[TensorType]:
    x, size = op.input("X"), op.attributes.integer("size")
    dims = list(x.shape)
    axis = axis_in(op.attributes.integer("dim", -1), len(dims))
    if size > dims[axis]:
        raise Mismatch(f"a window of {size} does not fit into a length of {dims[axis]}")
    dims[axis] = (dims[axis] - size) // op.attributes.integer("step", 1) + 1
    return [TensorType(x.dtype, (*dims, size))]


def _unique_shape(op: Operation) -> list[TensorType]:
    """The distinct values, the place of each input among them, and how often each occurs."""
    x = op.input("X")
    return [TensorType(x.dtype, (None,)), TensorType(TensorProto.INT64, x.dims), TensorType(TensorProto.INT64, (None,))]


define(MS + "UnfoldTensor", Operator(inputs=_X, shape=_unfolded_shape, cost=COPY))
define(MS + "Unique", replace(OPERATORS["Unique"], inputs=_X, shape=_unique_shape, computable=False))


def _sampled_shape(op: Operation) -> list[TensorType]:
    x = op.input("X")
    return [TensorType(x.dtype, (*x.dims[:2], *op.input("grid").dims[1:-1]))]


def _crops_shape(op: Operation) -> list[TensorType]:
    x = op.input("X")
    return [TensorType(x.dtype, (op.input("rois").dims[0], x.dims[1], *values.sizes(op.input("crop_size"))))]


@counted_as(f"FLOPs: {sampling.BILINEAR} per output element; nearest: 0")
def _crops_cost(op: Operation) -> Cost:
    x, size = op.input("X"), op.output.size
    if op.attributes.text("mode", "bilinear") == "nearest":
        return reading_only(op, {x: min(x.size, size)})
    return reading_only(op, {x: min(x.size, 4 * size)}, flops=sampling.BILINEAR * size)


define(MS + "GridSample", replace(OPERATORS["GridSample"], shape=_sampled_shape))
define(
    MS + "CropAndResize",
    Operator(
        inputs=Signature(data("X"), other("rois"), other("batch_indices"), control("crop_size")),
        shape=_crops_shape,
        cost=_crops_cost,
    ),
)


@counted_as("FLOPs: 1 per element for the bias, and 1 for a residual")
def _biased_dropout(op: Operation) -> Cost:
    return Cost(flops=(2 if op.has("residual") else 1) * op.output.size)


define(
    MS + "BiasDropout",
    Operator(
        inputs=Signature(
            data("data"),
            bias("bias"),
            optional(data("residual")),
            optional(other("ratio")),
            optional(other("training_mode")),
        ),
        shape=lambda op: [op.input("data").type, TensorType(TensorProto.BOOL, op.input("data").dims)],
        cost=_biased_dropout,
        field=pointwise,
    ),
)
