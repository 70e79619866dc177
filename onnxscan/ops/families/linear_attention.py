"""Attention that keeps a state of fixed size in place of a cache."""

from onnxscan.graph.ir import Op
from onnxscan.graph.signature import Signature, data, optional
from onnxscan.ops.entry import Cost, Operator, counted_as, define


@counted_as(
    "MACs: tokens × key width × value width × (state heads, twice with a delta rule, + output heads); "
    "FLOPs: also 1 per output element, and with a gate 1 per state element and token"
)
def _cost(op: Op) -> Cost:
    batch, length, packed = op.input("query").shape
    key_width = packed // op.attributes.integer("q_num_heads")
    update = op.attributes.text("update_rule", "gated_delta")
    over_state = batch * length * key_width * op.input("value").shape[-1]
    passes = 2 if "delta" in update else 1  # A delta rule reads the state before it writes it.
    macs = passes * over_state + key_width * op.output.size
    decay = over_state if "gated" in update else 0
    return Cost(macs=macs, flops=2 * macs + decay + op.output.size)


define(
    "LinearAttention",
    Operator(
        inputs=Signature(
            data("query"),
            data("key"),
            data("value"),
            optional(data("past_state")),
            optional(data("decay")),
            optional(data("beta")),
        ),
        cost=_cost,
    ),
)
