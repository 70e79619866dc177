"""How to cut a large input into tiles whose outputs join up to the outputs of the whole."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import ceil, lcm
from typing import TypeAlias

from onnxscan.analyses.receptive_field.fields import fields_of_tensors
from onnxscan.graph.ir import DATA, Graph, Operation, Tensor
from onnxscan.graph.types import declared_dims
from onnxscan.infer.baked import leading_to
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.locality import has_a_computed_border, is_a_crop, moves_the_border, why_not_local
from onnxscan.report.receptive_field import Phases, ReceptiveField
from onnxscan.report.sizes import Tiling
from onnxscan.tiles.options import TileOptions
from onnxscan.tiles.pieces import rounded_up

_Fields: TypeAlias = Mapping[Tensor, ReceptiveField]
"""The receptive field of each tensor, with respect to one input."""


def tiling_of(graph: Graph, field: ReceptiveField, asked: TileOptions) -> Tiling:
    """Plan the tiles. `field` is that of the first output. Without a size for the tile, the volume is one tile."""
    ops = leading_to(list(graph.outputs), graph)
    extent = _extent(field)
    views = fields_of_tensors(graph)
    maps = [(x, each) for fields in views for x, each in fields.items() if _extent(each) == extent]
    # Every stride on the way must find the tile at the phase that it has in the whole input.
    aligns = [lcm(*(abs(each._phases[axis].advance) or 1 for _, each in maps)) for axis in range(len(extent))]
    ends = [field, *(each for x, each in maps if x in graph.outputs)]
    reaches = [max(_reach(each._phases[axis]) for each in ends) for axis in range(len(extent))]
    for op, fields in product(filter(is_a_crop, ops), views):
        for axis, lost in enumerate(_lost_at_the_border(op, fields, graph)):
            reaches[axis] += lost
    needed = rounded_up(reaches, aligns)
    halo = needed if asked.halo is None else rounded_up(asked.halo, aligns)
    reason = next(_reasons(graph, ops, views, field), None)
    if reason is None and any(map(operator.lt, halo, needed)):
        reason = f"the exact halo is {'x'.join(map(str, needed))}"
    return Tiling(
        tile=rounded_up(asked.tile or asked.volume or (), aligns),
        halo=halo,
        align=tuple(aligns),
        exact=reason is None,
        reason=reason,
    )


def _extent(field: ReceptiveField) -> tuple[int, ...]:
    """Give the extent of a field's input. It is empty unless the field is of a map with all the spatial axes."""
    return tuple(axis.input_length for axis in field._phases)


def _lost_at_the_border(crop: Operation, fields: _Fields, graph: Graph) -> Iterator[int]:
    """Yield what a crop cuts off each tile, which no field shows: along each axis, in positions of the input.

    Nothing is lost where it trims what a convolution added, or fits a map to a smaller one that it is joined with.
    """
    source = crop.inputs[0]
    if source not in fields or crop.output not in fields or _is_fitted(crop, fields, graph):
        return
    follows_a_window = source.producer is not None and kind_of(source.producer) is Kind.CONVOLUTION
    for before, after in zip(fields[source]._phases, fields[crop.output]._phases, strict=False):
        is_a_trim = follows_a_window and _covered(after) >= after.input_length
        yield 0 if is_a_trim else max(0, ceil(_covered(before) - _covered(after)))


def _is_fitted(crop: Operation, fields: _Fields, graph: Graph) -> bool:
    def is_joined(reader: Operation) -> bool:
        others = [x for x in reader.inputs if x is not crop.output and x in fields]
        return any(not (x.producer and is_a_crop(x.producer)) for x in others)

    readers = graph.readers.get(crop.output, ())
    is_joined_later = (
        _is_fitted(each, fields, graph) if moves_the_border(each) else is_joined(each) for each in readers
    )
    return crop.output not in graph.outputs and all(is_joined_later)


def _keeps_in_step(op: Operation, fields: _Fields, graph: Graph) -> bool:
    """Whether a crop or a padding only fits its map to another, or only cuts the channels."""
    if op.output not in fields or op.inputs[0] not in fields:
        return False
    cuts_channels = is_a_crop(op) and op.output.type.dims != op.inputs[0].type.dims
    return _is_fitted(op, fields, graph) or (
        cuts_channels and fields[op.output]._phases == fields[op.inputs[0]]._phases
    )


def _covered(phases: Phases) -> float:
    """Give the length of a map, in positions of the input."""
    return phases.length * abs(phases.advance) / len(phases.intervals)


def _reach(phases: Phases) -> int:
    """Tell how far the fields go beyond a tile.

    That starts and ends with a period, so the phases inside are further in.
    """
    beyond = [max(-first, last + 1 - phases.advance) for first, last in filter(None, phases.intervals)]
    return max([0, *beyond])


def _reasons(graph: Graph, ops: list[Operation], views: Sequence[_Fields], field: ReceptiveField) -> Iterator[str]:
    """Yield why the tiles are not known to be exact, the most telling first."""
    for fields in views:
        for op in [each for each in ops if each.output in fields and fields[each.output].global_]:
            yield f"{op} mixes all positions, and sees only those of the tile"
    if field.global_:
        yield "an attention mixes all positions, and sees only those of the tile"
    for fields in views:
        yield from _irregular(ops, fields)
    is_open = not all(isinstance(dim, int) for dim in (declared_dims(graph.model.body.declared[field.input]) or [])[2:])
    reached = {tensor for fields in views for tensor in fields if tensor in graph.inputs}
    lengths = [{x: {axis.axis: axis.length for axis in fields[x]._phases} for x in fields} for fields in views]
    for op in ops:
        if not reached.isdisjoint(op.inputs):
            reached.update(op.outputs)
            own = [maps for maps in lengths if not maps.keys().isdisjoint(op.inputs)] or [{}]
            if has_a_computed_border(op) and not any(_keeps_in_step(op, fields, graph) for fields in views):
                yield f"{op} takes its amounts from the size of its input, which differs in a tile"
            yield from filter(None, (why_not_local(op, maps, is_open) for maps in own))
    for name, output in zip(graph.model.body.outputs, graph.outputs, strict=True):
        extents = {_extent(fields[output]) for fields in views if output in fields}
        if output.origin is DATA and output in reached and extents != {_extent(field)}:
            yield f"the output {name} is no map of the positions of {field.input}, so its pieces cannot be joined"


def _irregular(ops: list[Operation], fields: _Fields) -> Iterator[str]:
    """Report each op whose pattern of reads does not repeat in the input, as after align_corners, a flip or a roll."""
    for op in [each for each in ops if each.output in fields]:
        for axis in fields[op.output]._phases:
            if axis.advance < 0 or (len(axis.intervals) > 1 and 2 * axis.advance > axis.input_length):
                yield f"what {op} reads depends on the size of the whole input"
