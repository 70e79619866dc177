"""Follow tracks through the joining of tensors along the axis on which their positions lie."""

from collections.abc import Sequence
from dataclasses import replace
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Shape
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.flow import Flow, Key, Lost
from onnxscan.ops.positions.limits import check_entries
from onnxscan.ops.positions.taps import shifted
from onnxscan.ops.positions.track import Track


class Piece(NamedTuple):
    """One of the joined tensors that has a track for the key in question."""

    flow: Flow
    track: Track
    start: int
    length: int


def end_to_end(pieces: Sequence[Piece], key: Key, shape: Shape) -> Track | Lost:
    """Join the tracks of pieces that lie end to end.

    What lies between the pieces does not depend on these positions, and is only padding.
    """
    main = max(pieces, key=lambda piece: piece.length)
    axis = main.track.axis
    if any(piece.track.axis != axis for piece in pieces):
        raise Unknown
    if len(pieces) == 1 and main.flow.has_rows(axis):
        return main.track.moved(-main.start, main.length, shape[axis]) or Lost(main.flow.op, harmless=True)
    if len(pieces) > 1 and any(piece.flow.is_list(axis) for piece in pieces):
        return Lost(main.flow.op, harmless=True)
    others = [piece for piece in pieces if piece is not main]
    if all(_wraps(piece, main, shape) for piece in others):
        for piece in others:
            del piece.flow.paths[key]
        main.flow.paths[key].append(shifted(-main.start))
        return main.track.through(axis, shifted(-main.start), shape[axis])
    for piece in pieces:
        piece.flow.paths[key].append(shifted(-piece.start)._replace(only=range(piece.length)))
    return _listed(pieces, shape)


def _wraps(piece: Piece, main: Piece, shape: Shape) -> bool:
    """Whether the piece comes round from the main one's other end, as in a roll or in circular padding.

    It then only fills the border, and with no border the main piece would go on in its place.
    """
    if piece.length == main.length or piece.track.stride != main.track.stride:
        return False
    direction = 1 if piece.start < main.start else -1
    ours = _real_ends(piece.track, 0, piece.length, shape)
    for cycle in (shape[main.track.axis], main.length):
        theirs = _real_ends(main.track, piece.start - main.start + direction * cycle, piece.length, shape)
        if (ours == theirs).all():
            return True
    return False


def _real_ends(track: Track, start: int, length: int, shape: Shape) -> Array:
    """Give `ends` for a run of positions. Each other axis is spelled out, unless nothing changes along it."""
    check_entries(length)
    run = replace(track, ends=track.at(track.axis, np.arange(start, start + length)))
    return run.with_periods([length if axis == track.axis else size for axis, size in enumerate(shape)])


def _listed(pieces: Sequence[Piece], shape: Shape) -> Track:
    """List the interval of each real position, since unrelated pieces have no period."""
    first = pieces[0].track
    periods = [lcm(*lengths) for lengths in zip(*(piece.track.ends.shape[:-1] for piece in pieces), strict=True)]
    periods = [size if axis == first.axis or periods[axis] > 1 else 1 for axis, size in enumerate(shape)]
    check_entries(prod(periods))
    ends = np.full((*periods, 2), np.inf)
    for _, track, start, length in pieces:
        place = (slice(None),) * first.axis + (slice(start, start + length),)
        ends[place] = _real_ends(track, 0, length, shape)
    longest = max(pieces, key=lambda piece: piece.length).track
    return replace(longest, bounded=True).compact(ends)
