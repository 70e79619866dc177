"""How to cut a large input into tiles whose outputs join up to the output of the whole."""

import operator
from math import lcm

from onnxscan.graph.ir import DATA, Graph
from onnxscan.graph.signature import Role
from onnxscan.graph.types import declared_dims
from onnxscan.ops.size_idioms import holds_sizes, resizes_to_a_constant, wraps_around
from onnxscan.report import NodeReport, Report
from onnxscan.report.receptive_field import Phases, ReceptiveField
from onnxscan.report.sizes import Tiling
from onnxscan.tiles.options import TileOptions
from onnxscan.tiles.pieces import rounded_up


def tiling_of(report: Report, graph: Graph, field: ReceptiveField, asked: TileOptions) -> Tiling:
    """Without a size for the tile, the volume is one."""
    maps = [(node, each) for node in report.nodes if (each := node.receptive_field) and each.input == field.input]
    aligns = []
    for axis, phases in enumerate(field._phases):
        # Every stride on the way must find the tile at the phase that it has in the whole input.
        align = lcm(
            *(abs(each._phases[axis].advance) or 1 for _, each in maps if each._phases), abs(phases.advance) or 1
        )
        aligns.append(align)
    needed = rounded_up([_reach(phases) for phases in field._phases], aligns)
    halo = needed if asked.halo is None else rounded_up(asked.halo, aligns)
    reason = _mixing(report, maps, field) or _irregular(maps) or _following_size(graph, field)
    if reason is None and any(map(operator.lt, halo, needed)):
        reason = f"the exact halo is {'x'.join(map(str, needed))}"
    return Tiling(
        tile=rounded_up(asked.tile or asked.volume or (), aligns),
        halo=halo,
        align=tuple(aligns),
        exact=reason is None,
        reason=reason,
    )


def _reach(phases: Phases) -> int:
    """How far the fields go beyond a tile. That starts and ends with a period, so the phases inside are further in."""
    beyond = [max(-first, last + 1 - phases.advance) for first, last in filter(None, phases.intervals)]
    return max([0, *beyond])


def _mixing(report: Report, maps: list[tuple[NodeReport, ReceptiveField]], field: ReceptiveField) -> str | None:
    output = report.outputs[0].name
    last = next((each for node, each in maps if any(tensor.name == output for tensor in node.outputs)), field)
    if not (last.global_ or field.global_):
        return None
    mixing = next((f"{node.op_type} node {node.name}" for node, each in maps if each.global_), "an attention")
    return f"{mixing} mixes all positions, and sees only those of the tile"


def _irregular(maps: list[tuple[NodeReport, ReceptiveField]]) -> str | None:
    """As after align_corners, a flip or a roll: the pattern of what is read does not repeat within the input."""
    for node, field in maps:
        for axis in field._phases:
            if axis.advance < 0 or (len(axis.intervals) > 1 and 2 * axis.advance > axis.input_length):
                return f"what {node.op_type} node {node.name} reads depends on the size of the whole input"
    return None


def _following_size(graph: Graph, field: ReceptiveField) -> str | None:
    """Such as a grid of coordinates, or a resize of an input of any size to a constant one."""
    is_open = not all(isinstance(dim, int) for dim in (declared_dims(graph.model.body.declared[field.input]) or [])[2:])
    for op in graph.ops:
        if op.origin is not DATA:
            continue
        if is_open and resizes_to_a_constant(op):
            return f"{op} gives one size for a tile and for the whole input"
        if wraps_around(op):
            return f"{op} joins one end of an axis to the other"
        if any(map(holds_sizes, op.given(Role.DATA))):
            return f"{op} computes with positions or sizes, which differ in a tile"
    return None
