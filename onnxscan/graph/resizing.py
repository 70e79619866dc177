"""The output size and scale of Resize and Upsample along each axis, computed as onnxruntime does."""

from typing import NamedTuple

import numpy as np

from onnxscan.graph import values
from onnxscan.graph.ir import Mismatch, Op


class Scaling(NamedTuple):
    scale: float | None
    output: int | None


def scalings(op: Op) -> list[Scaling]:
    dims = op.inputs[0].dims
    axes = [axis % len(dims) for axis in op.attr("axes") or range(len(dims))]
    if op.has(3) and op.inputs[3].size:
        found = _from_sizes(op, [dims[axis] for axis in axes])
    else:
        index = 2 if op.key == "Resize" and op.node.opset >= 11 else 1
        scales = op.attr("scales") or values.value(op.input(index)).tolist()
        if len(scales) != len(axes) or not all(scale > 0 for scale in scales):
            raise Mismatch(f"the scales {list(scales)} do not fit {len(axes)} axes")
        found = [_scaled(dims[axis], scale) for axis, scale in zip(axes, scales, strict=True)]
    changed = dict(zip(axes, found, strict=True))
    return [changed.get(axis, Scaling(1.0, size)) for axis, size in enumerate(dims)]


def _scaled(size: int | None, scale: float) -> Scaling:
    # In float32, as the runtime does: 10 × 0.7 is 7 there, and 6.99999988 in float64.
    return Scaling(scale, None if size is None else int(np.float32(scale) * np.float32(size)))


def _from_sizes(op: Op, dims: list[int | None]) -> list[Scaling]:
    pairs = list(zip(dims, values.sizes(op.inputs[3]), strict=True))
    scales = [None if new is None or not old else new / old for old, new in pairs]
    policy = op.attr("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return [Scaling(scale, new) for scale, (_, new) in zip(scales, pairs, strict=True)]
    if None in scales:
        return [Scaling(None, None)] * len(dims)
    chosen = (min if policy == "not_larger" else max)(scale or 0.0 for scale in scales)
    return [Scaling(chosen, int(chosen * (size or 0) + 0.5)) for size in dims]
