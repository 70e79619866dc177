"""Carry the tracks of every input axis through the graph."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxscan.graph.ir import ABSENT, MALFORMED, Graph, Mismatch, Op, Origin, Tensor, Unknown
from onnxscan.graph.shapes.layers import PRODUCTS
from onnxscan.receptive.flow import Flow, Key, Lost, Reach
from onnxscan.receptive.rules import CONCATENATIONS, POINTWISE, RULES, parts_of
from onnxscan.receptive.taps import Taps
from onnxscan.receptive.track import Track, joined, united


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
            except (Unknown, Mismatch, *MALFORMED):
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
    target, (first_index, first) = op.outputs[number], sources[0]
    if op.key not in RULES or op.failed:
        raise Unknown
    per_channel = op.key == "BatchNormalization" and not first_index and not op.attr("training_mode")
    if len(sources) == 1 and (per_channel or op.key in POINTWISE) and first.shape == target.shape:
        found.reaches[target] = found.reaches[first]
        found.edges.append(Edge(first, target, None))
        return
    flows = {}
    for index, tensor in sources:
        if flow := RULES[op.key](op, Flow(op, tensor, found.reaches[tensor], found.spatial), index, number):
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
        return Lost(lost[0].op, harmless=any(listed) if op.key in CONCATENATIONS else all(listed) and not tracks)
    first, *others = tracks.values()
    if op.key in PRODUCTS or op.key == "Einsum":
        for index in [index for index, track in tracks.items() if track.axis != first.axis]:
            flows[index].mix(key)  # Attention scores: each position of one factor meets all of the other.
            del tracks[index]
    elif others:
        found.merges.append((op, key, list(tracks.values())))
    try:
        if op.key in CONCATENATIONS and (axis := op.attributes["axis"] % len(target.shape)) != first.axis:
            lengths = [op.inputs[part].shape[axis] for part in parts_of(op)]
            return joined([tracks.get(part) for part in parts_of(op)], lengths, axis, target.shape)
        return united(list(tracks.values()), target.shape)
    except Unknown:
        return Lost(op)
