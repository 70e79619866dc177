"""Attention on sequences of different lengths, whose tokens are listed one after the other without padding."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from onnx import TensorProto

from onnxscan.graph.faults import Mismatch, Unknown
from onnxscan.graph.ir import Operation, Tensor, TensorType
from onnxscan.graph.signature import Signature, affine, bias, data, inspected, optional, other, quantiser, weight
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Kind, Operator, ShapeRule, counted_as, define
from onnxscan.ops.families.heads import (
    FORMULA,
    PROJECTING_FORMULA,
    Heads,
    attend,
    projected_heads,
    query_field,
    rotary_rows,
    with_projection,
)
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.traffic import COPY, at_full_length, moving_only

_BOUNDS = inspected(other("cumulative_sequence_length"))


def _counts(tensor: Tensor) -> list[int] | None:
    """None if the numbers are data."""
    try:
        return values.integers(tensor)
    except Unknown:
        return None


def _lengths(op: Operation) -> list[int] | None:
    """The new tokens of each sequence."""
    bounds = _counts(op.input(_BOUNDS.name))
    if bounds is None:
        return None
    if bounds != sorted(bounds):
        raise Mismatch("its cumulative lengths fall")
    return [end - start for start, end in pairwise(bounds)]


def _listed(heads: Callable[[Operation], Heads]) -> ShapeRule:
    """A result with a row for each token."""

    def shape(op: Operation) -> list[TensorType]:
        h = heads(op)
        return [TensorType(op.inputs[0].dtype, (h.queries, h.heads * h.value_width))]

    return shape


def _paged_heads(op: Operation) -> Heads:
    """All tokens as one sequence, with as many keys as one row of the block table can address."""
    heads, key_heads = op.attributes.integer("num_heads"), op.attributes.integer("kv_num_heads")
    tokens, packed = op.input("query").shape
    width = packed // (heads if op.has("key") else heads + 2 * key_heads)
    blocks, block_size = op.input("key_cache").shape[:2]
    keys = min(blocks, op.input("block_table").shape[1]) * block_size
    return Heads(1, heads, key_heads, tokens, keys, width, op.attributes.integer("v_head_size", 0) or width)


def _paged_shape(op: Operation) -> list[TensorType]:
    return [*_listed(_paged_heads)(op), op.input("key_cache").type, op.input("value_cache").type]


def _paged_slots(op: Operation, caches: tuple[Tensor, ...], count: int) -> dict[Tensor, int]:
    """The elements in so many slots of each cache."""
    blocks, block_size = op.input("key_cache").shape[:2]
    slots = blocks * block_size
    return {cache: cache.size // slots * min(count, slots) for cache in caches if cache.size}


@counted_as(f"{FORMULA}; if the lengths are data, the keys are all that a row of the block table can address")
def _paged_cost(op: Operation) -> Cost:
    h, lengths, pasts = _paged_heads(op), _lengths(op), _counts(op.input("past_seqlens"))

    def cost(pairs: int, cached: int) -> Cost:
        read = _paged_slots(op, (op.input("key_cache"), op.input("value_cache")), cached)
        written = _paged_slots(op, op.outputs[1:], h.queries)
        return moving_only(op, read | written | rotary_rows(op, h.queries), attend(op, h, pairs=pairs))

    if lengths is None or pasts is None:
        cached = max(0, op.input("block_table").shape[0] * h.keys - h.queries)
        return at_full_length(cost(h.queries * h.keys, cached))
    return cost(sum(new * (past + new) for new, past in zip(lengths, pasts, strict=True)), sum(pasts))


def _updated_cache(op: Operation, output: int) -> list[Tensor] | None:
    return [op.input("key_cache" if output == 1 else "value_cache")] if output else None


_QKV = data("query"), optional(data("key")), optional(data("value"))

define(
    MS + "PagedAttention",
    Operator(
        inputs=Signature(
            *_QKV,
            other("key_cache"),
            optional(other("value_cache")),
            _BOUNDS,
            inspected(other("past_seqlens")),
            other("block_table"),
            optional(other("cos_cache")),
            optional(other("sin_cache")),
            optional(other("slot_mapping")),
            optional(affine("head_sink")),
            optional(affine("q_norm_weight")),
            optional(affine("k_norm_weight")),
            optional(quantiser("k_scale")),
            optional(quantiser("v_scale")),
            optional(other("attention_metadata")),
        ),
        kind=Kind.ATTENTION,
        shape=_paged_shape,
        cost=_paged_cost,
        field=query_field,
        aliases=_updated_cache,
    ),
)


def _packed_heads(op: Operation) -> Heads:
    """All tokens as one sequence."""
    query, heads = op.input("query"), op.attributes.integer("num_heads")
    tokens = query.shape[0]
    if not op.has("value"):  # All three are stacked as tokens × heads × 3 × width.
        return Heads(1, heads, heads, tokens, tokens, query.shape[3], query.shape[3])
    return Heads(1, heads, heads, tokens, tokens, query.shape[1] // heads, op.input("value").shape[1] // heads)


def _projected_heads(op: Operation) -> Heads:
    return projected_heads(op, 1, op.input("input").shape[0])


def _within_sequences(op: Operation, h: Heads) -> Cost:
    """Each token attends to those of its own sequence."""
    if (lengths := _lengths(op)) is not None:
        return attend(op, h, "attention_bias", pairs=sum(length**2 for length in lengths))
    longest = min(h.queries, op.input("token_offset").shape[1])
    return at_full_length(attend(op, h, "attention_bias", pairs=h.queries * longest))


@counted_as(f"{FORMULA}; if the lengths are data, the keys are as many as the padded length")
def _packed_cost(op: Operation) -> Cost:
    return _within_sequences(op, _packed_heads(op))


@counted_as(PROJECTING_FORMULA.replace("for Attention", "for PackedMultiHeadAttention"))
def _projecting_cost(op: Operation) -> Cost:
    h = _projected_heads(op)
    cost = with_projection(op, _within_sequences(op, h), h.queries)
    return at_full_length(cost) if _lengths(op) is None else cost


_PLACES = other("token_offset"), _BOUNDS, optional(other("attention_bias"))
_PACKED = Operator(
    inputs=Signature(*_QKV, optional(bias("bias")), *_PLACES),
    kind=Kind.ATTENTION,
    shape=_listed(_packed_heads),
    cost=_packed_cost,
    field=query_field,
)

define(MS + "PackedMultiHeadAttention", _PACKED)
define(
    MS + "PackedAttention",
    replace(
        _PACKED,
        inputs=Signature(data("input"), weight("weights"), bias("bias"), *_PLACES),
        shape=_listed(_projected_heads),
        cost=_projecting_cost,
        weight=inputs_by_outputs,
    ),
)


def _unpadded_shape(op: Operation) -> list[TensorType]:
    """The tokens, where each came from, the bounds of the sequences, and the greatest length."""
    batch, length, hidden = op.input("input").shape
    counts = _counts(op.input("sequence_token_count"))
    tokens = TensorType(op.input("input").dtype, (None if counts is None else sum(counts), hidden))
    return [tokens, *(TensorType(TensorProto.INT32, dims) for dims in [(batch, length), (batch + 1,), (1,)])]


def _padded_shape(op: Operation) -> list[TensorType]:
    tokens = op.input("input").type
    hidden = tokens.dims[-1] if tokens.dims else None
    return [TensorType(tokens.dtype, (*op.input("token_offset").dims, hidden))]


define(
    MS + "RemovePadding",
    Operator(
        inputs=Signature(data("input"), inspected(other("sequence_token_count"))), shape=_unpadded_shape, cost=COPY
    ),
)
define(
    MS + "RestorePadding",
    Operator(inputs=Signature(data("input"), other("token_offset")), shape=_padded_shape, cost=COPY),
)
