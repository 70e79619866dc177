"""Rotary position embeddings."""

from dataclasses import replace
from math import prod

from onnxscan.graph.ir import Operation
from onnxscan.graph.signature import Signature, data, optional, other
from onnxscan.ops.entry import MS, Cost, Operator, counted_as, define
from onnxscan.ops.families.quantisation import first_only
from onnxscan.ops.shapes import unchanged
from onnxscan.ops.traffic import reading_only, writes

ROTATION = 3
"""Two products and a sum."""


@counted_as(f"FLOPs: {ROTATION} per rotated element")
def _cost(op: Operation) -> Cost:
    x, tables = op.inputs[0], (op.input("cos_cache"), op.input("sin_cache"))
    if len(x.shape) == 4:
        heads, width = x.shape[1], x.shape[-1]
    else:
        heads = op.attributes.integer("num_heads", 0) or x.shape[-1] // (2 * tables[0].shape[-1])
        width = x.shape[-1] // heads
    tokens = x.size // (heads * width)
    rotated = op.attributes.integer("rotary_embedding_dim", 0) or width
    rows = {table: tokens * table.shape[-1] for table in tables} if op.input("position_ids").size else {}
    return reading_only(op, rows, flops=ROTATION * tokens * heads * rotated)


def _rows_indexed(op: Operation, index: int) -> int | None:
    return op.input("cos_cache").shape[0] if op.inputs[index] is op.input("position_ids") else None


def _positions_used(op: Operation) -> tuple[int, int]:
    """It takes a position, or a row of angles, for each token of each sample, and broadcasts none."""
    x, ids = op.inputs[0].shape, op.input("position_ids")
    tokens = x[0] * x[-2]
    if not op.has("position_ids"):
        return tokens, prod(op.input("cos_cache").shape[:-1])
    is_an_offset = op.node.domain != "" and ids.size == 1
    return (0, 0) if is_an_offset else (tokens, ids.size)


_ROTARY = Operator(
    inputs=Signature(data("X"), other("cos_cache"), other("sin_cache"), optional(other("position_ids"))),
    cost=_cost,
    field=first_only,
    rows_indexed=_rows_indexed,
    positions_used=_positions_used,
)

define("RotaryEmbedding", _ROTARY)
define(
    [MS + "RotaryEmbedding", MS + "MRotaryEmbedding"],
    replace(
        _ROTARY,
        inputs=Signature(data("input"), other("position_ids"), other("cos_cache"), other("sin_cache")),
        shape=unchanged,
    ),
)


@counted_as(f"FLOPs: 2 per angle, and {ROTATION} per output element")
def _angles_cost(op: Operation) -> Cost:
    return Cost(flops=2 * op.input("emb").size + ROTATION * writes(op))


define(
    MS + "GemmaRotaryEmbedding",
    Operator(
        inputs=Signature(other("emb"), data("q"), data("q_rot"), data("k"), data("k_rot")),
        shape=lambda op: [op.input("q").type, op.input("k").type],
        cost=_angles_cost,
    ),
)
