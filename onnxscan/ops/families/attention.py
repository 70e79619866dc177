"""Fused attention. A causal or windowed mask saves nothing: every pair of a query and a key counts."""

from typing import NamedTuple

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import ABSENT, Form, Op, Shape, Tensor
from onnxscan.graph.signature import Signature, affine, bias, data, inspected, optional, other, quantiser, weight
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, DetailedCost, Kind, Operator, counted_as, define
from onnxscan.ops.families.norm import SOFTMAX
from onnxscan.ops.families.rotary import ROTATION
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.traffic import reading_only

_FORMULA = (
    "MACs: batch × heads × queries × keys × (key width + value width); "
    f"FLOPs: also {SOFTMAX + 1} per score, 1 for a mask, and a fused rotation"
)
_PROJECTING_FORMULA = "MACs: tokens × the packed QKV weight, and then as for Attention"


class Heads(NamedTuple):
    """The sizes of an attention, whichever way it packs its queries, keys and values."""

    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    """Cached keys included."""
    key_width: int
    value_width: int

    def result(self, dtype: int) -> Form:
        return Form(dtype, (self.batch, self.queries, self.heads * self.value_width))


def _split(tensor: Tensor, heads: int) -> Shape:
    """As batch × heads × length × width."""
    if len(tensor.shape) == 4:
        return tensor.shape
    batch, length, hidden = tensor.shape
    return batch, heads, length, hidden // heads


def _separate(query: Tensor, value: Tensor, heads: int, key_heads: int) -> Heads:
    batch, heads, queries, key_width = _split(query, heads)
    _, key_heads, keys, value_width = _split(value, key_heads)
    return Heads(batch, heads, key_heads, queries, keys, key_width, value_width)


def _with_past(found: Heads, past: Tensor, axis: int = 2) -> Heads:
    return found if past.form.kind == "absent" else found._replace(keys=found.keys + past.shape[axis])


def _attend(op: Op, h: Heads, *masks: str) -> Cost:
    scores = h.batch * h.heads * h.queries * h.keys
    macs = scores * (h.key_width + h.value_width)
    flops = 2 * macs + scores * (SOFTMAX + 1 + sum(map(op.has, masks)))
    if op.attributes.flag("do_rotary"):
        flops += ROTATION * h.batch * h.queries * (h.heads + h.key_heads) * h.key_width
    return Cost(macs=macs, flops=flops)


def _field(op: Op, flow: Flow, index: int, output: int) -> Flow:
    """A query keeps its place, and sees all keys and values."""
    shape = op.outputs[output].shape
    if index or output or len(shape) != len(flow.shape):
        return flow.everywhere(shape)
    return flow.blend([len(shape) - 2]).channels(len(shape) - 1, 1, shape[-1])


def _forms(h: Heads, dtype: int) -> list[Form]:
    """The result, the keys and values for the next step, and the scores."""
    return [
        h.result(dtype),
        Form(dtype, (h.batch, h.key_heads, h.keys, h.key_width)),
        Form(dtype, (h.batch, h.key_heads, h.keys, h.value_width)),
        Form(dtype, (h.batch, h.heads, h.queries, h.keys)),
    ]


def _standard_heads(op: Op, past: Tensor) -> Heads:
    heads = op.attributes.integer("q_num_heads", 0) or op.input("Q").shape[1]
    key_heads = op.attributes.integer("kv_num_heads", 0) or heads
    return _with_past(_separate(op.input("Q"), op.input("V"), heads, key_heads), past)


@counted_as(_FORMULA)
def _standard_cost(op: Op) -> Cost:
    return _attend(op, _standard_heads(op, op.input("past_key")), "attn_mask")


@counted_as(_FORMULA)
def _flex_cost(op: Op) -> Cost:
    return _attend(op, _standard_heads(op, ABSENT))


define(
    "Attention",
    Operator(
        inputs=Signature(
            data("Q"),
            data("K"),
            data("V"),
            optional(other("attn_mask")),
            optional(other("past_key")),
            optional(other("past_value")),
            optional(data("nonpad_kv_seqlen")),
        ),
        kind=Kind.ATTENTION,
        cost=_standard_cost,
        field=_field,
        computable=False,
    ),
)
define("ai.onnx.preview.FlexAttention", Operator(inputs=Signature(data("Q"), data("K"), data("V")), cost=_flex_cost))


def _multi_heads(op: Op) -> Heads:
    if op.has("past_sequence_length"):  # The cache is a shared buffer, and its fill is data.
        raise Unknown
    query, heads = op.input("query"), op.attributes.integer("num_heads")
    if op.has("value"):
        found = _separate(query, op.input("value"), heads, heads)
    else:  # K and V, or all three, are stacked as batch × length × heads × (2 or 3) × width.
        batch, queries = query.shape[:2]
        _, keys, _, _, width = op.input("key").shape if op.has("key") else query.shape
        found = Heads(batch, heads, heads, queries, keys, width, width)
    return _with_past(found, op.input("past_key"))


@counted_as(_FORMULA)
def _multi_head_cost(op: Op) -> Cost:
    return _attend(op, _multi_heads(op), "key_padding_mask", "attention_bias")


define(
    MS + "MultiHeadAttention",
    Operator(
        inputs=Signature(
            data("query"),
            optional(data("key")),
            optional(data("value")),
            optional(bias("bias")),
            optional(other("key_padding_mask")),
            optional(other("attention_bias")),
            optional(other("past_key")),
            optional(other("past_value")),
            optional(other("past_sequence_length")),
            optional(other("cache_indirection")),
        ),
        kind=Kind.ATTENTION,
        shape=lambda op: _forms(_multi_heads(op), op.input("query").dtype),
        cost=_multi_head_cost,
        field=_field,
    ),
)


def _grouped_heads(op: Op) -> Heads:
    heads, key_heads = op.attributes.integer("num_heads"), op.attributes.integer("kv_num_heads")
    if op.has("value"):
        found = _separate(op.input("query"), op.input("value"), heads, key_heads)
    else:  # Q, K and V lie side by side.
        batch, queries, packed = op.input("query").shape
        width = packed // (heads + 2 * key_heads)
        found = Heads(batch, heads, key_heads, queries, queries, width, width)
    found = _with_past(found, op.input("past_key"))
    total = values.integer(op.input("total_sequence_length"))
    return found if total is None else found._replace(keys=total)


@counted_as(_FORMULA)
def _grouped_cost(op: Op) -> Cost:
    h = _grouped_heads(op)
    cost = _attend(op, h, "attention_bias")
    tables = [table for table in (op.input("cos_cache"), op.input("sin_cache")) if table.size]
    rows = {table: h.batch * h.queries * table.shape[-1] for table in tables}
    return reading_only(op, rows, cost.macs, cost.flops or 0) if rows else cost


define(
    MS + "GroupQueryAttention",
    Operator(
        inputs=Signature(
            data("query"),
            optional(data("key")),
            optional(data("value")),
            optional(other("past_key")),
            optional(other("past_value")),
            other("seqlens_k"),
            inspected(other("total_sequence_length")),
            optional(other("cos_cache")),
            optional(other("sin_cache")),
            optional(other("position_ids")),
            optional(other("attention_bias")),
            optional(affine("head_sink")),
            optional(quantiser("k_scale")),
            optional(quantiser("v_scale")),
            optional(affine("q_norm_weight")),
            optional(affine("k_norm_weight")),
            optional(other("query_seqlens")),
        ),
        kind=Kind.ATTENTION,
        shape=lambda op: _forms(_grouped_heads(op), op.input("query").dtype),
        cost=_grouped_cost,
        field=_field,
    ),
)


def _projected_heads(op: Op) -> Heads:
    batch, length, _ = op.input("input").shape
    heads = op.attributes.integer("num_heads")
    _, key_size, value_size = op.attributes.integers("qkv_hidden_sizes") or (op.inputs[1].shape[1] // 3,) * 3
    if op.attributes.flag("past_present_share_buffer"):
        raise Unknown
    found = Heads(batch, heads, heads, length, length, key_size // heads, value_size // heads)
    return _with_past(found, op.input("past"), axis=3)


def _projecting(inputs: Signature, typed_by: str, *masks: str) -> Operator:
    """An attention that makes its own queries, keys and values. The result has the type of the input `typed_by`."""

    def shape(op: Op) -> list[Form]:
        h, dtype = _projected_heads(op), op.input(typed_by).dtype
        return [h.result(dtype), Form(dtype, (2, h.batch, h.heads, h.keys, h.key_width))]

    @counted_as(_PROJECTING_FORMULA)
    def cost(op: Op) -> Cost:
        h = _projected_heads(op)
        attention, tokens = _attend(op, h, *masks), h.batch * h.queries
        projection = tokens * op.inputs[1].size
        flops = (attention.flops or 0) + 2 * projection
        rigl_flops = flops + tokens * op.input("bias").size
        return DetailedCost(
            macs=attention.macs + projection, weight_macs=projection, flops=flops, rigl_flops=rigl_flops
        )

    return Operator(inputs=inputs, kind=Kind.ATTENTION, shape=shape, cost=cost, field=_field, weight=inputs_by_outputs)


_PROJECTING_INPUTS = Signature(
    data("input"),
    weight("weights"),
    optional(bias("bias")),
    optional(other("mask_index")),
    optional(other("past")),
    optional(other("attention_bias")),
    optional(other("past_sequence_length")),
)
_QUANTISED_INPUTS = Signature(
    data("input"),
    weight("weight", scale="weight_scale", zero_point="weight_zero_point"),
    bias("bias"),
    quantiser("input_scale"),
    quantiser("weight_scale"),
    optional(other("mask_index")),
    optional(quantiser("input_zero_point")),
    optional(quantiser("weight_zero_point")),
    optional(other("past")),
)

define(MS + "Attention", _projecting(_PROJECTING_INPUTS, "input", "mask_index", "attention_bias"))
define(MS + "QAttention", _projecting(_QUANTISED_INPUTS, "input_scale", "mask_index"))
