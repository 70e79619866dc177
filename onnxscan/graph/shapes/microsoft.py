"""Shapes of the com.microsoft operators that onnxruntime's optimisers, quantisers and model builder write."""

from onnx import TensorProto

from onnxscan.graph.attention import heads_of
from onnxscan.graph.ir import Form, Op
from onnxscan.graph.roles import MS
from onnxscan.graph.shapes.registry import broadcast, shape_rule

_SAME = (
    *("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "BiasAdd", "BiasSoftmax", "GroupNorm", "SkipGroupNorm"),
    *("RotaryEmbedding", "MoE", "QMoE", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"),
)


@shape_rule(*(MS + name for name in _SAME))
def unchanged(op: Op) -> list[Form]:
    return [op.inputs[0].form] * 2


@shape_rule("SimplifiedLayerNormalization", MS + "SkipLayerNormalization", MS + "SkipSimplifiedLayerNormalization")
def layer_norm(op: Op) -> list[Form]:
    x = op.inputs[0]
    kept = x.dims[: op.attr("axis", -1)]
    statistic = Form(TensorProto.FLOAT, kept + (1,) * (len(x.dims) - len(kept)))
    return [x.form, statistic, statistic, x.form]


@shape_rule(MS + "EmbedLayerNormalization", MS + "QEmbedLayerNormalization")
def embed_layer_norm(op: Op) -> list[Form]:
    ids, table = op.inputs[0], op.inputs[2]
    result = Form(TensorProto.FLOAT if op.node.op_type.startswith("Q") else table.dtype, (*ids.dims, table.dims[1]))
    return [result, Form(TensorProto.INT32, ids.dims[:1]), result]


@shape_rule(MS + "BiasSplitGelu")
def split_gelu(op: Op) -> list[Form]:
    *outer, width = op.inputs[0].shape
    return [Form(op.inputs[0].dtype, (*outer, width // 2))]


@shape_rule(MS + "Attention", MS + "QAttention")
def packed_attention(op: Op) -> list[Form]:
    h, dtype = heads_of(op), op.inputs[3 if op.node.op_type == "QAttention" else 0].dtype
    return [
        Form(dtype, (h.batch, h.queries, h.heads * h.value_width)),
        Form(dtype, (2, h.batch, h.heads, h.keys, h.key_width)),
    ]


@shape_rule(MS + "MultiHeadAttention", MS + "GroupQueryAttention")
def attention(op: Op) -> list[Form]:
    h, dtype = heads_of(op), op.inputs[0].dtype
    return [
        Form(dtype, (h.batch, h.queries, h.heads * h.value_width)),
        Form(dtype, (h.batch, h.key_heads, h.keys, h.key_width)),
        Form(dtype, (h.batch, h.key_heads, h.keys, h.value_width)),
        Form(dtype, (h.batch, h.heads, h.queries, h.keys)),
    ]


@shape_rule(MS + "DynamicQuantizeLSTM")
def lstm(op: Op) -> list[Form]:
    steps, batch, _ = op.inputs[0].dims
    state = (op.inputs[1].dims[0], batch, op.attributes["hidden_size"])
    return [Form(TensorProto.FLOAT, dims) for dims in ((steps, *state), state, state)]


@shape_rule(MS + "GatherBlockQuantized")
def gather(op: Op) -> list[Form]:
    table, indices, scales = op.inputs[:3]
    dims = list(table.shape)
    if table.dtype == TensorProto.UINT8:
        dims[-1] *= 8 // op.attr("bits", 4)
    axis = range(len(dims))[op.attr("gather_axis", 0)]
    return [Form(scales.dtype, (*dims[:axis], *indices.dims, *dims[axis + 1 :]))]


@shape_rule(MS + "QuantizeLinear")
def quantise(op: Op) -> list[Form]:
    return [Form(op.input(2).dtype or TensorProto.UINT8, op.inputs[0].dims)]


@shape_rule(MS + "DequantizeLinear")
def dequantise(op: Op) -> list[Form]:
    return [Form(op.inputs[1].dtype, op.inputs[0].dims)]


@shape_rule(MS + "QLinearAdd", MS + "QLinearMul")
def binary(op: Op) -> list[Form]:
    return [Form(op.inputs[0].dtype, broadcast(op.inputs[0].dims, op.inputs[3].dims))]


@shape_rule(MS + "QLinearWhere")
def where(op: Op) -> list[Form]:
    return [Form(op.inputs[1].dtype, broadcast(*(op.inputs[index].dims for index in (0, 1, 4))))]


@shape_rule(MS + "QLinearConcat")
def concat(op: Op) -> list[Form]:
    parts, axis = op.inputs[2::3], op.attributes["axis"]
    dims = list(parts[0].shape)
    dims[axis] = sum(part.shape[axis] for part in parts)
    return [Form(parts[0].dtype, tuple(dims))]


@shape_rule(MS + "QLinearReduceMean")
def reduce_mean(op: Op) -> list[Form]:
    x = op.inputs[0]
    axes = {axis % len(x.dims) for axis in op.attributes["axes"]}
    dims = [1 if axis in axes else size for axis, size in enumerate(x.dims) if op.attr("keepdims") or axis not in axes]
    return [Form(x.dtype, tuple(dims))]
