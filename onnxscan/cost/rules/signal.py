"""Fourier transforms and their windows."""

from math import log2

from onnxscan.cost.registry import Cost, rule
from onnxscan.graph import values
from onnxscan.graph.ir import Op


def _transforms(op: Op, axis: int, length: int) -> Cost:
    count = op.output.size // (op.output.shape[axis] * op.output.shape[-1])
    return Cost(flops=count * round(5 * length * log2(length)))


@rule("DFT", formula="FLOPs: 5 n log2 n for each transform of length n")
def fourier(op: Op) -> Cost:
    axis = values.integers(op.inputs[2])[0] if op.has(2) else op.attr("axis", 1 if op.node.opset < 20 else -2)
    length = values.integers(op.inputs[1])[0] if op.has(1) else max(op.inputs[0].shape[axis], op.output.shape[axis])
    return _transforms(op, axis, length)


@rule("STFT", formula="FLOPs: 5 n log2 n for each frame of length n")
def short_time_fourier(op: Op) -> Cost:
    return _transforms(op, 2, op.inputs[2].size if op.has(2) else values.integers(op.inputs[3])[0])


@rule("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix", formula="FLOPs: 4 per output element")
def window(op: Op) -> Cost:
    return Cost(flops=4 * op.output.size)
