"""Shapes of convolutions, pools, matrix products, resizing and framing."""

from onnx import TensorProto

from onnxscan.graph import values
from onnxscan.graph.ir import Dims, Form, Mismatch, Op
from onnxscan.graph.resizing import scalings
from onnxscan.graph.roles import MS
from onnxscan.graph.shapes.registry import agree, broadcast, shape_rule
from onnxscan.graph.windows import CONVOLUTIONS, POOLS, channels_first, channels_last, kernel_shape, windows

PRODUCTS: dict[str, tuple[int, int]] = {
    **dict.fromkeys(("MatMul", "MatMulInteger", "Gemm"), (0, 1)),
    **{MS + name: (0, 1) for name in ("FusedGemm", "FusedMatMul", "FusedMatMulActivation", "TransposeMatMul")},
    **{MS + name: (0, 1) for name in ("GemmFastGelu", "DynamicQuantizeMatMul", "MatMulIntegerToFloat")},
    MS + "MatMulInteger16": (0, 1),
    "QLinearMatMul": (0, 3),
    MS + "QGemm": (0, 3),
}
"""For each matrix product, the inputs that are its two factors."""


def _result_type(op: Op) -> int:
    match op.node.op_type:
        case "ConvInteger" | "MatMulInteger" | "MatMulInteger16":
            return TensorProto.INT32
        case "QLinearConv" | "QLinearMatMul":
            return op.inputs[7].dtype
        case "QGemm":
            return op.inputs[8].dtype if op.has(8) else TensorProto.FLOAT
        case "MatMulIntegerToFloat":
            return op.inputs[2].dtype
    return op.inputs[0].dtype


def _feature_map(op: Op, channels: int | None, space: Dims) -> Form:
    batch = op.inputs[0].dims[0]
    return Form(_result_type(op), (batch, *space, channels) if channels_last(op) else (batch, channels, *space))


@shape_rule(*CONVOLUTIONS, "ConvTranspose")
def convolution(op: Op) -> list[Form]:
    space = tuple(window.output for window in windows(op))
    (first, second, *_), groups = kernel_shape(op), op.attr("group", 1)
    taken, made = (first, second * groups) if op.key == "ConvTranspose" else (second * groups, first)
    agree(channels_first(op)[1], taken, "the channels of the input and of the weight")
    return [_feature_map(op, made, space)]


@shape_rule(*POOLS)
def pool(op: Op) -> list[Form]:
    result = _feature_map(op, channels_first(op)[1], tuple(window.output for window in windows(op)))
    return [result, Form(TensorProto.INT64, result.dims)]


@shape_rule("GlobalAveragePool", MS + "QLinearGlobalAveragePool")
def global_pool(op: Op) -> list[Form]:
    dims = channels_first(op)
    return [_feature_map(op, dims[1], (1,) * len(dims[2:]))]


def factors(op: Op) -> tuple[Dims, Dims]:
    """The shapes of a matrix product's factors, after the transpositions that its attributes ask for."""
    result = []
    for index, letter in zip(PRODUCTS[op.key], "AB", strict=True):
        dims = op.inputs[index].dims
        if op.attr("transBatch" + letter) and len(dims) > 2:
            dims = (*dims[1:-1], dims[0], dims[-1])
        if op.attr("trans" + letter) and len(dims) > 1:
            dims = (*dims[:-2], dims[-1], dims[-2])
        result.append(dims)
    return result[0], result[1]


@shape_rule(*PRODUCTS)
def product(op: Op) -> list[Form]:
    a, b = factors(op)
    if not a or not b or (op.key == "Gemm" and op.node.opset < 29 and (len(a), len(b)) != (2, 2)):
        raise Mismatch("its factors are not matrices")
    agree(a[-1], b[-2] if len(b) > 1 else b[0], "the inner sizes")
    dims = (*broadcast(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
    if op.key == "Gemm" and op.has(2) and op.inputs[2].form.known:
        broadcast(dims, op.inputs[2].dims)
    return [Form(_result_type(op), dims)]


@shape_rule(MS + "MatMulNBits", MS + "MatMulBnb4")
def packed_product(op: Op) -> list[Form]:
    a = op.inputs[0]
    inner, outer = op.attributes["K"], op.attributes["N"]
    if not op.attr("transB", 1):
        inner, outer = outer, inner
    agree(a.dims[-1], inner, "the inner sizes")
    return [Form(a.dtype, (*a.dims[:-1], outer))]


@shape_rule("STFT")
def short_time_fourier(op: Op) -> list[Form]:
    """onnxruntime also takes a real signal without its last axis, which onnx refuses."""
    batch, length, *_ = op.inputs[0].dims
    (step,), (frame,) = values.integers(op.inputs[1]), op.inputs[2].shape if op.has(2) else values.integers(op.input(3))
    frames = None if length is None else (length - frame) // step + 1
    return [Form(op.inputs[0].dtype, (batch, frames, frame // 2 + 1 if op.attr("onesided", 1) else frame, 2))]


@shape_rule("Resize", "Upsample")
def resize(op: Op) -> list[Form]:
    return [Form(op.inputs[0].dtype, tuple(scaling.output for scaling in scalings(op)))]
