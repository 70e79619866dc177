"""Reductions, searches and sorts."""

from functools import partial

from onnxscan.cost.registry import Cost, rule
from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS

# FLOPs per input element and per output element: summing n elements takes n − 1 additions.
_REDUCTIONS = {
    (1, -1): "ReduceSum ReduceProd ReduceMax ReduceMin ArgMax ArgMin",
    (1, 0): f"ReduceMean ReduceLogSum {MS}QLinearReduceMean",
    (2, -1): "ReduceL1 ReduceSumSquare",
    (2, 0): "ReduceL2 ReduceLogSumExp",
}


def _reduce(per_input: int, per_output: int, op: Op) -> Cost:
    return Cost(flops=max(0, per_input * op.inputs[0].size + per_output * op.output.size))


for (_per_input, _per_output), _names in _REDUCTIONS.items():
    _formula = f"FLOPs: {_per_input} per input element" + (", less 1 per output element" if _per_output else "")
    rule(*_names.split(), formula=_formula)(partial(_reduce, _per_input, _per_output))


def _log2(count: int) -> int:
    return max(1, (count - 1).bit_length())


@rule("Hardmax", "NonZero", "Multinomial", formula="FLOPs: 1 per input element")
def search(op: Op) -> Cost:
    return Cost(flops=op.inputs[0].size)


@rule("TopK", formula="FLOPs: ⌈log2 k⌉ comparisons per input element, at least 1")
def top_k(op: Op) -> Cost:
    return Cost(flops=op.inputs[0].size * _log2(op.output.shape[op.attr("axis", -1)]))


@rule("Unique", formula="FLOPs: ⌈log2 n⌉ comparisons for each of n input elements")
def unique(op: Op) -> Cost:
    return Cost(flops=op.inputs[0].size * _log2(op.inputs[0].size))


@rule("NonMaxSuppression", formula="FLOPs: ⌈log2 boxes⌉ per score, and 12 for each pair of a kept box and any box")
def suppression(op: Op) -> Cost:
    boxes = op.inputs[0].shape[1]
    return Cost(flops=op.inputs[1].size * _log2(boxes) + 12 * op.output.shape[0] * boxes)


@rule("Det", formula="FLOPs: 2n³ / 3 for each n × n matrix")
def determinant(op: Op) -> Cost:
    return Cost(flops=2 * op.inputs[0].size * op.inputs[0].shape[-1] // 3)
