"""Attention that keeps a state of fixed size in place of a cache, and the gates around it."""

from dataclasses import replace
from math import prod

from onnx import TensorProto

from onnxscan.graph.ir import Operation, Shape, TensorType
from onnxscan.graph.signature import Signature, affine, bias, data, optional, other, weight
from onnxscan.ops.entry import MS, Cost, Operator, counted_as, define
from onnxscan.ops.families.activation import FLOPS
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.families.norm import ROOT_MEAN_SQUARE
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import unchanged

_FORMULA = (
    "MACs: tokens × key width × value width × (state heads, twice with a delta rule, + output heads); "
    "FLOPs: also 1 per output element, and with a gate 1 per state element and token"
)
_DECAY = FLOPS["Softplus"] + 2
"""With a shift before it and a scale after it."""


def _recurrence(op: Operation, key_width: int, value_elements: int, extra_flops: int = 0) -> Cost:
    update = op.attributes.text("update_rule", "gated_delta")
    over_state = key_width * value_elements
    passes = 2 if "delta" in update else 1  # A delta rule reads the state before it writes it.
    macs = passes * over_state + key_width * op.output.size
    decay = over_state if "gated" in update else 0
    return Cost(macs=macs, flops=2 * macs + decay + op.output.size + extra_flops)


def _key_width(op: Operation) -> int:
    _, _, packed = op.input("query").shape
    return packed // op.attributes.integer("q_num_heads")


@counted_as(_FORMULA)
def _cost(op: Operation) -> Cost:
    return _recurrence(op, _key_width(op), op.input("value").size)


def _shape(op: Operation) -> list[TensorType]:
    batch, length, packed = op.input("value").shape
    heads, state_heads = op.attributes.integer("q_num_heads"), op.attributes.integer("kv_num_heads")
    dtype, value_width = op.input("query").dtype, packed // state_heads
    state: Shape = (batch, state_heads, _key_width(op), value_width)
    if window := op.attributes.integer("state_window", 0):
        state = (window, *state)
    result = TensorType(dtype, (batch, length, max(heads, state_heads) * value_width))
    return [result, TensorType(op.input("past_state").dtype or dtype, state)]


_LINEAR = Operator(
    inputs=Signature(
        data("query"),
        data("key"),
        data("value"),
        optional(data("past_state")),
        optional(data("decay")),
        optional(data("beta")),
    ),
    cost=_cost,
)

define("LinearAttention", _LINEAR)
define(MS + "LinearAttention", replace(_LINEAR, shape=_shape))


def _delta_sizes(op: Operation) -> tuple[Shape, int, int, int, int]:
    """The axes of the tokens, then the heads and the width of the keys, and those of the values."""
    query = op.input("query").shape
    if op.has("value"):
        value_heads, value_width = op.input("value").shape[-2:]
        return query[:-2], query[-2], query[-1], value_heads, value_width
    _, value_heads, value_width, key_width = op.input("initial_state").shape
    key_heads = (query[-1] - value_heads * value_width) // (2 * key_width)
    return query[:-1], key_heads, key_width, value_heads, value_width


def _delta_batch(op: Operation, tokens: Shape) -> int | None:
    if op.has("initial_state"):
        return op.input("initial_state").dims[0]
    if op.has("cu_seqlens"):
        return op.input("cu_seqlens").size - 1
    return tokens[0] if len(tokens) == 2 else None


def _delta_shape(op: Operation) -> list[TensorType]:
    """The result, the last state, and a record of the first few updates of the state."""
    tokens, key_heads, key_width, value_heads, value_width = _delta_sizes(op)
    batch = _delta_batch(op, tokens)
    decays = prod(op.input("decay").shape[len(tokens) :]) if op.has("decay") else value_heads
    update = decays + key_heads * key_width + value_heads * value_width
    return [
        TensorType(op.input("query").dtype, (*tokens, max(key_heads, value_heads), value_width)),
        TensorType(op.input("initial_state").dtype or TensorProto.FLOAT, (batch, value_heads, value_width, key_width)),
        TensorType(TensorProto.FLOAT, (batch, op.attributes.integer("state_update_capacity", 0) * update)),
    ]


@counted_as(f"{_FORMULA}, and fused norms and gates")
def _delta_cost(op: Operation) -> Cost:
    tokens, key_heads, key_width, value_heads, value_width = _delta_sizes(op)
    fused = ROOT_MEAN_SQUARE * 2 * prod(tokens) * key_heads * key_width if op.attributes.flag("qk_l2_norm") else 0
    gate = op.attributes.text("gate_activation", "none")
    if gate != "none":
        fused += (FLOPS["Sigmoid"] + 3 if gate in ("sigmoid", "kda") else _DECAY) * op.input("decay").size
    if op.attributes.text("beta_activation", "none") != "none":
        fused += FLOPS["Sigmoid"] * op.input("beta").size
    return _recurrence(op, key_width, prod(tokens) * value_heads * value_width, fused)


define(
    MS + "GatedDeltaNet",
    Operator(
        inputs=Signature(
            data("query"),
            optional(data("key")),
            optional(data("value")),
            optional(other("cu_seqlens")),
            optional(data("decay")),
            optional(data("beta")),
            optional(data("initial_state")),
            optional(affine("a_log")),
            optional(bias("dt_bias")),
            optional(other("capture_count")),
            optional(other("state_update_active")),
        ),
        shape=_delta_shape,
        cost=_delta_cost,
    ),
)


@counted_as(f"FLOPs: {_DECAY} per element of the decay, and {FLOPS['Sigmoid']} per element of beta")
def _gate_cost(op: Operation) -> Cost:
    return Cost(flops=_DECAY * op.output.size + FLOPS["Sigmoid"] * sum(beta.size for beta in op.outputs[1:]))


def _gate_field(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    is_for_beta = index == op.signature.places["b"]
    return pointwise(op, flow, index, output) if is_for_beta == (output == 1) else None


define(
    MS + "LinearAttentionGate",
    Operator(
        inputs=Signature(data("a"), bias("dt_bias"), affine("decay_scale"), optional(data("b"))),
        shape=lambda op: [op.input("a").type] * 2,
        cost=_gate_cost,
        field=_gate_field,
    ),
)


@counted_as("FLOPs: 2 per output element; a gate with a weight adds 1 MAC per gate element, and a sigmoid per row")
def _gated_sum_cost(op: Operation) -> Cost:
    if not op.has("gate_weight"):
        return Cost(flops=2 * op.output.size)
    macs, rows = op.input("gate").size, prod(op.output.shape[:-1])
    return Cost(macs=macs, flops=2 * macs + FLOPS["Sigmoid"] * rows + 2 * op.output.size)


def _gated_sum_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    if index == op.signature.places["gate"]:
        flow.collapse([len(flow.shape) - 1], (*flow.shape[:-1], 1))
    return flow.everywhere(op.output.shape) if index > 2 else flow.broadcast(op.output.shape)


define(
    MS + "GatedAdd",
    Operator(
        inputs=Signature(data("X"), data("Y"), data("gate"), optional(weight("gate_weight"))),
        shape=unchanged,
        cost=_gated_sum_cost,
        field=_gated_sum_field,
        weight=inputs_by_outputs,
    ),
)
