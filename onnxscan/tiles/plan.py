"""What it costs to run a volume in tiles."""

from dataclasses import replace
from typing import TYPE_CHECKING

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case
from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.graph.ir import show
from onnxscan.graph.types import declared_dims
from onnxscan.infer.inputs import Sizes
from onnxscan.report.receptive_field import ReceptiveField
from onnxscan.report.sizes import Tiling
from onnxscan.support.arguments import Request
from onnxscan.tiles.pieces import input_extents, rounded_up

if TYPE_CHECKING:
    from onnxscan.predict.predictor import Predictor

Lengths = tuple[int, ...]
"""A length for each spatial axis."""


class TiledModel:
    """A model at any extent of its spatial input. All else stays at these sizes."""

    def __init__(self, prepared: PreparedModel, sizes: Sizes, field: ReceptiveField) -> None:
        self.prepared, self.field = prepared, field
        self._values = sizes.values
        self.axes = [phases.input_axis for phases in field._phases]
        self._shapes = {
            name: tuple(size or 0 for size in each.dims) for name, each in sizes.types.items() if each.dims is not None
        }
        own = self._shapes[field.input]
        self.spatial_inputs = [
            name
            for name, shape in self._shapes.items()
            if len(shape) == len(own) and all(shape[axis] == own[axis] for axis in self.axes)
        ]
        """A further input of the same extent, such as a mask, changes with it."""

    def case_at(self, extent: Lengths) -> Case:
        shapes = dict(self._shapes)
        lengths = dict(zip(self.axes, extent, strict=True))
        for name in self.spatial_inputs:
            shapes[name] = tuple(lengths.get(axis, size) for axis, size in enumerate(shapes[name]))
        try:
            return Case(self.prepared, Request(shapes, None, self._values))
        except UsageError as error:
            raise UsageError(f"the model does not take a tile of {show(extent)} with its halo: {error}") from None

    def notes_on(self, extent: Lengths) -> tuple[Finding, ...]:
        declared = declared_dims(self.prepared.model.body.declared[self.field.input]) or ()
        sizes = [declared[axis] for axis in self.axes if declared]
        if all(size == length for size, length in zip(sizes, extent, strict=False) if isinstance(size, int)):
            return ()
        message = (
            f"The file fixes the size of {self.field.input}, so it does not run on these tiles as it is. "
            "Export it with open spatial axes."
        )
        return (Finding(code="fixed_size", message=message),)

    def priced(self, tiling: Tiling, volume: Lengths, predictor: "Predictor | None") -> Tiling:
        """Add to the plan the number of its tiles, their FLOPs against those of one pass, and their predicted time."""
        padded = rounded_up(volume, tiling.align)
        tiling = replace(tiling, tile=tuple(map(min, tiling.tile, padded)))
        extents = input_extents(padded, tiling.tile, tiling.halo)
        one_pass = self.case_at(padded).evaluation.costs
        flops = 0
        seconds = shortest = longest = 0.0
        for extent, count in extents.items():
            tile = self.case_at(extent)
            costs = tile.evaluation.costs
            flops += count * costs.total.flops
            if predictor and (timing := predictor.timing_of(tile.graph, costs)):
                low, high = predictor.range_ms(timing.seconds, timing.shares, timing.floor, complete=True)
                seconds += count * timing.seconds
                shortest += count * low
                longest += count * (high or 0)
        is_timed = seconds and one_pass.complete
        return replace(
            tiling,
            volume=volume,
            padded_volume=padded,
            tiles=sum(extents.values()),
            largest_input=next(iter(extents)),
            work_ratio=round(flops / one_pass.total.flops, 4) if one_pass.complete and flops else None,
            total_ms=round(1000 * seconds, 3) if is_timed else None,
            total_range_ms=(round(shortest, 3), round(longest, 3)) if is_timed else None,
        )
