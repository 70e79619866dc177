"""Resizing and sampling. A blend of n taps takes n products and n − 1 sums."""

from math import ceil, prod

from onnxscan.cost.registry import Cost, reading_only, rule
from onnxscan.graph.ir import Op

BILINEAR = 7

_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "trilinear": 2, "cubic": 4, "bicubic": 4}


def _blend(taps: int) -> int:
    return 2 * taps - 1 if taps > 1 else 0


@rule(
    "Resize",
    "Upsample",
    formula="FLOPs: 2 × taps − 1 per output element, with 2 (linear) or 4 (cubic) taps per resized axis; nearest: 0",
)
def resize(op: Op) -> Cost:
    width, taps = _TAPS[op.attr("mode", "nearest")], 1
    for old, new in zip(op.inputs[0].shape, op.output.shape, strict=True):
        if old != new:
            taps *= ceil(width * old / new) if op.attr("antialias") and old > new > 0 else width
    return Cost(flops=op.output.size * _blend(taps))


@rule("GridSample", formula="FLOPs: 2 × taps − 1 per output element, with 2 (linear) or 4 (cubic) taps per axis")
def grid_sample(op: Op) -> Cost:
    taps = _TAPS[op.attr("mode", "linear")] ** (len(op.output.shape) - 2)
    return Cost(flops=op.output.size * _blend(taps))


@rule("AffineGrid", formula="FLOPs: 2 × spatial axes per output element")
def affine_grid(op: Op) -> Cost:
    return Cost(flops=2 * op.output.shape[-1] * op.output.size)


@rule(
    "RoiAlign",
    formula=f"FLOPs: {BILINEAR + 1} per sample, with sampling_ratio² samples per output element (1 if it adapts)",
)
def roi_align(op: Op) -> Cost:
    samples = op.output.size * (op.attr("sampling_ratio", 0) or 1) ** 2
    return reading_only(op, {op.inputs[0]: min(op.inputs[0].size, 4 * samples)}, flops=(BILINEAR + 1) * samples)


@rule("MaxRoiPool", formula="FLOPs: 1 per element of the feature map for each region, as if it covered the map")
def roi_pool(op: Op) -> Cost:
    return Cost(flops=op.output.shape[0] * prod(op.inputs[0].shape[1:]))


@rule("Col2Im", formula="FLOPs: 1 per input element")
def col2im(op: Op) -> Cost:
    return Cost(flops=op.inputs[0].size)
