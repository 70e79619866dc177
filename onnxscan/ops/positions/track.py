"""For one axis of a model's input: the interval of it that each element of a tensor depends on.

An interval depends on an element's phase after upsampling, and on its channel after a Concat or SpaceToDepth. So a
track is an array with the tensor's rank, in which each axis holds one period and repeats from there. Nearly all of
those periods are 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from math import gcd, lcm, prod

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Shape
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.limits import MOST_PHASES, check_entries
from onnxscan.ops.positions.taps import Taps

_SIGNS = np.array([1.0, -1.0])


@dataclass(frozen=True, eq=False, repr=False)
class Track:
    ends: Array
    """Along a last, extra axis: the interval's first position, and minus its last. A union is then a minimum, and
    infinity stands for an element that depends on nothing."""
    axis: int
    """The tensor's axis along which the interval moves."""
    stride: int | Fraction
    outer: int = 1
    """How often the positions repeat along `axis`: more than once if a Reshape folded another axis in above them."""
    bounded: bool = False
    """`ends` lists the real positions and does not repeat. Branches of unequal stride have no common period."""
    margins: tuple[int, int] = (0, 0)
    """The elements before and after the positions along `axis`, such as a class token. `ends` leaves them out."""
    guessed: bool = False
    """`axis` was taken for the one that counts an unfold's windows, and the other is still there to prove it wrong."""
    finer: "tuple[Track, Shape] | None" = None
    """The track and the shape before a Reshape folded unequal channels into `axis`, until anything else is done."""

    @staticmethod
    def start(rank: int, axis: int) -> "Track":
        return Track(np.zeros((1,) * rank + (2,)), axis, 1)

    @property
    def period(self) -> int:
        return int(self.ends.shape[self.axis])

    @cached_property
    def size(self) -> int:
        """The widest span that one element depends on."""
        if self.ends.size == 2:
            return sum(last - first + 1 for first, last in filter(None, self.intervals))
        return int(max(0, 1 - (self.ends[..., 0] + self.ends[..., 1]).min()))

    @cached_property
    def by_phase(self) -> Array:
        """`ends` over all channels, with a row for each phase."""
        ends = self.ends.swapaxes(0, self.axis).reshape(self.period, -1, 2)
        return ends[:, 0] if ends.shape[1] == 1 else ends.transpose(0, 2, 1).copy().min(2)

    @cached_property
    def intervals(self) -> tuple[tuple[int, int] | None, ...]:
        """For each phase, the first and the last position, over all channels."""
        pairs = zip(*self.by_phase.T.tolist(), strict=True)
        return tuple([None if first == np.inf else (int(first), int(-last)) for first, last in pairs])

    @cached_property
    def centre(self) -> float:
        """Where the field of position 0 is centred, on average over the phases."""
        step = float(self.stride)
        centres = [sum(ends) / 2 - phase * step for phase, ends in enumerate(self.intervals) if ends]
        return sum(centres) / max(1, len(centres))

    @property
    def is_plain(self) -> bool:
        """Whether the axis holds the positions once, and nothing else."""
        return self.outer == 1 and not any(self.margins)

    @property
    def settled(self) -> "Track":
        """This track after a step that does not change it, but that a Reshape cannot take back."""
        return replace(self, finer=None) if self.finer else self

    def moved(self, start: int, old: int, new: int) -> "Track | None":
        """Cut or pad the axis to `new` elements from `start` on. The result is None if that cuts into the positions."""
        before, after = self.margins[0] - start, self.margins[1] + start + new - old
        return replace(self, margins=(before, after), finer=None) if min(before, after) >= 0 else None

    def at(self, axis: int, positions: Array) -> Array:
        """Give `ends` for these positions along one axis."""
        period = self.ends.shape[axis]
        check_entries(self.ends.size // period * positions.size)
        found: Array = self.ends.take(positions % period, axis)
        if axis != self.axis:
            return found
        periods = (positions // period).reshape(positions.shape + (1,) * (self.ends.ndim - axis - 1))
        if self.bounded:
            return np.where(periods == 0, found, np.inf)
        moved: Array = found + periods * (self.stride.numerator * period // self.stride.denominator * _SIGNS)
        return moved

    def with_periods(self, periods: Sequence[int]) -> Array:
        """Give `ends` with these periods. An axis along which nothing changes is left for broadcasting."""
        track = self
        for axis, period in enumerate(periods):
            if period != track.ends.shape[axis] and (axis == self.axis or track.ends.shape[axis] > 1):
                check_entries(period)
                track = replace(track, ends=track.at(axis, np.arange(period)))
        return track.ends

    def compact(self, ends: Array) -> "Track":
        """Copy this track with other ends, less the axes along which they do not change."""
        for axis, length in enumerate(ends.shape[:-1]):
            if length > 1 and axis != self.axis:
                first = ends.take([0], axis)
                ends = first if ends.tobytes() == first.repeat(length, axis).tobytes() else ends
        guessed = self.guessed and ends.size > 2 * ends.shape[self.axis]
        return Track(ends, self.axis, self.stride, self.outer, self.bounded, self.margins, guessed)

    def through(self, axis: int, taps: Taps, length: int) -> "Track":
        """Follow the track through a window along one axis, which then has this length."""
        moves = axis == self.axis
        period = self.ends.shape[axis]
        phases = len(taps.phases)
        if not moves and period == 1 and all(taps.phases):
            return self.settled
        if moves and period == phases == 1 and taps.phases[0] and not self.bounded:  # The classic recurrence.
            reach = [int(tap * self.stride) for tap in (min(taps.phases[0]), max(taps.phases[0]))]
            ends = self.ends + np.array((min(reach), -max(reach)))
            return Track(ends, axis, self.stride * taps.step, self.outer, guessed=self.guessed)
        count = phases * period // gcd(period, taps.step)
        bounded = self.bounded or count > max(length, MOST_PHASES)
        if not moves:
            count = min(count, length)
        elif bounded:
            count = length
        check_entries(count)
        reads = taps.read_by(np.arange(count)).T
        ends = self.at(axis, np.nan_to_num(reads).astype(int)).min(axis)
        if not all(taps.phases):
            np.moveaxis(ends, axis, 0)[np.isnan(reads[0])] = np.inf
        if not moves:
            return self.compact(ends)
        stride = self.stride * Fraction(taps.step, phases)
        return Track(ends, axis, stride, self.outer, bounded, guessed=self.guessed)

    def pooled(self, axis: int, length: int, groups: int = 1, new_length: int = 1) -> "Track":
        """Mix the elements along an axis other than the track's own, within each of so many groups."""
        if self.ends.shape[axis] == 1:
            return self.settled
        if groups == 1:
            # numpy reduces many times faster along the last axis.
            return self.compact(self.ends.swapaxes(axis, -1).copy().min(-1, keepdims=True).swapaxes(axis, -1))
        ends = self.at(axis, np.arange(length).reshape(groups, -1)).min(axis + 1)
        return self.compact(ends.repeat(new_length // groups, axis))


def _aligned(tracks: Sequence[Track], shape: Shape, apart_from: int | None = None) -> tuple[Track, list[Array]]:
    """Give a track to put a result in, and the tracks' ends over common periods."""
    first = tracks[0]
    if any((track.axis, track.outer, track.margins) != (first.axis, first.outer, first.margins) for track in tracks):
        raise Unknown
    bounded = any(track.bounded or track.stride != first.stride for track in tracks)
    others = {tuple([n for axis, n in enumerate(track.ends.shape) if axis != apart_from]) for track in tracks}
    if any(track.guessed for track in tracks):
        first = replace(first, guessed=True)
    if not bounded and len(others) == 1:
        return first, [track.ends for track in tracks]
    periods = [lcm(*lengths) for lengths in zip(*(track.ends.shape[:-1] for track in tracks), strict=True)]
    periods = [period if axis == first.axis else min(period, shape[axis]) for axis, period in enumerate(periods)]
    length = (shape[first.axis] - sum(first.margins)) // first.outer
    if bounded := bounded or periods[first.axis] > max(length, MOST_PHASES):
        periods[first.axis] = length
    check_entries(prod(periods))
    arrays = []
    for track in tracks:
        own = [track.ends.shape[axis] if axis == apart_from else period for axis, period in enumerate(periods)]
        arrays.append(np.broadcast_to(track.with_periods(own), (*own, 2)))
    plainest = min((track.stride for track in tracks), key=lambda stride: (stride.denominator, abs(stride)))
    return replace(first, stride=plainest, bounded=bounded), arrays


def united(tracks: Sequence[Track], shape: Shape) -> Track:
    """Merge the tracks of several tensors, for an output whose elements depend on the same element of each."""
    tracks = list(dict.fromkeys(tracks))
    if len(tracks) == 1:
        return tracks[0]
    result, arrays = _aligned(tracks, shape)
    return result.compact(reduce(np.minimum, arrays))


def joined(tracks: Sequence[Track | None], lengths: Sequence[int], axis: int, shape: Shape) -> Track:
    """Join tracks for a Concat along another axis than their own. None is a part that does not depend on this input."""
    known = next(track for track in tracks if track)
    if all(track is known for track in tracks) and known.ends.shape[axis] == 1:
        return known.settled
    nothing = replace(known, ends=np.full_like(known.ends, np.inf)) if None in tracks else known
    result, arrays = _aligned([track or nothing for track in tracks], shape, axis)
    check_entries(arrays[0].size // arrays[0].shape[axis] * shape[axis])
    parts = [
        ends if ends.shape[axis] == length else ends.take(np.arange(length) % ends.shape[axis], axis)
        for ends, length in zip(arrays, lengths, strict=True)
    ]
    return result.compact(np.concatenate(parts, axis))
