"""Run a small volume in one pass and in tiles, to see what a halo that is not exact does to the output."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

import numpy as np

from onnxscan.errors import RunError
from onnxscan.graph.weights import Array
from onnxscan.report.sizes import Seams, Tiling
from onnxscan.runtime.device import Device
from onnxscan.runtime.distance import Reference
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.tiles.pieces import Span, rounded_up, spans
from onnxscan.tiles.plan import Lengths, TiledModel

_MOST_POSITIONS = 1 << 20


def measured_seams(model: TiledModel, tiling: Tiling, given: Mapping[str, Array], device: Device) -> Seams:
    """Measure the error of a run in tiles, on a corner of the sample if there is one. Raises RunError."""
    name = model.field.input
    limits = tuple(given[name].shape[axis] for axis in model.axes) if name in given else tiling.padded_volume
    volume, tile = _small(tiling, limits)
    corner = _slices(model.axes, [range(length) for length in volume])
    spatial = model.spatial_inputs
    feeds = feeds_for(
        model.case_at(volume).graph, {key: x[corner] if key in spatial else x for key, x in given.items()}
    )
    by_extent: dict[Lengths, list[tuple[Span, ...]]] = defaultdict(list)
    for piece in product(*(spans(*axis) for axis in zip(volume, tile, tiling.halo, strict=True))):
        by_extent[tuple(len(span.given) for span in piece)].append(piece)
    with runner_on(device) as runner, runner.one_process():
        (whole,) = _outputs(model, volume, [feeds], runner)
        axes, scales = _scales(model, whole, volume)
        joined = np.zeros_like(whole)
        for extent, pieces in by_extent.items():
            cuts = [_slices(model.axes, [span.given for span in piece]) for piece in pieces]
            samples = [{key: x[cut] if key in spatial else x for key, x in feeds.items()} for cut in cuts]
            for piece, output in zip(pieces, _outputs(model, extent, samples, runner), strict=True):
                inside = [range(x.kept.start - x.given.start, x.kept.stop - x.given.start) for x in piece]
                joined[_slices(axes, [x.kept for x in piece], scales)] = output[_slices(axes, inside, scales)]
    error = Reference("", whole).distance_of(joined).error
    classes = next((axis for axis in range(1, whole.ndim) if axis not in axes and whole.shape[axis] > 1), None)
    return Seams(
        volume=volume,
        tile=tile,
        error=error if np.isfinite(error) else None,
        changed_share=None if classes is None else float(np.mean(joined.argmax(classes) != whole.argmax(classes))),
    )


def _small(tiling: Tiling, limits: Lengths | None) -> tuple[Lengths, Lengths]:
    """Choose a small volume and a tile.

    The volume ends a step after the first tile's halo, or else after the second tile.
    """
    tile = tiling.tile
    while True:
        axes = zip(tile, tiling.halo, tiling.align, limits or [1 << 62] * len(tile), strict=True)
        volume = tuple(min(size + max(size, halo + step), most // step * step) for size, halo, step, most in axes)
        smaller = rounded_up([size // 2 or 1 for size in tile], tiling.align)
        if prod(volume) <= _MOST_POSITIONS or smaller == tile:
            return volume, tuple(map(min, tile, volume))
        tile = smaller


def _outputs(model: TiledModel, extent: Lengths, samples: list[dict[str, Array]], runner: Runner) -> list[Array]:
    """Run each sample, and give its first output."""
    return [np.load(next(iter(paths.values()))) for paths in model.case_at(extent).outputs(runner, samples)]


def _scales(model: TiledModel, whole: Array, volume: Lengths) -> tuple[list[int], list[float]]:
    """Give the spatial axes of the output, and its positions along each for one of the input."""
    phases = model.field._phases
    axes = [axis.axis for axis in phases]
    scales = [len(axis.intervals) / axis.advance for axis in phases]
    if max(axes) >= whole.ndim or any(whole.shape[a] != n * s for a, n, s in zip(axes, volume, scales, strict=True)):
        raise RunError("the first output does not cover the input, so its pieces cannot be joined")
    return axes, scales


def _slices(axes: Sequence[int], ranges: Sequence[range], scales: Sequence[float] = ()) -> tuple[slice, ...]:
    factors = scales or [1] * len(axes)
    cuts = {
        axis: slice(round(x.start * k), round(x.stop * k)) for axis, x, k in zip(axes, ranges, factors, strict=True)
    }
    return tuple(cuts.get(axis, slice(None)) for axis in range(max(axes) + 1))
