"""What the families of attention share: the sizes of the heads, and the cost and field that follow from them."""

from collections.abc import Iterable
from typing import NamedTuple

from onnxscan.graph.ir import Operation, Shape, Tensor, TensorType
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Cost, DetailedCost
from onnxscan.ops.families.norm import ROOT_MEAN_SQUARE, SOFTMAX
from onnxscan.ops.families.rotary import ROTATION
from onnxscan.ops.positions.flow import Flow

FORMULA = (
    "MACs: batch × heads × queries × keys × (key width + value width); "
    f"FLOPs: also {SOFTMAX + 1} per score, 1 for a mask, and a fused rotation or norm"
)
PROJECTING_FORMULA = "MACs: tokens × the packed QKV weight, and then as for Attention"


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

    def result(self, dtype: int) -> TensorType:
        return TensorType(dtype, (self.batch, self.queries, self.heads * self.value_width))


def _split(tensor: Tensor, heads: int) -> Shape:
    """As batch × heads × length × width."""
    if len(tensor.shape) == 4:
        return tensor.shape
    batch, length, hidden = tensor.shape
    return batch, heads, length, hidden // heads


def separate(query: Tensor, value: Tensor, heads: int, key_heads: int) -> Heads:
    batch, heads, queries, key_width = _split(query, heads)
    _, key_heads, keys, value_width = _split(value, key_heads)
    return Heads(batch, heads, key_heads, queries, keys, key_width, value_width)


def side_by_side(qkv: Tensor, heads: int, key_heads: int) -> Heads:
    """Q, K and V lie one after the other along the last axis."""
    batch, queries, packed = qkv.shape
    width = packed // (heads + 2 * key_heads)
    return Heads(batch, heads, key_heads, queries, queries, width, width)


def attend(op: Operation, h: Heads, *masks: str, pairs: int | None = None) -> DetailedCost:
    """`pairs` counts the pairs of a query and a key in one head, where the sequences differ in length."""
    scores = h.heads * (h.batch * h.queries * h.keys if pairs is None else pairs)
    macs = scores * (h.key_width + h.value_width)
    flops = 2 * macs + scores * (SOFTMAX + 1 + sum(map(op.has, masks)))
    new_elements = h.batch * h.queries * (h.heads + h.key_heads) * h.key_width
    if op.attributes.flag("do_rotary"):
        flops += ROTATION * new_elements
    if "q_norm_weight" in op.signature.places and op.has("q_norm_weight"):
        flops += (ROOT_MEAN_SQUARE + 1) * new_elements
    return DetailedCost(macs=macs, flops=flops, scores=scores)


def query_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    """A query keeps its place, and sees all keys and values."""
    shape = op.outputs[output].shape
    if index or output or len(shape) != len(flow.shape):
        return flow.everywhere(shape)
    return flow.blend([len(shape) - 2]).channels(len(shape) - 1, 1, shape[-1])


def types(h: Heads, dtype: int) -> list[TensorType]:
    """The result, the keys and values for the next step, and the scores."""
    return [
        h.result(dtype),
        TensorType(dtype, (h.batch, h.key_heads, h.keys, h.key_width)),
        TensorType(dtype, (h.batch, h.key_heads, h.keys, h.value_width)),
        TensorType(dtype, (h.batch, h.heads, h.queries, h.keys)),
    ]


def filled_slots(caches: Iterable[Tensor], count: int) -> dict[Tensor, int]:
    """The elements in so many slots of each cache. The slots lie along the last axis but one."""
    slots = {cache: cache.shape[-2] for cache in caches if cache.size}
    return {cache: cache.size // length * min(max(count, 0), length) for cache, length in slots.items()}


def projected_heads(op: Operation, batch: int, length: int) -> Heads:
    heads = op.attributes.integer("num_heads")
    _, key_size, value_size = op.attributes.integers("qkv_hidden_sizes") or (op.inputs[1].shape[1] // 3,) * 3
    return Heads(batch, heads, heads, length, length, key_size // heads, value_size // heads)


def with_projection(op: Operation, attention: Cost, tokens: int) -> Cost:
    projection = tokens * sum(matrix.size for matrix in op.given(Role.WEIGHT))
    flops = (attention.flops or 0) + 2 * projection
    rigl_flops = flops + tokens * sum(shift.size for shift in op.given(Role.BIAS))
    scores = attention.scores if isinstance(attention, DetailedCost) else 0
    macs = attention.macs + projection
    return DetailedCost(macs=macs, weight_macs=projection, flops=flops, rigl_flops=rigl_flops, scores=scores)


def rotary_rows(op: Operation, tokens: int) -> dict[Tensor, int]:
    """The elements that are read of the tables of a fused rotation."""
    return {table: tokens * table.shape[-1] for table in (op.input("cos_cache"), op.input("sin_cache")) if table.size}
