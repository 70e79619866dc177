"""All tracks of one tensor on their way through an operator, and the few steps that operators are made of."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Operation, Shape, Tensor
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.limits import TooMany
from onnxscan.ops.positions.reshape import reshaped
from onnxscan.ops.positions.taps import SAME, Taps, regrouped
from onnxscan.ops.positions.track import Track
from onnxscan.ops.positions.unfold import unfolded

Key: TypeAlias = tuple[int, int]
"""A model input by its number, and one of its axes."""


class Lost(NamedTuple):
    """The op through which the positions could not be followed."""

    op: Operation
    harmless: bool = False
    """Whether they were only listed in some order, as in a detector's head.

    That matters only if they are used as a map.
    """
    limit: str | None = None
    """Which limit it would have passed, if that is the only reason."""

    @staticmethod
    def by(error: Exception, op: Operation, harmless: bool = False) -> "Lost":
        return Lost(op, harmless, str(error) if isinstance(error, TooMany) else None)

    @property
    def for_good(self) -> "Lost":
        return self._replace(harmless=False)


class Reach(NamedTuple):
    """How a tensor depends on the model's inputs."""

    tracks: dict[Key, Track | Lost]
    mixed: frozenset[Key] = frozenset()
    """The axes of which some path to here mixes all positions."""


class Flow:
    def __init__(self, op: Operation, source: Tensor, reach: Reach, spatial: set[Key]) -> None:
        self.op, self.source = op, source
        self.shape = source.shape
        self.tracks = dict(reach.tracks)
        self.mixed = reach.mixed
        self.spatial = spatial
        """The input axes that some window has slid along. It is shared by all flows."""
        self.paths: dict[Key, list[Taps]] = {key: [] for key in self.tracks}
        """The windows that each track went through, for following it backwards."""
        if 0 in self.shape:
            self.tracks = {}

    def live(self) -> list[tuple[Key, Track]]:
        return [(key, track) for key, track in self.tracks.items() if isinstance(track, Track)]

    def along(self, axis: int) -> list[tuple[Key, Track]]:
        return [(key, track) for key, track in self.live() if track.axis == axis]

    def has_rows(self, axis: int) -> bool:
        """Whether the axis holds some positions several times over, as a flattened image holds its columns."""
        return not all(track.is_plain for _, track in self.along(axis))

    def is_list(self, axis: int) -> bool:
        """Whether several axes of an input were folded into this one."""
        keys = [key for key, _ in self.along(axis)]
        return len(keys) > len({number for number, _ in keys}) or self.has_rows(axis)

    def mix(self, key: Key) -> None:
        """Drop a track, since every element depends on all positions from here on and no interval is left to follow."""
        track = self.tracks.pop(key)
        if isinstance(track, Track) and track.guessed:
            self.tracks[key] = Lost(self.op)
        else:
            self.mixed |= {key}

    def lose(self, axis: int) -> Self:
        """Give up the tracks along an axis whose positions the op rearranges."""
        loss = Lost(self.op, harmless=self.is_list(axis))
        self.tracks.update({key: loss for key, _ in self.along(axis)})
        return self

    def as_space(self, axes: Iterable[int]) -> Self:
        """Mark these axes as space. Positions that were only listed cannot be ignored from here on."""
        axes = set(axes)
        for key, track in self.tracks.items():
            if isinstance(track, Lost):
                self.tracks[key] = track.for_good
            elif track.axis in axes and track.is_plain:
                self.spatial.add(key)
        return self

    def window(self, axis: int, taps: Taps, length: int, sliding: bool = False) -> Self:
        if taps != SAME or length != self.shape[axis]:
            has_rows = self.has_rows(axis)
            if has_rows and (sliding or taps.shift is None):
                self.lose(axis)
                if sliding:
                    self.as_space(())
            for key, track in self.live():
                if track.axis == axis and has_rows:
                    self._cut_list(key, track, taps.shift or 0, length)
                    continue
                self.tracks[key] = track.through(axis, taps, length)
                if track.axis == axis:
                    self.paths[key].append(taps)
        self.shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self

    def _cut_list(self, key: Key, track: Track, start: int, length: int) -> None:
        """Cut or pad a list of positions. It can be followed as long as it is kept whole, or left out whole."""
        old = self.shape[track.axis]
        before, after = track.margins
        if start + length <= before or start >= old - after:
            del self.tracks[key]
        else:
            self.tracks[key] = track.moved(start, old, length) or Lost(self.op, harmless=True)

    def blend(self, axes: Iterable[int]) -> Self:
        """Let each element keep its place but depend on all others along the axes, as in a softmax or a norm."""
        for axis in axes:
            for key, track in self.live():
                if track.axis != axis:
                    self.tracks[key] = track.pooled(axis, self.shape[axis])
                elif track.guessed:
                    self.tracks[key] = Lost(self.op)
                elif self.shape[axis] > track.outer:
                    self.mixed |= {key}
        return self

    def channels(self, axis: int, groups: int, length: int) -> Self:
        """Make each new channel of all the old ones in its group."""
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
        """Move the axes with their labels, as an einsum does: mix those whose label goes, and broadcast the others."""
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
                moved = replace(track, ends=ends, axis=axis, finer=None)
                self.tracks[key] = moved.compact(ends) if track.guessed else moved
        self.shape = shape
        return self

    def broadcast(self, shape: Shape) -> Self:
        return self.relabel(range(len(shape) - len(self.shape), len(shape)), range(len(shape)), shape)

    def everywhere(self, shape: Shape) -> Self:
        """Let all of this input go into every output element, as a computed kernel does."""
        return self.relabel(range(len(self.shape)), range(-len(shape), 0), shape)

    def without(self, axes: Sequence[int], shape: Shape) -> Self:
        everything = range(len(self.shape))
        return self.relabel(everything, [axis for axis in everything if axis not in axes], shape)

    def collapse(self, axes: Sequence[int], shape: Shape) -> Self:
        """Reduce the axes to a length of 1. Labels that the old axes do not have stand for the new ones."""
        everything = range(len(self.shape))
        return self.relabel(everything, [f"new {axis}" if axis in axes else axis for axis in everything], shape)

    def transpose(self, order: Sequence[int]) -> Self:
        return self.relabel(range(len(order)), tuple(order), tuple(self.shape[axis] for axis in order))

    def reshape(self, shape: Shape) -> Self:
        if shape == self.shape:
            return self
        for key, track in self.live():
            try:
                self.tracks[key], ratio = reshaped(track, self.shape, shape)
                self.paths[key].append(regrouped(ratio))
            except Unknown as error:
                self.tracks[key] = Lost.by(error, self.op, harmless=True)
                if self.shape[track.axis] == track.outer:
                    del self.tracks[key]
        self.shape = shape
        return self

    def unfold(self, axis: int, positions: Array) -> Self:
        """Replace the axis by the two of a table of positions, whose rows or columns are windows."""
        windows = {}
        if not self.is_list(axis):
            for key, track in self.along(axis):
                with suppress(Unknown):
                    windows[key], taps = unfolded(track, positions)
                    self.paths[key].append(taps)
                    self.spatial.add(key)
        shape = (*self.shape[:axis], *positions.shape, *self.shape[axis + 1 :])
        self.select(axis, positions.ravel().tolist()).reshape(shape)
        self.tracks.update(windows)
        return self

    def select(self, axis: int, positions: Sequence[int]) -> Self:
        """Take positions in any order."""
        self.lose(axis)
        for key, track in self.live():
            self.tracks[key] = track.compact(track.at(axis, np.array(positions)))
        self.shape = (*self.shape[:axis], len(positions), *self.shape[axis + 1 :])
        return self
