"""The sizes of a fused attention operator, whichever way it packs its queries, keys and values."""

from typing import NamedTuple

from onnxscan.graph import values
from onnxscan.graph.ir import Op, Tensor, Unknown
from onnxscan.graph.roles import MS


class Heads(NamedTuple):
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    """Cached keys included."""
    key_width: int
    value_width: int


def heads_of(op: Op) -> Heads:
    if op.key in (MS + "Attention", MS + "QAttention"):
        return _with_projection(op)
    heads = op.attr("q_num_heads") or op.attr("num_heads") or op.inputs[0].shape[1]
    key_heads = op.attr("kv_num_heads") or heads
    if op.has(2):
        batch, heads, queries, width = _split(op.inputs[0], heads)
        _, key_heads, keys, value_width = _split(op.inputs[2], key_heads)
    elif op.key == MS + "GroupQueryAttention":  # Q, K and V side by side
        batch, queries, packed = op.inputs[0].shape
        keys, width = queries, packed // (heads + 2 * key_heads)
        value_width = width
    else:  # MultiHeadAttention with K and V, or all three, stacked as batch × length × heads × (2 or 3) × width
        batch, queries = op.inputs[0].shape[:2]
        _, keys, _, _, width = op.inputs[1 if op.has(1) else 0].shape
        value_width = width
    past = op.input({"Attention": 4, MS + "GroupQueryAttention": 3, MS + "MultiHeadAttention": 6}.get(op.key, 3))
    if past.form.kind != "absent":
        keys += past.shape[2]
    if op.key == MS + "GroupQueryAttention" and (total := values.scalar(op.input(6))) is not None:
        keys = total
    if op.key == MS + "MultiHeadAttention" and op.has(8):  # The cache is a shared buffer, and its fill is data.
        raise Unknown
    return Heads(batch, heads, key_heads, queries, keys, width, value_width)


def _split(tensor: Tensor, heads: int) -> tuple[int, ...]:
    """As batch × heads × length × width."""
    if len(tensor.shape) == 4:
        return tensor.shape
    batch, length, hidden = tensor.shape
    return batch, heads, length, hidden // heads


def _with_projection(op: Op) -> Heads:
    batch, length, _ = op.inputs[0].shape
    heads = op.attributes["num_heads"]
    _, key_size, value_size = op.attr("qkv_hidden_sizes") or (op.inputs[1].shape[1] // 3,) * 3
    if op.attr("past_present_share_buffer"):
        raise Unknown
    past = 4 if op.key == MS + "Attention" else 8
    keys = length + (op.inputs[past].shape[3] if op.has(past) else 0)
    return Heads(batch, heads, heads, length, keys, key_size // heads, value_size // heads)
