"""Nodes that run on the CPU, and fail on CUDA."""

from itertools import groupby, pairwise

from onnx import TensorProto

from onnxscan.backends.onnxruntime.attribute_limits import RESIZING, Limit
from onnxscan.graph.ir import ABSENT, Operation
from onnxscan.ops.entry import MS
from onnxscan.ops.families.sampling import scales_of
from onnxscan.ops.half_kernels import reduces_outer_axes

_MOST_ELEMENTS, _MOST_AXES = (1 << 31) - 1, 8
_REDUCED_BY_CUDA = TensorProto.FLOAT, TensorProto.FLOAT16
_BINARY = "Add", "Sub", "Mul", "Div", "Pow", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal", "And", "Or"


def _indexed_axes(op: Operation) -> int:
    """Some kernels first merge the axes that they treat alike, or have a path of their own for a simple broadcast."""
    result = op.output.shape
    if op.key == "Transpose":
        order = op.attributes.integers("perm") or range(len(result))[::-1]
        kept = [axis for axis, size in zip(order, result, strict=True) if size != 1]
        places = [sorted(kept).index(axis) for axis in kept]
        return 1 + sum(after != before + 1 for before, after in pairwise(places))
    if op.key == "Expand":
        source = (1,) * (len(result) - len(op.inputs[0].shape)) + op.inputs[0].shape
        return len(list(groupby(old == new for old, new in zip(source, result, strict=True) if new != 1)))
    if op.key in _BINARY:
        left, right = (tensor.shape for tensor in op.inputs)
        is_by_channel = left == result and sum(size != 1 for size in right) == 1
        return 1 if left == right or is_by_channel or 1 in (each.size for each in op.inputs) else len(result)
    return len(result)


def _is_too_large(op: Operation) -> bool:
    return any(each is not ABSENT and each.size > _MOST_ELEMENTS for each in (op.inputs[0], op.output))


def _reduces_inner_axes(op: Operation) -> bool:
    """For the others, onnxruntime has kernels of its own."""
    if op.key.startswith("Arg"):
        return op.attributes.integer("axis", 0) not in (-1, len(op.inputs[0].shape) - 1)
    return not reduces_outer_axes(op)


def _is_antialiased_with_channels_last(op: Operation) -> bool:
    scales, is_uint8 = scales_of(op), op.output.dtype == TensorProto.UINT8
    return is_uint8 and op.attributes.flag("antialias") and len(scales) == 4 and scales[1] != 1 and scales[3] == 1


_SMALLER = "Use smaller inputs, or run the model in tiles."
_INDEXED_IN_32_BITS = (
    *("Concat", "Expand", *RESIZING, "Pad", "LayerNormalization", "SimplifiedLayerNormalization", "Attention"),
    *(MS + "SkipLayerNormalization", MS + "SkipSimplifiedLayerNormalization", MS + "FastGelu", MS + "Attention"),
)
_BY_CUDNN = (
    "AveragePool",
    "MaxPool",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "BatchNormalization",
    "InstanceNormalization",
    *("ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2", "ReduceLogSumExp"),
)

ONLY_ON_CUDA = (
    Limit(
        _INDEXED_IN_32_BITS,
        _is_too_large,
        "has a tensor of 2^31 elements or more, which its CUDA kernel cannot index",
        _SMALLER,
    ),
    Limit(_BY_CUDNN, _is_too_large, "has a tensor of 2^31 elements or more, which cuDNN refuses", _SMALLER),
    Limit(
        ("ReduceSum", "ReduceMean", "ReduceSumSquare", "ReduceLogSum", "ArgMax", "ArgMin"),
        lambda op: _is_too_large(op) and _reduces_inner_axes(op),
        "has a tensor of 2^31 elements or more, which cuDNN refuses",
        _SMALLER,
    ),
    Limit(
        ("Conv", "ConvTranspose"),
        lambda op: op.has("B") and op.output.size > _MOST_ELEMENTS,
        "adds its bias to 2^31 elements or more, which cuDNN refuses",
        _SMALLER,
    ),
    Limit(
        ("ScatterND",),
        lambda op: op.attributes.text("reduction", "none") != "none" and op.output.dtype not in _REDUCED_BY_CUDA,
        "has a reduction, which CUDA computes only in float32 and float16",
        "Cast its data and updates to float32, and the result back.",
    ),
    Limit(
        ("GridSample",),
        lambda op: len(op.output.dims) == 5 and op.node.opset < 20,
        "samples a volume, which CUDA does only from opset 20 on",
        "Export the model at opset 20 or later.",
    ),
    Limit(
        ("Resize",),
        _is_antialiased_with_channels_last,
        "antialiases uint8 with the channels last, which CUDA does not",
        "Cast the image to float32, and put its channels first.",
    ),
    Limit(
        ("Transpose", "Tile", "Expand", "Pad", "Where", *_BINARY),
        lambda op: len(op.output.dims) > _MOST_AXES and _indexed_axes(op) > _MOST_AXES,
        f"has more than {_MOST_AXES} axes, which CUDA refuses",
        "Merge some axes with a Reshape before it, and split them after it.",
    ),
    Limit(
        ("BatchNormalization",),
        lambda op: len(op.output.dims) > 5,
        "has more than 5 axes, which CUDA refuses",
        "Merge the spatial axes with a Reshape before it, and split them after it.",
    ),
    Limit(
        ("Attention",),
        lambda op: op.attributes.integer("qk_matmul_output_mode", 0) != 0 and any(op.node.outputs[3:]),
        "gives its scores with a qk_matmul_output_mode other than 0, which CUDA does not",
        "Drop that output, or write the attention out with MatMul and Softmax.",
    ),
)
