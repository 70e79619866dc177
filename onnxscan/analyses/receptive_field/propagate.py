"""Carry the tracks of every input axis through the graph."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxscan.graph.faults import NO_RESULT, Unknown
from onnxscan.graph.ir import ABSENT, Graph, Op, Origin, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.families.slicing import joined_axis
from onnxscan.ops.positions.flow import Flow, Key, Lost, Reach
from onnxscan.ops.positions.taps import Taps
from onnxscan.ops.positions.track import Track, joined, united


class Edge(NamedTuple):
    source: Tensor
    target: Tensor
    paths: dict[Key, list[Taps]] | None
    """The windows on the way, for each track that gets through. None if all get through unchanged."""


@dataclass
class Propagation:
    reaches: dict[Tensor, Reach] = field(default_factory=dict)
    spatial: set[Key] = field(default_factory=set)
    edges: list[Edge] = field(default_factory=list)
    merges: list[tuple[Op, Key, list[Track]]] = field(default_factory=list)
    """Where branches meet."""


def propagate(graph: Graph) -> Propagation:
    """Every input axis is followed, since only the windows that slide along it show that it is spatial."""
    found = Propagation()
    for number, tensor in enumerate(graph.inputs):
        if tensor.form.known and tensor.form.dims:
            rank = len(tensor.shape)
            axes = range(int(rank > 1 and tensor.shape[0] == 1), rank)
            found.reaches[tensor] = Reach({(number, axis): Track.start(rank, axis) for axis in axes})
    for op in graph.ops:
        sources = [(index, tensor) for index, tensor in enumerate(op.inputs) if tensor in found.reaches]
        if not sources or op.origin is not Origin.DATA:
            continue
        for number, target in enumerate(op.outputs):
            if target is ABSENT:
                continue
            try:
                _follow(op, sources, number, found)
            except NO_RESULT:
                found.reaches[target] = _unknown(op, [found.reaches[tensor] for _, tensor in sources])
    return found


def _unknown(op: Op, reaches: list[Reach]) -> Reach:
    """What is already mixed stays so: whatever the op's window is, it adds nothing to the local figure."""
    tracks: dict[Key, Track | Lost] = {}
    for reach in reaches:
        for key, track in reach.tracks.items():
            tracks[key] = Lost(track.op if isinstance(track, Lost) else op)
    return Reach(tracks, frozenset().union(*(reach.mixed for reach in reaches)))


def _follow(op: Op, sources: list[tuple[int, Tensor]], number: int, found: Propagation) -> None:
    target, first, rule = op.outputs[number], sources[0][1], entry_of(op.node).field
    if rule is None or op.failed:
        raise Unknown
    if len(sources) == 1 and rule is pointwise and first.shape == target.shape:
        found.reaches[target] = found.reaches[first]
        found.edges.append(Edge(first, target, None))
        return
    flows = {}
    for index, tensor in sources:
        if flow := rule(op, Flow(op, tensor, found.reaches[tensor], found.spatial), index, number):
            flows[index] = flow
    if not flows:
        return
    tracks = {}
    for key in dict.fromkeys(key for flow in flows.values() for key in flow.tracks):
        tracks[key] = _merge(op, key, flows, target, found)
    found.reaches[target] = Reach(tracks, frozenset().union(*(flow.mixed for flow in flows.values())))
    for flow in flows.values():
        found.edges.append(Edge(flow.source, target, {key: flow.paths[key] for key, _ in flow.live()}))


def _merge(op: Op, key: Key, flows: dict[int, Flow], target: Tensor, found: Propagation) -> Track | Lost:
    arriving = {index: flow.tracks[key] for index, flow in flows.items() if key in flow.tracks}
    tracks = {index: track for index, track in arriving.items() if isinstance(track, Track)}
    if lost := [track for track in arriving.values() if isinstance(track, Lost)]:
        listed = [loss.harmless for loss in lost]
        harmless = any(listed) if kind_of(op) is Kind.CONCATENATION else all(listed) and not tracks
        return Lost(lost[0].op, harmless)
    first, *others = tracks.values()
    if kind_of(op) is Kind.PRODUCT:
        for index in [index for index, track in tracks.items() if track.axis != first.axis]:
            flows[index].mix(key)  # Attention scores: each position of one factor meets all of the other.
            del tracks[index]
    elif others:
        found.merges.append((op, key, list(tracks.values())))
    try:
        if kind_of(op) is Kind.CONCATENATION and (axis := joined_axis(op, len(target.shape))) != first.axis:
            parts = [index for index, role in enumerate(op.roles) if role is Role.DATA]
            lengths = [op.inputs[part].shape[axis] for part in parts]
            return joined([tracks.get(part) for part in parts], lengths, axis, target.shape)
        return united(list(tracks.values()), target.shape)
    except Unknown:
        return Lost(op)
