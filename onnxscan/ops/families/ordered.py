"""The int8 operators that onnxruntime's transformers optimiser writes for CUDA.

Their `order` attributes say how the elements of a matrix lie in memory. Its shape is the same in every order.
"""

from dataclasses import replace

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, affine, bias, data, optional, other, quantiser, weight
from onnxscan.graph.weights import WeightsUnavailable
from onnxscan.ops.entry import MS, OPERATORS, Cost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families import norm  # noqa: F401  # Its entry for a layer norm is varied here.
from onnxscan.ops.families.activation import FLOPS, activation
from onnxscan.ops.families.heads import Heads, attend, query_field, with_projection
from onnxscan.ops.families.linear import matmul_cost
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.shapes import agree, unchanged
from onnxscan.ops.streams import stream_of

_BY_COLUMNS, _BY_ROWS = 0, 1


def _in_order(op: Operation, index: int, attribute: str) -> WeightLayout:
    order = op.attributes.integer(attribute)
    if order == _BY_ROWS:
        return inputs_by_outputs(op, index)
    if order != _BY_COLUMNS:
        raise WeightsUnavailable("its codes are in tiles for one kernel")
    *outer, rows, columns = op.inputs[index].shape
    return WeightLayout(stream_of(op.inputs[index]).reshape((*outer, columns, rows)), summed=(len(outer) + 1,))


@counted_as("MACs: output elements × inner size; FLOPs: also 1 per output element for a skip connection")
def _matmul_cost(op: Operation) -> Cost:
    return matmul_cost(op, op.input("A").shape[-1], extra_flops=op.has("C") * op.output.size)


define(
    MS + "QOrderedMatMul",
    replace(
        OPERATORS["MatMul"],
        inputs=Signature(
            data("A"),
            quantiser("scale_A"),
            weight("B"),
            quantiser("scale_B"),
            quantiser("scale_Y"),
            optional(bias("bias")),
            optional(data("C")),
            optional(quantiser("scale_C")),
        ),
        cost=_matmul_cost,
        weight=lambda op, index: _in_order(op, index, "order_B"),
    ),
)
define(MS + "QOrderedGelu", activation(FLOPS["Gelu"], Signature(data("X"), quantiser("scale_X"), quantiser("scale_Y"))))
define(
    MS + "QOrderedLayerNormalization",
    replace(
        OPERATORS["LayerNormalization"],
        inputs=Signature(data("X"), quantiser("scale_X"), affine("scale"), optional(affine("B")), quantiser("scale_Y")),
        shape=unchanged,
    ),
)


def _heads(op: Operation) -> Heads:
    (batch, length, hidden), heads = op.input("input").shape, op.attributes.integer("num_heads")
    (inner, key_size), (_, value_size) = op.input("K_weight").shape, op.input("V_weight").shape
    agree(hidden, inner, "the inner sizes")
    cached = op.input("past").shape[-2] if op.has("past") else 0
    return Heads(batch, heads, heads, length, length + cached, key_size // heads, value_size // heads)


def _attention_shape(op: Operation) -> list[TensorType]:
    return [_heads(op).result(op.input("input").dtype)]


@counted_as("MACs: tokens × the three weights, and then as for Attention")
def _attention_cost(op: Operation) -> Cost:
    h = _heads(op)
    return with_projection(op, attend(op, h, "mask_index", "attention_bias"), h.batch * h.queries)


define(
    MS + "QOrderedAttention",
    Operator(
        inputs=Signature(
            data("input"),
            quantiser("scale_input"),
            *(quantiser(f"scale_{name}_gemm") for name in "QKV"),
            *(weight(f"{name}_weight") for name in "QKV"),
            *(quantiser(f"scale_{name}_weight") for name in "QKV"),
            *(bias(f"{name}_bias") for name in "QKV"),
            optional(quantiser("scale_QKT_gemm")),
            optional(quantiser("scale_QKT_softmax")),
            quantiser("scale_values_gemm"),
            optional(other("mask_index")),
            optional(other("past")),
            optional(other("attention_bias")),
        ),
        kind=Kind.ATTENTION,
        shape=_attention_shape,
        cost=_attention_cost,
        field=query_field,
        weight=lambda op, index: _in_order(op, index, "order_weight"),
    ),
)
