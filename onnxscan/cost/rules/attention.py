"""Fused attention. A causal or windowed mask saves nothing: every pair of a query and a key counts."""

from onnxscan.cost.registry import Cost, DetailedCost, reading_only, rule
from onnxscan.cost.rules.norm import SOFTMAX
from onnxscan.graph.attention import heads_of
from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS

_ROTATION = 3
_FORMULA = (
    "MACs: batch × heads × queries × keys × (key width + value width); "
    f"FLOPs: also {SOFTMAX + 1} per score, and 1 for a mask"
)
_MASKS = {
    "Attention": (3,),
    "ai.onnx.preview.FlexAttention": (),
    MS + "MultiHeadAttention": (4, 5),
    MS + "GroupQueryAttention": (10,),
    MS + "Attention": (3, 5),
    MS + "QAttention": (5,),
}
_PROJECTING = (MS + "Attention", MS + "QAttention")


def _attend(op: Op) -> tuple[int, int]:
    h = heads_of(op)
    scores = h.batch * h.heads * h.queries * h.keys
    macs = scores * (h.key_width + h.value_width)
    flops = 2 * macs + scores * (SOFTMAX + 1 + sum(map(op.has, _MASKS[op.key])))
    if op.attr("do_rotary"):
        flops += _ROTATION * h.batch * h.queries * (h.heads + h.key_heads) * h.key_width
    return macs, flops


@rule(*(key for key in _MASKS if key not in _PROJECTING), formula=_FORMULA)
def attention(op: Op) -> Cost:
    macs, flops = _attend(op)
    h = heads_of(op)
    caches = op.inputs[7:9] if op.key == MS + "GroupQueryAttention" else ()
    rows = {cache: h.batch * h.queries * cache.shape[-1] for cache in caches if cache.size}
    return reading_only(op, rows, macs, flops) if rows else Cost(macs=macs, flops=flops)


@rule(*_PROJECTING, formula="MACs: tokens × the packed QKV weight, and then as for Attention")
def projecting_attention(op: Op) -> Cost:
    macs, flops = _attend(op)
    batch, length, _ = op.inputs[0].shape
    projection, biases = batch * length * op.inputs[1].size, batch * length * op.input(2).size
    flops += 2 * projection
    return DetailedCost(macs=macs + projection, weight_macs=projection, flops=flops, rigl_flops=flops + biases)


@rule("RotaryEmbedding", MS + "RotaryEmbedding", formula=f"FLOPs: {_ROTATION} per rotated element")
def rotary(op: Op) -> Cost:
    x = op.inputs[0]
    positions, *caches = op.inputs[1:4] if op.node.domain else (op.input(3), *op.inputs[1:3])
    heads = x.shape[1] if len(x.shape) == 4 else op.attr("num_heads") or x.shape[-1] // (2 * caches[0].shape[-1])
    width = x.shape[-1] if len(x.shape) == 4 else x.shape[-1] // heads
    tokens, rotated = x.size // (heads * width), op.attr("rotary_embedding_dim") or width
    rows = {cache: tokens * cache.shape[-1] for cache in caches if positions.size}
    return reading_only(op, rows, flops=_ROTATION * tokens * heads * rotated)


@rule(
    "LinearAttention",
    formula="MACs: tokens × key width × value width × (state heads, twice with a delta rule, + output heads)",
)
def linear_attention(op: Op) -> Cost:
    batch, length, packed = op.inputs[0].shape
    per_head = batch * length * (packed // op.attributes["q_num_heads"])
    state, update = per_head * op.inputs[2].shape[-1], op.attr("update_rule", "gated_delta")
    macs = state * (1 + ("delta" in update)) + per_head * op.output.shape[-1]
    return Cost(macs=macs, flops=2 * macs + state * ("gated" in update) + op.output.size)
