"""Recurrent cells. Every step of every sequence counts, whatever `sequence_lens` holds."""

from functools import partial
from math import prod

from onnxscan.cost.registry import Cost, DetailedCost, rule
from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS

# Gates; then per hidden unit and step, the FLOPs of the activations and of combining the gates.
_CELLS = {"RNN": (1, 1, 0), "GRU": (3, 9, 5), "LSTM": (4, 14, 4), MS + "DynamicQuantizeLSTM": (4, 14, 4)}


def _cell(gates: int, activations: int, combining: int, op: Op) -> Cost:
    x, weight, recurrence = op.inputs[:3]
    visits = prod(x.shape[:2])
    macs = visits * (weight.size + recurrence.size)
    units = visits * weight.size // (x.shape[2] * gates)
    flops = 2 * macs + units * (combining + 6 * (gates == 4 and op.has(7)))  # Peepholes: three products and sums.
    rigl = flops + units * (gates + (gates == 4)) + units * gates * op.has(3)
    return DetailedCost(macs=macs, flops=flops + units * activations, rigl_flops=rigl)


for _key, _counts in _CELLS.items():
    _formula = (
        f"MACs: steps × batch × directions × {_counts[0]} × hidden × (input + hidden); "
        f"FLOPs: also {_counts[1] + _counts[2]} per hidden unit and step"
    )
    rule(_key, formula=_formula)(partial(_cell, *_counts))
