"""Which positions of its input an operator reads for each position of its output, along one axis with no border."""

from fractions import Fraction
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Op
from onnxscan.ops.windows import Window

MOST_PHASES = 1 << 16

_HALF = Fraction(1, 2)


class Taps(NamedTuple):
    """Output `i` reads `phases[i % p]`, moved on by `step` for each whole period of `p` phases before it."""

    phases: tuple[tuple[int, ...], ...]
    step: int

    def at(self, position: int) -> list[int]:
        periods, phase = divmod(position, len(self.phases))
        return [tap + periods * self.step for tap in self.phases[phase]]

    @property
    def orderly(self) -> bool:
        """Whether the ends of a set of outputs alone decide the ends of what the set reads."""
        if len(self.phases) == 1:
            return bool(self.phases[0]) and self.step > 0
        reads = [self.at(position) for position in range(len(self.phases) + 1)]
        return all(reads) and all(ends == sorted(ends) for ends in ([min(r) for r in reads], [max(r) for r in reads]))


SAME = Taps(((0,),), 1)


def shifted(start: int, step: int = 1) -> Taps:
    return Taps(((start,),), step)


def sliding(window: Window) -> Taps:
    _bound(window.kernel)
    return Taps((tuple(range(-window.before, window.span - window.before, window.dilation)),), window.stride)


def scattered(window: Window) -> Taps:
    """Of a transposed convolution, where input `i` adds to the outputs `i × stride + k × dilation − padding`."""
    _bound(window.kernel + window.stride)
    phases: list[list[int]] = [[] for _ in range(window.stride)]
    for offset in range(-window.before, window.span - window.before, window.dilation):
        periods, phase = divmod(offset, window.stride)
        phases[phase].append(-periods)
    return Taps(tuple(map(tuple, phases)), 1)


def regrouped(ratio: Fraction) -> Taps:
    """Of a reshape that puts `ratio` old positions into each new one."""
    _bound(max(ratio.numerator, ratio.denominator))
    return Taps((tuple(range(ratio.numerator)),) * ratio.denominator, ratio.numerator)


def resampling(op: Op, old: int, new: int, scale: float, legacy: bool) -> Taps:
    """`legacy` is the form before opset 11, which has no attributes for coordinates and rounding."""
    attributes = op.attributes
    exact = Fraction(new, old) if abs(scale * old - new) < 1e-4 else Fraction(scale).limit_denominator(1000)
    slope, origin = 1 / exact, Fraction(0)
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
    _bound(slope.denominator * ceil(widening))
    return _resampled(slope, origin, mode, widening)


@lru_cache(maxsize=256)
def _resampled(slope: Fraction, origin: Fraction, mode: str, widening: Fraction) -> Taps:
    def read(x: Fraction) -> tuple[int, ...]:
        if mode in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"):
            nudge = _HALF if mode.startswith("round") else 0
            return (floor(x + nudge) if mode in ("floor", "round_prefer_ceil") else ceil(x - nudge),)
        radius = widening * (2 if "cubic" in mode else 1)
        # The linear and the cubic kernel are both zero at whole distances.
        near = range(floor(x - radius) + 1, ceil(x + radius))
        return tuple(tap for tap in near if tap == x or (tap - x) % widening)

    return Taps(tuple(read(origin + slope * phase) for phase in range(slope.denominator)), slope.numerator)


def _bound(count: int) -> None:
    if count > MOST_PHASES:
        raise Unknown
