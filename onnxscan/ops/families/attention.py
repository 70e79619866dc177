"""Fused attention. A causal or windowed mask saves nothing: every pair of a query and a key counts."""

from dataclasses import replace

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import ABSENT, Operation, Tensor, TensorType
from onnxscan.graph.signature import Signature, bias, data, inspected, optional, other, quantiser, weight
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Kind, Operator, counted_as, define
from onnxscan.ops.families.heads import (
    FORMULA,
    PROJECTING_FORMULA,
    Heads,
    attend,
    filled_slots,
    projected_heads,
    query_field,
    separate,
    side_by_side,
    types,
    with_projection,
)
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.traffic import moving_only


def _with_past(found: Heads, past: Tensor) -> Heads:
    return found if past.type.kind == "absent" else found._replace(keys=found.keys + past.shape[-2])


def _standard_heads(op: Operation, past: Tensor) -> Heads:
    heads = op.attributes.integer("q_num_heads", 0) or op.input("Q").shape[1]
    key_heads = op.attributes.integer("kv_num_heads", 0) or heads
    return _with_past(separate(op.input("Q"), op.input("V"), heads, key_heads), past)


@counted_as(FORMULA)
def _standard_cost(op: Operation) -> Cost:
    return attend(op, _standard_heads(op, op.input("past_key")), "attn_mask")


@counted_as(FORMULA)
def _flex_cost(op: Operation) -> Cost:
    return attend(op, _standard_heads(op, ABSENT))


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
        field=query_field,
        computable=False,
    ),
)
define("ai.onnx.preview.FlexAttention", Operator(inputs=Signature(data("Q"), data("K"), data("V")), cost=_flex_cost))


def _shares_buffer(op: Operation) -> bool:
    """Whether the cache has a fixed number of slots, and an input says how many are filled."""
    return "past_sequence_length" in op.signature.places and op.has("past_sequence_length")


def _with_cache(op: Operation, new: Heads, past: Tensor) -> Heads:
    if past is ABSENT or not _shares_buffer(op):
        return _with_past(new, past)
    filled = values.integer(op.input("past_sequence_length"))
    if filled is None:
        raise Unknown
    return new._replace(keys=new.keys + filled)


def _new_multi_heads(op: Operation) -> Heads:
    query, heads = op.input("query"), op.attributes.integer("num_heads")
    if op.has("value"):
        return separate(query, op.input("value"), heads, heads)
    if not op.has("key") and len(query.shape) == 3:
        return side_by_side(query, heads, heads)
    # K and V, or all three, are stacked as batch × length × heads × (2 or 3) × width.
    batch, queries = query.shape[:2]
    _, keys, _, _, width = op.input("key").shape if op.has("key") else query.shape
    return Heads(batch, heads, heads, queries, keys, width, width)


def _multi_head_shape(op: Operation) -> list[TensorType]:
    new, dtype, past = _new_multi_heads(op), op.input("query").dtype, op.input("past_key")
    if past is ABSENT or not _shares_buffer(op):
        return types(_with_past(new, past), dtype)
    filled = values.integer(op.input("past_sequence_length"))
    scores = TensorType(dtype, (new.batch, new.heads, new.queries, None if filled is None else filled + new.keys))
    return [new.result(dtype), past.type, op.input("past_value").type, scores]


@counted_as(FORMULA)
def _multi_head_cost(op: Operation) -> Cost:
    new, pasts = _new_multi_heads(op), (op.input("past_key"), op.input("past_value"))
    h = _with_cache(op, new, pasts[0])
    cost = attend(op, h, "key_padding_mask", "attention_bias")
    if not _shares_buffer(op):
        return cost
    return moving_only(op, filled_slots(pasts, h.keys - new.keys) | filled_slots(op.outputs[1:3], h.keys), cost)


_MULTI_HEAD = Operator(
    inputs=Signature(
        data("query"),
        optional(data("key")),
        optional(data("value")),
        optional(bias("bias")),
        optional(other("key_padding_mask")),
        optional(other("attention_bias")),
        optional(other("past_key")),
        optional(other("past_value")),
        optional(inspected(other("past_sequence_length"))),
        optional(other("cache_indirection")),
    ),
    kind=Kind.ATTENTION,
    shape=_multi_head_shape,
    cost=_multi_head_cost,
    field=query_field,
)

define(MS + "MultiHeadAttention", _MULTI_HEAD)
define(
    MS + "DecoderMaskedMultiHeadAttention",
    replace(
        _MULTI_HEAD,
        inputs=Signature(
            data("query"),
            optional(data("key")),
            optional(data("value")),
            optional(other("key_padding_mask")),
            optional(other("attention_bias")),
            optional(other("past_key")),
            optional(other("past_value")),
            optional(inspected(other("past_sequence_length"))),
            optional(other("beam_width")),
            optional(other("cache_indirection")),
            optional(bias("bias")),
        ),
    ),
)


def _projecting(inputs: Signature, typed_by: str, *masks: str) -> Operator:
    """An attention that makes its own queries, keys and values. The result has the type of the input `typed_by`."""

    def shape(op: Operation) -> list[TensorType]:
        new, dtype = projected_heads(op, *_batch_and_length(op)), op.input(typed_by).dtype
        if op.has("past") and _shares_buffer(op):
            return [new.result(dtype), op.input("past").type]
        h = _with_past(new, op.input("past"))
        return [h.result(dtype), TensorType(dtype, (2, h.batch, h.heads, h.keys, h.key_width))]

    @counted_as(PROJECTING_FORMULA)
    def cost(op: Operation) -> Cost:
        new, past = projected_heads(op, *_batch_and_length(op)), op.input("past")
        h = _with_cache(op, new, past)
        whole = with_projection(op, attend(op, h, *masks), h.batch * h.queries)
        if not _shares_buffer(op):
            return whole
        return moving_only(op, filled_slots([past], h.keys - new.keys) | filled_slots(op.outputs[1:], h.keys), whole)

    return Operator(
        inputs=inputs, kind=Kind.ATTENTION, shape=shape, cost=cost, field=query_field, weight=inputs_by_outputs
    )


def _batch_and_length(op: Operation) -> tuple[int, int]:
    batch, length, _ = op.input("input").shape
    return batch, length


_PROJECTING_INPUTS = Signature(
    data("input"),
    weight("weights"),
    optional(bias("bias")),
    optional(other("mask_index")),
    optional(other("past")),
    optional(other("attention_bias")),
    optional(inspected(other("past_sequence_length"))),
)
_DECODER_INPUTS = Signature(
    *_PROJECTING_INPUTS.inputs, optional(other("beam_width")), optional(other("cache_indirection"))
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
define(MS + "DecoderMaskedSelfAttention", _projecting(_DECODER_INPUTS, "input", "mask_index", "attention_bias"))
define(MS + "QAttention", _projecting(_QUANTISED_INPUTS, "input_scale", "mask_index"))


def heads_of(op: Operation) -> Heads:
    """For Attention, of either domain, and MultiHeadAttention."""
    if op.key == "Attention":
        return _standard_heads(op, op.input("past_key"))
    if op.key == MS + "Attention":
        return _with_cache(op, projected_heads(op, *_batch_and_length(op)), op.input("past"))
    return _with_cache(op, _new_multi_heads(op), op.input("past_key"))
