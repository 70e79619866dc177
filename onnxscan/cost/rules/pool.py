"""Pools. Each window is read in full."""

from math import prod

from onnxscan.cost.registry import Cost, DetailedCost, rule, writes
from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS


def _pool(op: Op, per_tap: int, per_window: int) -> Cost:
    windows = op.output.size
    taps = op.inputs[0].size if "Global" in op.key else windows * prod(op.attributes["kernel_shape"])
    return DetailedCost(flops=max(0, per_tap * taps + per_window * windows), rigl_flops=taps, dmas=taps + writes(op))


@rule("MaxPool", "GlobalMaxPool", MS + "NhwcMaxPool", formula="FLOPs: window − 1 per output element (rigl: window)")
def max_pool(op: Op) -> Cost:
    return _pool(op, 1, -1)


@rule(
    *("AveragePool", "GlobalAveragePool", MS + "QLinearAveragePool", MS + "QLinearGlobalAveragePool"),
    formula="FLOPs: window per output element",
)
def average_pool(op: Op) -> Cost:
    return _pool(op, 1, 0)


@rule("LpPool", "GlobalLpPool", formula="FLOPs: 2 × window per output element (rigl: window)")
def lp_pool(op: Op) -> Cost:
    return _pool(op, 2, 0)
