"""The view from the other end: how much of each tensor one position of the last feature map depends on.

The positions that are needed of a tensor are an array with a row for each phase of the last map. NaN fills up a row.
"""

from itertools import groupby

import numpy as np

from onnxscan.analyses.receptive_field.propagate import Edge
from onnxscan.graph.ir import Tensor
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.flow import Key
from onnxscan.ops.positions.track import Track


def remaining_spans(edges: list[Edge], last: Tensor, key: Key, track: Track) -> dict[Tensor, int]:
    """For each phase of the last map, carry the positions that it depends on back along the edges. Raises TooMany."""
    windows = {taps for edge in edges if edge.paths for taps in edge.paths.get(key, ())}
    thinned = _ends if all(taps.orderly for taps in windows) else _distinct
    needed = {last: np.arange(track.period, dtype=float)[:, None]}
    spans = {}
    for target, arriving in groupby(reversed(edges), lambda edge: edge.target):
        if target not in needed:
            continue
        wanted = needed.pop(target)
        spans[target] = _widest(wanted)
        for source, _, paths in arriving:
            if paths is not None and key not in paths:
                continue
            positions = wanted
            if paths:
                for taps in reversed(paths[key]):
                    positions = thinned(taps.read_by(positions).reshape(track.period, -1))
            needed[source] = thinned(np.hstack([positions, needed[source]])) if source in needed else positions
    return spans | {tensor: _widest(positions) for tensor, positions in needed.items()}


def _ends(positions: Array) -> Array:
    if positions.shape[1] <= 2:
        return positions
    columns = positions.T.copy()  # numpy reduces many times faster along a long last axis.
    return np.array([np.fmin.reduce(columns), np.fmax.reduce(columns)]).T


def _distinct(positions: Array) -> Array:
    rows = np.sort(positions)
    rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = np.nan
    rows.sort()
    return rows[:, : max(1, np.isfinite(rows).any(0).sum())]


def _widest(positions: Array) -> int:
    ends = _ends(positions)
    return int(np.fmax.reduce(abs(ends[:, -1] - ends[:, 0]) + 1, initial=float(np.isfinite(ends).any())))
