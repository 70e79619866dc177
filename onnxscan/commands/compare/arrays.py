"""Match arrays by name or position, and measure how two of them differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from onnxscan.errors import UsageError
from onnxscan.graph.ir import show
from onnxscan.graph.weights import Array
from onnxscan.report.comparison import Difference, Match
from onnxscan.runtime.distance import Distance, Reference
from onnxscan.runtime.parts import masked_in

_NARROW_PRECISIONS = {"float16": 1e-2, "bfloat16": 8e-2}
_SLACK = 5
"""The distance of a part may be so many times the default rtol."""
_LEAST_SCALE = 1e-4


def match(names: Sequence[str], others: Sequence[str]) -> list[Match]:
    """Equal names go together, and the rest in their order."""
    left = iter([other for other in others if other not in names])
    pairs = [(name, name if name in others else next(left, None)) for name in names]
    return [
        Match(name=a, other_name=b, matched_by=None if None in (a, b) else "name" if a == b else "position")
        for a, b in (*pairs, *zip_longest((), left))
    ]


@dataclass(frozen=True)
class Tolerance:
    """Elements agree if |a − b| ≤ atol + rtol × |b|. What is None follows the type, and atol also the scale of b."""

    atol: float | None = None
    rtol: float | None = None
    computed_in: str | None = None
    """A type on the way to the arrays that is narrower than they may be."""

    def __post_init__(self) -> None:
        if not all(value is None or 0 <= value < np.inf for value in (self.atol, self.rtol)):
            raise UsageError("atol and rtol must be finite numbers from 0 up")

    def difference(self, a: Array, b: Array) -> Difference:
        if a.shape != b.shape:
            reason = f"the shapes differ: {show(a.shape)} and {show(b.shape)}"
            return Difference(agree=False, reason=reason, shape=a.shape, other_shape=b.shape)
        if not {a.dtype.kind, b.dtype.kind} <= set("biuf"):
            same = bool(np.array_equal(a, b))
            return Difference(
                agree=same, reason=None if same else "the values differ", shape=a.shape, other_shape=b.shape
            )
        with np.errstate(all="ignore"):
            return self._numeric(a, b)

    def _numeric(self, a: Array, b: Array) -> Difference:
        x, y = a.astype(np.float64).reshape(-1), b.astype(np.float64).reshape(-1)
        nans = int(np.count_nonzero(np.isnan(x) != np.isnan(y)))
        infinities = int(np.count_nonzero((np.isinf(x) | np.isinf(y)) & (x != y) & ~np.isnan(x) & ~np.isnan(y)))
        finite = np.isfinite(x) & np.isfinite(y)
        x, y = x[finite], y[finite]
        errors, sizes = np.abs(x - y), np.abs(y)
        widths = [array.dtype.itemsize for array in (a, b) if array.dtype.kind == "f"]
        if not widths:  # Integers beyond 2^53 can differ although their floats do not.
            errors = np.maximum(errors, (a != b).reshape(-1))
        precision = {0: 0, 2: 1e-2, 4: 1e-4}.get(min(widths, default=0), 1e-8)
        if widths and self.computed_in:
            precision = _NARROW_PRECISIONS[self.computed_in]
        atol = precision * _scale(sizes[~masked_in(y)]) if self.atol is None else self.atol
        rtol = precision if self.rtol is None else self.rtol
        beyond = int(np.count_nonzero(errors > atol + rtol * sizes))
        reasons = [
            f"{count:,} of {a.size:,} values {what}"
            for count, what in (
                (beyond, "differ"),
                (nans, "are NaN on one side only"),
                (infinities, "differ in infinity"),
            )
            if count
        ]
        distance = self._distance(a, b)
        if self.atol is None and self.rtol is None and not reasons and distance.error > _SLACK * precision:
            reasons.append(f"a part of it is off by {distance.error:.2%} on its own scale")
        if a.size and np.isnan(a).all() and not reasons:
            reasons.append("every value is NaN on both sides, so nothing was compared")
        return Difference(
            agree=not reasons,
            reason=", and ".join(reasons) or None,
            shape=a.shape,
            other_shape=b.shape,
            max_abs_error=_figure(errors.max(initial=0)) if x.size or not a.size else None,
            max_rel_error=_figure((errors[sizes > 0] / sizes[sizes > 0]).max()) if sizes.any() else None,
            cosine=_figure(np.clip(x @ y / (np.linalg.norm(x) * np.linalg.norm(y)), -1, 1)),
            nan_mismatches=nans,
            inf_mismatches=infinities,
            atol=atol,
            rtol=rtol,
            error=_figure(distance.error),
            changed_best=distance.changed_best,
        )

    def _distance(self, a: Array, b: Array) -> Distance:
        """Over the values that are finite on both sides. The others are counted apart."""
        if b.dtype.kind == "f":
            is_finite = np.isfinite(a) & np.isfinite(b)
            a, b = np.where(is_finite, a, 0), np.where(is_finite, b, 0)
        is_narrow = bool(self.computed_in) or np.float16 in (a.dtype, b.dtype)
        return Reference("", b, is_narrow, _LEAST_SCALE).distance_of(a)


def largest_finite(array: Array) -> float:
    """By magnitude. 0 if there is none."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def _scale(sizes: Array) -> float:
    """The largest magnitude up to 1, and more only if nearly all are large: a mask of -1e9 must excuse no error."""
    distinct = np.setdiff1d(sizes[:: sizes.size // 65_521 + 1], 0)
    small = float(distinct[distinct.size // 50]) if distinct.size else 0
    return max(min(float(sizes.max(initial=0)), max(10 * small, 1)), _LEAST_SCALE)


def _figure(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
