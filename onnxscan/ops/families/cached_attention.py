"""Attention on a cache that may grow, have empty slots, or keep only the latest keys."""

from dataclasses import replace

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, affine, data, inspected, optional, other, quantiser
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Kind, Operator, counted_as, define
from onnxscan.ops.families.heads import (
    FORMULA,
    Heads,
    attend,
    filled_slots,
    query_field,
    rotary_rows,
    separate,
    side_by_side,
    types,
)
from onnxscan.ops.shapes import agree
from onnxscan.ops.traffic import at_full_length, moving_only

_FORMULA = f"{FORMULA}; only the keys that the cache holds count"


def _new_heads(op: Operation) -> Heads:
    """The sizes without the cache."""
    heads, key_heads = op.attributes.integer("num_heads"), op.attributes.integer("kv_num_heads")
    if op.has("value"):
        return separate(op.input("query"), op.input("value"), heads, key_heads)
    return side_by_side(op.input("query"), heads, key_heads)


def _slots(op: Operation) -> int:
    return op.input("past_key").shape[2] if op.has("past_key") else 0


def _stated_total(op: Operation) -> int | None:
    return values.integer(op.input("total_sequence_length"))


def _total(op: Operation, new: Heads) -> int:
    """The tokens so far. If the graph does not say, the cache is taken to be full."""
    total = _stated_total(op)
    return _slots(op) + new.keys if total is None else total


def _slides(op: Operation) -> bool:
    return op.attributes.flag("sliding_window_cache")


def _resident(op: Operation, tokens: int) -> int:
    """The keys in a sliding cache after so many tokens. Whenever it overflows, it drops all but one window."""
    slots = _slots(op)
    if tokens <= slots or _stated_total(op) is None:
        return min(tokens, slots)
    window = min(op.attributes.integer("local_window_size"), slots)
    return window + (tokens - slots - 1) % (slots - window + 1)


def _grouped_shape(op: Operation) -> list[TensorType]:
    new = _new_heads(op)
    total = _total(op, new)
    result, keys, new_values, scores = types(new._replace(keys=total), op.input("query").dtype)
    if op.has("past_key"):
        slots = _slots(op) if _slides(op) else max(_slots(op), total)
        per_element = 2 if op.attributes.integer("kv_cache_bit_width", 8) == 4 else 1
        agree(op.input("past_key").dims[-1], -(-new.key_width // per_element), "the widths of the cache and of a head")
        keys, new_values = (
            TensorType(op.input(past).dtype, (new.batch, new.key_heads, slots, -(-width // per_element)))
            for past, width in [("past_key", new.key_width), ("past_value", new.value_width)]
        )
    return [result, keys, new_values, scores]


def _cost_on(op: Operation, new: Heads, keys: int, kept: int, *masks: str) -> Cost:
    """The queries meet `keys` keys, and the cache then holds `kept`."""
    read = filled_slots([op.input("past_key"), op.input("past_value")], keys - new.keys)
    parts = read | filled_slots(op.outputs[1:3], kept) | rotary_rows(op, new.batch * new.queries)
    return moving_only(op, parts, attend(op, new._replace(keys=keys), *masks))


@counted_as(_FORMULA)
def _grouped_cost(op: Operation) -> Cost:
    new = _new_heads(op)
    keys = kept = total = _total(op, new)
    if _slides(op):
        later = new.queries - 1  # The keys are those that the first query finds, and one for each later query.
        keys, kept = _resident(op, total - later) + later, _resident(op, total)
    cost = _cost_on(op, new, keys, kept, "attention_bias")
    return at_full_length(cost) if op.has("query_seqlens") else cost  # The total is then only a limit.


def _positions_used(op: Operation) -> tuple[int, int]:
    rows = op.input("cos_cache").shape[0] if op.input("cos_cache").size else None
    return (0, 0) if rows is None else (_total(op, _new_heads(op)), rows)


def _grouped_seed(op: Operation, name: str) -> int | None:
    total = _total(op, _new_heads(op))
    return {"total_sequence_length": total, "seqlens_k": total - 1}.get(name)


def _sparse_seed(op: Operation, name: str) -> int | None:
    return _slots(op) if name in ("total_sequence_length", "key_total_sequence_lengths") else None


def _sparse_shape(op: Operation) -> list[TensorType]:
    return [_new_heads(op).result(op.input("query").dtype), op.input("past_key").type, op.input("past_value").type]


@counted_as(f"{_FORMULA}, in the blocks that it leaves out too")
def _sparse_cost(op: Operation) -> Cost:
    new, total = _new_heads(op), _stated_total(op)
    if total is None:
        return at_full_length(_cost_on(op, new, _slots(op), _slots(op)))
    return _cost_on(op, new, total, total)


_QKV = data("query"), optional(data("key")), optional(data("value"))
_TABLES = optional(other("cos_cache")), optional(other("sin_cache"))
_GROUPED = Operator(
    inputs=Signature(
        *_QKV,
        optional(other("past_key")),
        optional(other("past_value")),
        other("seqlens_k"),
        inspected(other("total_sequence_length")),
        *_TABLES,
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
    shape=_grouped_shape,
    cost=_grouped_cost,
    field=query_field,
    seed=_grouped_seed,
)

define(MS + "GroupQueryAttention", replace(_GROUPED, positions_used=_positions_used))
define(
    MS + "SparseAttention",
    replace(
        _GROUPED,
        inputs=Signature(
            *_QKV,
            other("past_key"),
            other("past_value"),
            other("block_row_indices"),
            other("block_col_indices"),
            inspected(other("total_sequence_length")),
            other("key_total_sequence_lengths"),
            *_TABLES,
        ),
        shape=_sparse_shape,
        cost=_sparse_cost,
        seed=_sparse_seed,
    ),
)
