"""Attention within a window, with some tokens that see all others and are seen by them."""

from collections import Counter
from dataclasses import replace

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Operation
from onnxscan.graph.signature import Signature, bias, data, inspected, other, weight
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Kind, Operator, counted_as, define
from onnxscan.ops.families.heads import Heads, attend, query_field
from onnxscan.ops.layout import inputs_by_outputs
from onnxscan.ops.shapes import agree, unchanged
from onnxscan.ops.traffic import at_full_length


def _cost_with(op: Operation, global_tokens: dict[int, int]) -> Cost:
    """Takes how many sequences have each number of global tokens."""
    (batch, length, hidden), heads = op.input("input").shape, op.attributes.integer("num_heads")
    agree(op.input("weight").size, 3 * hidden**2, "the sizes of the weight and of three projections")
    window = 2 * op.attributes.integer("window") + 1
    pairs, projected = 0, 3 * batch * length
    for count, sequences in global_tokens.items():
        pairs += sequences * length * (min(window + count, length) + count)
        if count:  # The global queries meet keys and values of their own.
            projected += sequences * (count + 2 * length)
    h = Heads(batch, heads, heads, length, length, hidden // heads, hidden // heads)
    attention, projection = attend(op, h, "mask", pairs=pairs), projected * hidden**2
    flops = (attention.flops or 0) + 2 * projection
    macs, rigl_flops = attention.macs + projection, flops + projected * hidden
    return replace(attention, macs=macs, weight_macs=projection, flops=flops, rigl_flops=rigl_flops)


@counted_as("MACs: the local and global projections, and then as for Attention, on the window and the global tokens")
def _cost(op: Operation) -> Cost:
    batch, length, _ = op.input("input").shape
    try:
        flags = values.value(op.input("global")).reshape(batch, length)
    except Unknown:
        return at_full_length(_cost_with(op, {length: batch}))
    return _cost_with(op, Counter(np.count_nonzero(flags, axis=1).tolist()))


define(
    MS + "LongformerAttention",
    Operator(
        inputs=Signature(
            data("input"),
            weight("weight"),
            bias("bias"),
            other("mask"),
            weight("global_weight"),
            bias("global_bias"),
            inspected(other("global")),
        ),
        kind=Kind.ATTENTION,
        shape=unchanged,
        cost=_cost,
        field=query_field,
        weight=inputs_by_outputs,
    ),
)
