"""What each input of an operator is for, and which operators only move or rename data."""

from enum import StrEnum

from onnxscan.graph.ir import BIND, Op

MS = "com.microsoft."


class Role(StrEnum):
    DATA = "d"
    WEIGHT = "w"
    """A factor of multiply-accumulates."""
    BIAS = "b"
    AFFINE = "a"
    """A norm's scale or shift, or PRelu's slope."""
    TABLE = "t"
    STATISTIC = "s"
    QUANTISER = "q"
    """A scale or zero point."""
    CONTROL = "c"
    """Its values decide the shape of the output."""
    OTHER = "-"
    """An index, a mask, a cache or a setting: read, but never learned."""


# One letter for each input. Inputs past the end are DATA.
_SIGNATURES = {
    "dwb": "Conv ConvTranspose CausalConvWithState",
    "dwdb": "DeformConv",
    "dwqq": "ConvInteger",
    "dqqwqqqqb": "QLinearConv",
    "wwb": "Gemm",
    "ww": "MatMul",
    "w" * 16: "Einsum",
    "wwqq": "MatMulInteger",
    "wqqwqqqq": "QLinearMatMul",
    "dw-b": "GroupedMatMul",
    "dwwb-dda": "RNN GRU LSTM",
    "daass": "BatchNormalization",
    "daa": "InstanceNormalization LayerNormalization GroupNormalization",
    "da": "RMSNormalization SimplifiedLayerNormalization PRelu",
    "dqq": "QuantizeLinear DequantizeLinear",
    "t-": "Gather GatherElements GatherND",
    "d-d": "Scatter ScatterElements ScatterND",
    "dd-": "TensorScatter",
    "ddd---": "Attention",
    "d---": "RotaryEmbedding",
    "d--": "Clip Dropout CastLike Trilu CumSum CumProd ReverseSequence GridSample RoiAlign MaxRoiPool",
    "-dd": "Where",
    "d-c": "MaxUnpool",
    "d-cc": "Resize",
    "dc-c": "Pad OneHot STFT",
    "dd---": "NonMaxSuppression",
    "ccccc": "ConstantOfShape Range BlackmanWindow HammingWindow HannWindow MelWeightMatrix",
    "dcccc": "Reshape Expand Tile Slice Squeeze Unsqueeze Split TopK Upsample Col2Im CenterCropPad AffineGrid DFT "
    "Unpack SequenceAt SequenceErase SplitToSequence ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
    "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    "ddc": "SequenceInsert",
}
_MICROSOFT_SIGNATURES = {
    "dwb": "FusedConv NhwcConv NhwcFusedConv GemmFastGelu",
    "dqqwqqqqb": "QLinearConv",
    "wwb": "FusedGemm FusedMatMul FusedMatMulActivation TransposeMatMul MatMulInteger16",
    "wqqwqqbqq": "QGemm",
    "dwqqb": "DynamicQuantizeMatMul",
    "wwqqqqb": "MatMulIntegerToFloat",
    "dwqq-b": "MatMulNBits",
    "dwq": "MatMulBnb4",
    "dwwb-ddaqqqq": "DynamicQuantizeLSTM",
    "dwb----": "Attention",
    "dwbqq-qq-": "QAttention",
    "dddb------": "MultiHeadAttention",
    "ddd--------aqqaa-": "GroupQueryAttention",
    "d---": "RotaryEmbedding",
    "ddwbwbwb": "MoE",
    "ddwqbwqbwqbqqq-qqqqqq": "QMoE",
    "t-qq": "GatherBlockQuantized",
    "db": "BiasGelu FastGelu BiasSplitGelu BiasAdd",
    "ddaab": "SkipLayerNormalization",
    "ddab": "SkipSimplifiedLayerNormalization",
    "daadb": "GroupNorm SkipGroupNorm",
    "--tttaa--": "EmbedLayerNormalization",
    "--tttaa-" + "q" * 10: "QEmbedLayerNormalization",
    "dqqqq": "QuantizeLinear DequantizeLinear QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearAveragePool "
    "QLinearGlobalAveragePool QLinearReduceMean",
    "bqqbqqqq": "QLinearAdd QLinearMul",
    "-dqqdqqqq": "QLinearWhere",
    "qq" + "dqq" * 256: "QLinearConcat",
}
_ROLES = {
    prefix + name: tuple(map(Role, signature))
    for prefix, table in (("", _SIGNATURES), (MS, _MICROSOFT_SIGNATURES))
    for signature, names in table.items()
    for name in names.split()
}
_OLD_RESIZE = (Role.DATA, Role.CONTROL)

VIEWS = frozenset({"Reshape", "Flatten", "Identity", "Dropout", "Squeeze", "Unsqueeze", "BitCast", BIND})
CONTROL_FLOW = frozenset({"If", "Loop", "Scan", "SequenceMap"})
SHAPE_READERS = frozenset({"Shape", "Size", "SequenceLength", "OptionalHasElement"})
"""Operators that look at a value's form and never at its contents."""
DEQUANTISERS = frozenset({"DequantizeLinear", MS + "DequantizeLinear"})
QUANTISERS = frozenset({"QuantizeLinear", MS + "QuantizeLinear"})


def roles(op: Op) -> tuple[Role, ...]:
    """The role of each of the op's inputs."""
    known = _OLD_RESIZE if op.key == "Resize" and op.node.opset < 11 else _ROLES.get(op.key, ())
    count = len(op.inputs)
    return known[:count] + (Role.DATA,) * (count - len(known))


def has_roles(op: Op) -> bool:
    """Whether it is known which inputs are weights. Of an operator from outside the standard it may not be."""
    return op.key in _ROLES or op.node.domain in ("", "ai.onnx.ml")


def is_view(op: Op) -> bool:
    """Whether the op's output is its first input under another shape or name."""
    if op.key in ("Cast", "CastLike"):
        return bool(op.inputs and op.outputs) and op.inputs[0].dtype == op.output.dtype != 0
    return op.key in VIEWS and bool(op.inputs and op.outputs)
