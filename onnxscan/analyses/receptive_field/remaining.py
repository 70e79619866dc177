"""The view from the other end: how much of each tensor one position of the last feature map depends on."""

from onnxscan.analyses.receptive_field.propagate import Edge
from onnxscan.graph.ir import Tensor
from onnxscan.ops.positions.flow import Key
from onnxscan.ops.positions.track import Track


def remaining_spans(edges: list[Edge], last: Tensor, key: Key, track: Track) -> dict[Tensor, int]:
    """For each phase of the last map, carry the set of positions that it depends on back along the edges."""
    windows = {taps for edge in edges if edge.paths for taps in edge.paths.get(key, ())}
    ends_suffice = all(taps.orderly for taps in windows)
    needed = {last: [{phase} for phase in range(track.period)]}
    for source, target, paths in reversed(edges):
        if target not in needed or (paths is not None and key not in paths):
            continue
        phases = needed[target]
        for taps in reversed(paths[key]) if paths else ():
            if ends_suffice:
                phases = [{min(taps.at(min(positions))), max(taps.at(max(positions)))} for positions in phases]
            else:
                phases = [{tap for position in positions for tap in taps.at(position)} for positions in phases]
        if source in needed:
            phases = [ours | theirs for ours, theirs in zip(phases, needed[source], strict=True)]
        needed[source] = phases
    return {
        tensor: max([max(positions) - min(positions) + 1 for positions in phases if positions], default=0)
        for tensor, phases in needed.items()
    }
