"""Carry the tracks of every input axis through the graph."""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from onnxscan.graph.faults import NO_RESULT, Unknown
from onnxscan.graph.ir import ABSENT, Graph, Operation, Origin, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.families.slicing import joined_axis
from onnxscan.ops.positions.flow import Flow, Key, Lost, Reach
from onnxscan.ops.positions.join import Piece, end_to_end
from onnxscan.ops.positions.limits import MOST_INPUTS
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
    merges: list[tuple[Operation, Key, list[Track]]] = field(default_factory=list)
    """Where branches meet."""


def propagate(graph: Graph) -> Propagation:
    """Every input axis is followed, since only the windows that slide along it show that it is spatial."""
    found = Propagation()
    for number, tensor in enumerate(graph.inputs[:MOST_INPUTS]):
        if tensor.type.known and tensor.type.dims:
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
            except NO_RESULT as error:
                found.reaches[target] = _unknown(Lost.by(error, op), [found.reaches[tensor] for _, tensor in sources])
    return found


def _unknown(loss: Lost, reaches: list[Reach]) -> Reach:
    """What is already mixed stays so: whatever the op's window is, it adds nothing to the local figure."""
    tracks: dict[Key, Track | Lost] = {}
    for reach in reaches:
        for key, track in reach.tracks.items():
            tracks[key] = track.for_good if isinstance(track, Lost) else loss
    return Reach(tracks, frozenset().union(*(reach.mixed for reach in reaches)))


def _follow(op: Operation, sources: list[tuple[int, Tensor]], number: int, found: Propagation) -> None:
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
    arriving: dict[Key, dict[int, Track | Lost]] = {}
    for index, flow in flows.items():
        for key, track in flow.tracks.items():
            arriving.setdefault(key, {})[index] = track
    merging = _Merging(op, flows, target, found)
    tracks = {key: merging.merged(key, by_input) for key, by_input in arriving.items()}
    found.reaches[target] = Reach(tracks, frozenset().union(*(flow.mixed for flow in flows.values())))
    for flow in flows.values():
        paths = {key: flow.paths[key] for key, _ in flow.live() if key in flow.paths}
        found.edges.append(Edge(flow.source, target, paths))


class _Merging:
    """Makes one track of those that reach an output from the op's inputs."""

    def __init__(self, op: Operation, flows: dict[int, Flow], target: Tensor, found: Propagation) -> None:
        self.op, self.flows, self.target, self.found, self.kind = op, flows, target, found, kind_of(op)
        if self.kind is Kind.CONCATENATION:
            self.axis = joined_axis(op, len(target.shape))
            parts = [index for index, role in enumerate(op.roles) if role is Role.DATA]
            self.lengths = {index: op.inputs[index].shape[self.axis] for index in parts}
            self.starts = dict(zip(parts, accumulate(self.lengths.values(), initial=0), strict=False))

    def merged(self, key: Key, arriving: dict[int, Track | Lost]) -> Track | Lost:
        tracks = {index: track for index, track in arriving.items() if isinstance(track, Track)}
        # Positions among other tokens are only a list, so losing them matters only if they are used as a map again.
        listed = [any(track.margins) for track in tracks.values()]
        if lost := [track for track in arriving.values() if isinstance(track, Lost)]:
            harmless = [loss.harmless for loss in lost]
            return lost[0]._replace(
                harmless=any(harmless) if self.kind is Kind.CONCATENATION else all(harmless + listed)
            )
        try:
            return self.joined(key, tracks) if self.kind is Kind.CONCATENATION else self.united(key, tracks)
        except Unknown as error:
            return Lost.by(error, self.op, harmless=any(listed))

    def united(self, key: Key, tracks: dict[int, Track]) -> Track:
        first, *others = tracks.values()
        if self.kind is Kind.MATMUL:
            for index in [index for index, track in tracks.items() if track.axis != first.axis]:
                if tracks.pop(index).guessed:
                    raise Unknown
                self.flows[index].mix(key)  # Attention scores: each position of one factor meets all of the other.
        elif others:
            self.found.merges.append((self.op, key, [first, *others]))
        return united(list(tracks.values()), self.target.shape) if others else first

    def joined(self, key: Key, tracks: dict[int, Track]) -> Track | Lost:
        if any(track.axis == self.axis for track in tracks.values()):
            pieces = [Piece(self.flows[i], track, self.starts[i], self.lengths[i]) for i, track in tracks.items()]
            return end_to_end(pieces, key, self.target.shape)
        if len(tracks) > 1:
            self.found.merges.append((self.op, key, list(tracks.values())))
        return joined([tracks.get(i) for i in self.lengths], list(self.lengths.values()), self.axis, self.target.shape)
