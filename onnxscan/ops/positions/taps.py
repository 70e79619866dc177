"""Which positions of its input an operator reads for each position of its output, along one axis with no border."""

from fractions import Fraction
from functools import lru_cache
from math import ceil, lcm
from typing import NamedTuple

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Operation
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.limits import check_entries, check_phases
from onnxscan.ops.windows import Window

_HALF = Fraction(1, 2)


class Taps(NamedTuple):
    """Output `i` reads `phases[i % p]`, moved on by `step` for each whole period of `p` phases before it."""

    phases: tuple[tuple[int, ...], ...]
    step: int
    only: range | None = None
    """The positions that the input has, if it is one piece of several and so does have a border."""

    def read_by(self, outputs: Array) -> Array:
        """List the positions that each output reads, along a new last axis. NaN stands for no position, in both."""
        table = _table(self.phases)
        check_entries(outputs.size * table.shape[1])
        if len(table) == 1:
            found = table[0] + outputs[..., None] * self.step
        else:
            periods, phase = np.divmod(outputs, len(table))
            found = table[np.nan_to_num(phase).astype(int)] + periods[..., None] * self.step
        if self.only is not None:
            found[(found < self.only.start) | (found >= self.only.stop)] = np.nan
        return np.asarray(found)

    @property
    def orderly(self) -> bool:
        """Whether the ends of a set of outputs alone decide the ends of what the set reads."""
        if self.only is not None or not all(self.phases):
            return False
        if len(self.phases) == 1:
            return self.step > 0
        reads = self.read_by(np.arange(len(self.phases) + 1))
        return bool((np.diff([reads.min(1), reads.max(1)]) >= 0).all())

    @property
    def shift(self) -> int | None:
        """By how much it moves the positions, if that is all that it does."""
        return self.phases[0][0] if self.step == len(self.phases) == len(self.phases[0]) == 1 else None


@lru_cache(maxsize=32)
def _table(phases: tuple[tuple[int, ...], ...]) -> Array:
    """Make a table with a row for each phase. A short row repeats its taps, and an empty one is NaN."""
    width = max(1, *map(len, phases))
    check_entries(len(phases) * width)
    return np.array([((reads or (np.nan,)) * width)[:width] for reads in phases], float)


SAME = Taps(((0,),), 1)


def shifted(start: int, step: int = 1) -> Taps:
    return Taps(((start,),), step)


def sliding(window: Window) -> Taps:
    check_phases(window.kernel)
    return Taps((tuple(range(-window.before, window.span - window.before, window.dilation)),), window.stride)


def scattered(window: Window) -> Taps:
    """Give a transposed convolution's taps: input `i` adds to the outputs `i × stride + k × dilation − padding`."""
    check_phases(window.kernel + window.stride)
    phases: list[list[int]] = [[] for _ in range(window.stride)]
    for offset in range(-window.before, window.span - window.before, window.dilation):
        periods, phase = divmod(offset, window.stride)
        phases[phase].append(-periods)
    return Taps(tuple(map(tuple, phases)), 1)


def regrouped(ratio: Fraction) -> Taps:
    """Give the taps of a reshape that puts `ratio` old positions into each new one."""
    check_phases(max(ratio.numerator, ratio.denominator))
    return Taps((tuple(range(ratio.numerator)),) * ratio.denominator, ratio.numerator)


def resampling(op: Operation, old: int, new: int, scale: float, legacy: bool) -> Taps:
    """Give a Resize's taps. `legacy` is its form before opset 11, with no attributes for coordinates and rounding."""
    attributes = op.attributes
    exact = Fraction(new, old) if abs(scale * old - new) < 1e-4 else Fraction(scale).limit_denominator(1000)
    slope = 1 / exact
    origin = Fraction(0)
    match "asymmetric" if legacy else attributes.text("coordinate_transformation_mode", "half_pixel"):
        case "align_corners" | "pytorch_half_pixel" if new == 1:
            pass
        case "align_corners":
            slope = Fraction(old - 1, new - 1)
        case "half_pixel" | "pytorch_half_pixel":
            origin = slope / 2 - _HALF
        case "half_pixel_symmetric":
            origin = slope / 2 - _HALF + (old - new * slope) / 2
        case "tf_half_pixel_for_nn":
            origin = slope / 2
        case "asymmetric":
            pass
        case _:
            raise Unknown
    mode = attributes.text("mode", "nearest")
    if mode == "nearest" and legacy:
        mode = "floor" if exact >= 1 else "ceil"
    elif mode == "nearest":
        mode = attributes.text("nearest_mode", "round_prefer_floor")
    widening = 1 / exact if attributes.flag("antialias") and exact < 1 else Fraction(1)
    check_phases(slope.denominator * ceil(widening))
    return _resampled(slope, origin, mode, widening)


@lru_cache(maxsize=32)
def _resampled(slope: Fraction, origin: Fraction, mode: str, widening: Fraction) -> Taps:
    """Compute the taps of each phase. Coordinates are counted in whole parts of a position, as fractions are slow."""
    parts = 2 * lcm(slope.denominator, origin.denominator, widening.denominator)
    first, step, width = (int(number * parts) for number in (origin, slope, widening))
    nudge = {"floor": 0, "round_prefer_floor": parts // 2 - 1, "round_prefer_ceil": parts // 2, "ceil": parts - 1}
    radius = width * (2 if "cubic" in mode else 1)

    def read(x: int) -> tuple[int, ...]:
        if mode in nudge:
            return ((x + nudge[mode]) // parts,)
        # The linear and the cubic kernel are both zero at whole distances.
        near = range((x - radius) // parts + 1, (x + radius - 1) // parts + 1)
        return tuple([tap for tap in near if tap * parts == x or (tap * parts - x) % width])

    return Taps(tuple([read(first + step * phase) for phase in range(slope.denominator)]), slope.numerator)
