"""Resizing and sampling. A blend of n taps takes n products and n − 1 sums."""

from dataclasses import replace
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from onnxscan.graph.faults import Invalid, Mismatch
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, control, data, optional, other
from onnxscan.ops import values
from onnxscan.ops.entry import Cost, FixedSize, Operator, counted_as, define
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import axes_in
from onnxscan.ops.traffic import reading_only

BILINEAR = 7

_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "trilinear": 2, "cubic": 4, "bicubic": 4}
_BY_SCALES = Signature(data("X"), optional(control("scales")))


def _taps_per_axis(op: Operation, default: str) -> int:
    mode = op.attributes.text("mode", default)
    if mode not in _TAPS:
        raise Invalid(f"there is no mode {mode}")
    return _TAPS[mode]


def _blend(count: int) -> int:
    return 2 * count - 1 if count > 1 else 0


class _Scaling(NamedTuple):
    scale: float | None
    output: int | None


def _is_legacy(op: Operation) -> bool:
    """Upsample, or Resize before opset 11."""
    return op.signature is _BY_SCALES


def _has_sizes(op: Operation) -> bool:
    """An empty tensor stands for an input that is left out."""
    return not _is_legacy(op) and op.has("sizes") and op.input("sizes").type.dims != (0,)


def _scalings(op: Operation) -> list[_Scaling]:
    """For each axis, computed as onnxruntime does."""
    dims = op.input("X").dims
    axes = axes_in(op.attributes.integers("axes") or range(len(dims)), len(dims))
    if _has_sizes(op):
        found = _from_sizes(op, [dims[axis] for axis in axes])
    else:
        scales = op.attributes.floats("scales") or [float(scale) for scale in values.value(op.input("scales")).flat]
        if len(scales) != len(axes) or not all(scale > 0 for scale in scales):
            raise Mismatch(f"the scales {list(scales)} do not fit {len(axes)} axes")
        found = [_scaled(dims[axis], scale) for axis, scale in zip(axes, scales, strict=True)]
    changed = dict(zip(axes, found, strict=True))
    return [changed.get(axis, _Scaling(1.0, size)) for axis, size in enumerate(dims)]


def scales_of(op: Operation) -> list[float | None]:
    """Of a Resize or an Upsample, for each axis."""
    return [scaling.scale for scaling in _scalings(op)]


def _scaled(size: int | None, scale: float) -> _Scaling:
    # In float32, as the runtime does: 10 × 0.7 is 7 there, and 6.99999988 in float64.
    return _Scaling(scale, None if size is None else int(np.float32(scale) * np.float32(size)))


def _from_sizes(op: Operation, dims: list[int | None]) -> list[_Scaling]:
    pairs = list(zip(dims, values.sizes(op.input("sizes")), strict=True))
    scales = [None if new is None or not old else new / old for old, new in pairs]
    policy = op.attributes.text("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return [_Scaling(scale, new) for scale, (_, new) in zip(scales, pairs, strict=True)]
    known = [scale for scale in scales if scale is not None]
    if len(known) < len(scales):
        return [_Scaling(None, None)] * len(dims)
    chosen = min(known) if policy == "not_larger" else max(known)
    return [_Scaling(chosen, int(chosen * (size or 0) + 0.5)) for size in dims]


def _resize_shape(op: Operation) -> list[TensorType]:
    return [TensorType(op.input("X").dtype, tuple(scaling.output for scaling in _scalings(op)))]


@counted_as(
    "FLOPs: 2 × taps − 1 per output element, with 2 (linear) or 4 (cubic) taps per resized axis, "
    "which antialias widens by the shrinking; nearest: 0"
)
def _resize_cost(op: Operation) -> Cost:
    width, count = _taps_per_axis(op, "nearest"), 1
    for old, new in zip(op.input("X").shape, op.output.shape, strict=True):
        if op.attributes.flag("antialias") and old > new > 0:
            count *= ceil(width * old / new)
        elif old != new:
            count *= width
    return Cost(flops=op.output.size * _blend(count))


def _resize_field(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    if index:
        return None
    for axis, (scale, _) in enumerate(_scalings(op)):
        old, new = flow.shape[axis], op.output.shape[axis]
        if scale != 1:
            flow.as_space([axis])
            flow.window(axis, taps.resampling(op, old, new, scale or new / old, _is_legacy(op)), new, sliding=True)
    return flow


def _kept_axes(exported: Operation, now: Operation) -> list[int]:
    """Where the input has changed and the output has not."""
    sizes = zip(exported.inputs[0].shape, exported.output.shape, now.inputs[0].shape, now.output.shape, strict=False)
    return [axis for axis, (old_x, old_y, x, y) in enumerate(sizes) if x != old_x and y == old_y]


def _resizes_batch(exported: Operation, now: Operation) -> bool:
    return 0 in _kept_axes(exported, now) and exported.inputs[0].shape[0] == exported.output.shape[0]


_UPSAMPLE = Operator(inputs=_BY_SCALES, shape=_resize_shape, cost=_resize_cost, field=_resize_field, computable=False)

define("Upsample", _UPSAMPLE)
define(
    "Resize",
    replace(
        _UPSAMPLE,
        inputs=Signature(data("X"), optional(other("roi")), optional(control("scales")), optional(control("sizes"))),
        older_inputs=(11, _BY_SCALES),
        fixed_size=FixedSize(
            _has_sizes, lambda exported, now: bool(_kept_axes(exported, now)), _resizes_batch, holds_batch=True
        ),
    ),
)


@counted_as("FLOPs: 2 × taps − 1 per output element, with 2 (linear) or 4 (cubic) taps per axis")
def _grid_sample(op: Operation) -> Cost:
    axes = len(op.output.shape[2:])
    return Cost(flops=op.output.size * _blend(_taps_per_axis(op, "linear") ** axes))


@counted_as("FLOPs: 2 × spatial axes per output element")
def _affine_grid(op: Operation) -> Cost:
    return Cost(flops=2 * op.output.shape[-1] * op.output.size)


@counted_as(f"FLOPs: {BILINEAR + 1} per sample, with sampling_ratio² samples per output element (1 if it adapts)")
def _roi_align(op: Operation) -> Cost:
    x, samples = op.input("X"), op.output.size * (op.attributes.integer("sampling_ratio", 0) or 1) ** 2
    return reading_only(op, {x: min(x.size, 4 * samples)}, flops=(BILINEAR + 1) * samples)


@counted_as("FLOPs: 1 per element of the feature map for each region, as if it covered the map")
def _roi_pool(op: Operation) -> Cost:
    return Cost(flops=op.output.shape[0] * prod(op.input("X").shape[1:]))


@counted_as("FLOPs: 1 per input element")
def _col2im(op: Operation) -> Cost:
    return Cost(flops=op.input("input").size)


define("GridSample", Operator(inputs=Signature(data("X"), other("grid")), cost=_grid_sample, computable=False))
define("AffineGrid", Operator(inputs=Signature(data("theta"), control("size")), cost=_affine_grid))
define("RoiAlign", Operator(inputs=Signature(data("X"), other("rois"), other("batch_indices")), cost=_roi_align))
define("MaxRoiPool", Operator(inputs=Signature(data("X"), other("rois")), cost=_roi_pool))
define(
    "Col2Im", Operator(inputs=Signature(data("input"), control("image_shape"), control("block_shape")), cost=_col2im)
)
