"""Biases of attention scores that depend on how far a key is from its query."""

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, affine, bias, control, data, optional, other, table, weight
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Operator, counted_as, define
from onnxscan.ops.families.activation import FLOPS
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.traffic import COPY


def _shape(op: Operation) -> list[TensorType]:
    biases = op.input("bias_table")
    lengths = values.integer(op.input("query_length")), values.integer(op.input("key_length"))
    return [TensorType(biases.dtype, (1, biases.dims[1], *lengths))]


define(
    MS + "RelativePositionBias",
    Operator(
        inputs=Signature(table("bias_table"), control("query_length"), control("key_length")),
        shape=_shape,
        cost=COPY,
        computable=False,
    ),
)


def _gated_shape(op: Operation) -> list[TensorType]:
    query = op.input("query_layer")
    batch, length = (op.input("token_offset") if op.has("token_offset") else query).dims[:2]
    return [TensorType(query.dtype, (batch, op.attributes.integer("num_heads"), length, length))]


@counted_as(
    "MACs: query elements × the weight's columns; FLOPs: also 1 per query and output element, "
    "and the columns + 10 for each head of a token"
)
def _gated_cost(op: Operation) -> Cost:
    query, (width, columns) = op.input("query_layer"), op.input("weight").shape
    per_gate = columns - 2 + 2 * FLOPS["Sigmoid"] + 4  # Two halves are summed and squashed, and four steps join them.
    macs = query.size * columns
    return Cost(macs=macs, flops=2 * macs + query.size + query.size // width * per_gate + op.output.size)


define(
    MS + "GatedRelativePositionBias",
    Operator(
        inputs=Signature(
            data("query_layer"),
            bias("query_bias"),
            data("rel_pos"),
            weight("weight"),
            bias("bias"),
            affine("eco_a"),
            optional(other("token_offset")),
        ),
        shape=_gated_shape,
        cost=_gated_cost,
        weight=inputs_by_outputs,
    ),
)
