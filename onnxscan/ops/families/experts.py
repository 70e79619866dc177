"""Mixtures of experts. Each has two layers, or three if the first is gated."""

from dataclasses import replace
from math import prod

from onnxscan.graph.ir import Operation
from onnxscan.graph.signature import Role, Signature, bias, data, optional, other, quantiser, weight
from onnxscan.graph.weights import WeightsUnavailable
from onnxscan.ops.entry import MS, Cost, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families.activation import FLOPS
from onnxscan.ops.families.norm import SOFTMAX
from onnxscan.ops.layout import as_stored, unpacked, unpacked_size
from onnxscan.ops.shapes import unchanged
from onnxscan.ops.streams import stream_of
from onnxscan.ops.traffic import reading_only


def _experts(op: Operation) -> tuple[int, int]:
    return op.attributes.integer("k", 1), op.input("router_probs").shape[-1]


@counted_as("MACs: tokens × k × the weights of one expert; FLOPs: also routing, activation and mixing")
def _cost(op: Operation) -> Cost:
    *tokens, hidden = op.input("input").shape
    chosen, experts = _experts(op)
    visits = prod(tokens) * chosen
    layers = [unpacked_size(tensor, op) // experts for tensor in op.given(Role.WEIGHT) if tensor.size]
    macs, inner = visits * sum(layers), layers[1] // hidden
    per_unit = FLOPS["Relu" if op.attributes.text("activation_type", "relu") == "relu" else "Gelu"]
    if sum(layers) > 2 * layers[1]:  # A gate takes one more matmul.
        per_unit += 1
    flops = 2 * macs + SOFTMAX * op.input("router_probs").size + visits * (inner * per_unit + 2 * hidden)
    # At most one expert is read for each visit.
    per_expert = [tensor for tensor in op.inputs[2:] if tensor.size and tensor.shape[0] == experts]
    return reading_only(op, {x: x.size // experts * min(experts, visits) for x in per_expert}, macs, flops)


def _layer(op: Operation, index: int) -> str:
    """`fc1`, `fc2` or `fc3`."""
    return op.signature.inputs[index].name.partition("_")[0]


def _bits(op: Operation, index: int) -> int:
    own = op.attributes.integer(f"{_layer(op, index)}_expert_weight_bits", 0)
    return own or op.attributes.integer("expert_weight_bits", 4)


def _unpacked_size(op: Operation, index: int) -> int | None:
    return op.inputs[index].size * 8 // _bits(op, index) if op.roles[index] is Role.WEIGHT else None


def _packed_weight(op: Operation, index: int) -> WeightLayout:
    """Only whether a weight is zero is kept."""
    packed = stream_of(as_stored(op.inputs[index]))
    is_symmetric = op.attributes.text("quant_type", "int") == "int" and not op.has(f"{_layer(op, index)}_zero_points")
    if not is_symmetric or op.attributes.integer("weights_prepacked", 0) > 0:
        raise WeightsUnavailable("only symmetric integer experts are supported")
    bits = _bits(op, index)
    *outer, width = packed.shape
    values = packed.map(lambda codes, _: unpacked(codes, bits) != 2 ** (bits - 1), (*outer, width * 8 // bits))
    return WeightLayout(values, summed=(len(outer),))


_MOE = Operator(
    inputs=Signature(
        data("input"),
        data("router_probs"),
        weight("fc1_experts_weights"),
        optional(bias("fc1_experts_bias")),
        weight("fc2_experts_weights"),
        optional(bias("fc2_experts_bias")),
        optional(weight("fc3_experts_weights")),
        optional(bias("fc3_experts_bias")),
    ),
    shape=unchanged,
    cost=_cost,
    experts=_experts,
)

define(MS + "MoE", _MOE)
define(
    MS + "QMoE",
    replace(
        _MOE,
        inputs=Signature(
            data("input"),
            data("router_probs"),
            weight("fc1_experts_weights"),
            optional(quantiser("fc1_scales")),
            optional(bias("fc1_experts_bias")),
            weight("fc2_experts_weights"),
            optional(quantiser("fc2_scales")),
            optional(bias("fc2_experts_bias")),
            optional(weight("fc3_experts_weights")),
            optional(quantiser("fc3_scales")),
            optional(bias("fc3_experts_bias")),
            optional(quantiser("fc1_zero_points")),
            optional(quantiser("fc2_zero_points")),
            optional(quantiser("fc3_zero_points")),
            optional(other("router_weights")),
            optional(quantiser("fc1_global_scale")),
            optional(quantiser("fc2_global_scale")),
            optional(quantiser("fc1_act_scale")),
            optional(quantiser("fc2_act_scale")),
            optional(quantiser("fc1_act_block_scale")),
            optional(quantiser("fc2_act_block_scale")),
        ),
        weight=_packed_weight,
        unpacked_size=_unpacked_size,
    ),
)
