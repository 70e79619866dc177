"""All tracks of one tensor on their way through an operator, and the few steps that operators are made of."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Op, Shape, Tensor
from onnxscan.ops.positions.reshape import reshaped
from onnxscan.ops.positions.taps import SAME, Taps, regrouped
from onnxscan.ops.positions.track import Track

Key: TypeAlias = tuple[int, int]
"""A model input by its number, and one of its axes."""


class Lost(NamedTuple):
    """The positions could not be followed through this op."""

    op: Op
    harmless: bool = False
    """They were only listed in some order, as in a detector's head. That matters only if they are used as a map."""


class Reach(NamedTuple):
    """How a tensor depends on the model's inputs."""

    tracks: dict[Key, Track | Lost]
    mixed: frozenset[Key] = frozenset()
    """The axes of which some path to here mixes all positions."""


class Flow:
    def __init__(self, op: Op, source: Tensor, reach: Reach, spatial: set[Key]) -> None:
        self.op, self.source, self.shape = op, source, source.shape
        self.tracks, self.mixed = dict(reach.tracks), reach.mixed
        self.spatial = spatial
        """The input axes that some window has slid along. It is shared by all flows."""
        self.paths: dict[Key, list[Taps]] = {key: [] for key in self.tracks}
        """The windows that each track went through, for following it backwards."""
        if 0 in self.shape:
            self.tracks = {}

    def live(self) -> list[tuple[Key, Track]]:
        return [(key, track) for key, track in self.tracks.items() if isinstance(track, Track)]

    def mix(self, key: Key) -> None:
        """Every element depends on all positions from here on, so there is no interval left to follow."""
        self.mixed |= {key}
        del self.tracks[key]

    def lose(self, axis: int) -> Self:
        """The op rearranges the positions along the axis."""
        along = [(key, track) for key, track in self.live() if track.axis == axis]
        folded = len(along) > len({key[0] for key, _ in along}) or any(track.outer > 1 for _, track in along)
        self.tracks.update({key: Lost(self.op, harmless=folded) for key, _ in along})
        return self

    def as_space(self, axes: Iterable[int]) -> Self:
        """The op takes these axes for space, so positions that were only listed can no longer be ignored."""
        axes = set(axes)
        for key, track in self.tracks.items():
            if isinstance(track, Lost):
                self.tracks[key] = Lost(track.op)
            elif track.axis in axes and track.outer == 1:
                self.spatial.add(key)
        return self

    def window(self, axis: int, taps: Taps, length: int, sliding: bool = False) -> Self:
        if taps != SAME or length != self.shape[axis]:
            if any(track.axis == axis and track.outer > 1 for _, track in self.live()):
                self.lose(axis)
                if sliding:
                    self.as_space(())
            for key, track in self.live():
                self.tracks[key] = track.through(axis, taps, length)
                if track.axis == axis:
                    self.paths[key].append(taps)
        self.shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self

    def blend(self, axes: Iterable[int]) -> Self:
        """Each element keeps its place but also depends on all others along the axes, as in a softmax or a norm."""
        for axis in axes:
            for key, track in self.live():
                if track.axis != axis:
                    self.tracks[key] = track.pooled(axis, self.shape[axis])
                elif self.shape[axis] > track.outer:
                    self.mixed |= {key}
        return self

    def channels(self, axis: int, groups: int, length: int) -> Self:
        """Each new channel is made of all the old ones in its group."""
        old = self.shape[axis]
        for key, track in self.live():
            if track.axis != axis:
                self.tracks[key] = track.pooled(axis, old, groups, length)
            elif groups == 1:
                self.mix(key)
            elif not groups == old == length:
                self.tracks[key] = Lost(self.op)
        self.shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self

    def relabel(self, old: Sequence[Hashable], new: Sequence[Hashable], shape: Shape) -> Self:
        """As in an einsum: axes move with their labels, are mixed if their label goes, and are broadcast."""
        if old == new and shape == self.shape:
            return self
        gone = [axis for axis, label in enumerate(old) if label not in new]
        kept = [old.index(label) for label in new if label in old]
        for key, track in self.live():
            length = self.shape[track.axis]
            axis = new.index(old[track.axis]) if track.axis not in gone else None
            if axis is None and length == track.outer:
                del self.tracks[key]
            elif axis is None or shape[axis] != length:
                self.mix(key)
            else:
                ends = track.ends.min(tuple(gone), keepdims=True).transpose(*kept, *gone, -1)
                sizes = iter(ends.shape)
                ends = ends.reshape(*(next(sizes) if label in old else 1 for label in new), 2)
                self.tracks[key] = replace(track, ends=ends, axis=axis)
        self.shape = shape
        return self

    def broadcast(self, shape: Shape) -> Self:
        return self.relabel(range(len(shape) - len(self.shape), len(shape)), range(len(shape)), shape)

    def everywhere(self, shape: Shape) -> Self:
        """For an input such as a computed kernel, all of which goes into every output element."""
        return self.relabel(range(len(self.shape)), range(-len(shape), 0), shape)

    def without(self, axes: Sequence[int], shape: Shape) -> Self:
        everything = range(len(self.shape))
        return self.relabel(everything, [axis for axis in everything if axis not in axes], shape)

    def collapse(self, axes: Sequence[int], shape: Shape) -> Self:
        """The axes are reduced to a length of 1. Labels that the old axes do not have stand for the new ones."""
        everything = range(len(self.shape))
        return self.relabel(everything, [f"new {axis}" if axis in axes else axis for axis in everything], shape)

    def transpose(self, order: Sequence[int]) -> Self:
        return self.relabel(range(len(order)), tuple(order), tuple(self.shape[axis] for axis in order))

    def reshape(self, shape: Shape) -> Self:
        for key, track in self.live() if shape != self.shape else ():
            try:
                self.tracks[key], ratio = reshaped(track, self.shape, shape)
                self.paths[key].append(regrouped(ratio))
            except Unknown:
                self.tracks[key] = Lost(self.op, harmless=True)
                if self.shape[track.axis] == track.outer:
                    del self.tracks[key]
        self.shape = shape
        return self

    def select(self, axis: int, positions: Sequence[int]) -> Self:
        """Take positions in any order."""
        self.lose(axis)
        for key, track in self.live():
            self.tracks[key] = track.compact(track.at(axis, np.array(positions)))
        self.shape = (*self.shape[:axis], len(positions), *self.shape[axis + 1 :])
        return self
