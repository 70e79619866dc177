"""How far the outputs of one run are from those of another. `parts.py` finds what is judged on a scale of its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from onnxscan.graph.ir import DATA, Graph, show
from onnxscan.graph.weights import Array
from onnxscan.runtime.parts import OutputPart, is_a_distribution, parts_of

_LARGEST_IN_FLOAT16 = 65504
_LEAST_OFFSET = 20
"""The least offset of logits that counts as one, in multiples of the spread around it."""
_BACKGROUND_SHARE, _FEWEST_PLACES = 0.9, 100
_NO_SCORES = r"hidden|embed|feature|present|past|state|cache|audio|wave"
"""Words in the name of an output that has no best class."""


class Distance(NamedTuple):
    error: float
    """A share. It is infinite where the two cannot be set against each other."""
    reason: str | None = None
    """Why it is infinite, as a clause."""
    changed_best: float | None = None
    """For scores or logits, the share of the places at which another class is the best."""
    has_another_shape: bool = False


def worst_of(distances: Iterable[Distance]) -> Distance:
    found = [Distance(0), *distances]
    changes = [each.changed_best for each in found if each.changed_best is not None]
    return max(found, key=lambda each: each.error)._replace(changed_best=max(changes, default=None))


class Reference:
    """An output that is taken to be right."""

    def __init__(self, name: str, values: Array, is_narrow: bool = True, least_scale: float = 0) -> None:
        """Hold an output.

        Where 16 bits are in play, small probabilities count as 0. No part is judged below the `least_scale`.
        """
        self.name, self.values = name, values
        self._least_probability = 1e-6 if is_narrow else 1e-30
        self._least_scale = least_scale

    @cached_property
    def why_no_evidence(self) -> str | None:
        """Why this output proves nothing, if two such outputs would be equal whatever the models compute."""
        if self.values.size == 0:
            return f"the output {self.name} is empty"
        if self.values.dtype.kind != "f":
            return None
        if self.values.size > 1 and self.is_only_padding:
            return f"the output {self.name} is {self.values.flat[0]:g} throughout"
        return None if np.isfinite(self.values).any() else f"the output {self.name} has no finite value"

    @cached_property
    def is_only_padding(self) -> bool:
        """Whether all is 0 or all is -1, as from a detector that fills its output up so, and has found nothing."""
        return self.values.dtype.kind in "biuf" and any((self.values == filler).all() for filler in (0, -1))

    def distance_of(self, found: Array) -> Distance:
        """Measure floats by their worst part's L2 distance over its norm, and others by the share that differs."""
        expected = self.values
        if found.shape != expected.shape:
            mismatch = f"the output {self.name} is {show(found.shape)} in place of {show(expected.shape)}"
            return Distance(np.inf, mismatch, has_another_shape=True)
        if expected.size == 0:
            return Distance(0)
        if expected.dtype.kind != "f" or found.dtype.kind not in "biuf":
            return Distance(_share_that_differs(found, expected))
        with np.errstate(all="ignore"):
            if reason := self._why_not_finite(found):
                return Distance(np.inf, reason)
            changed = self._changed_best(found)
            hidden = min(changed, self._error_behind_an_offset(found)) if changed else 0
            return Distance(max([hidden, *self._errors(found)]), changed_best=changed)

    def _why_not_finite(self, found: Array) -> str | None:
        """Tell how NaN or infinity rules out a comparison. A mask of minus infinity may become the lowest float16."""
        expected = self.values
        if np.isnan(expected).any():
            return f"the output {self.name} that is taken to be right holds NaN"
        if count := np.count_nonzero(np.isfinite(expected) & ~np.isfinite(found)):
            return f"{count:,} of the {found.size:,} values of the output {self.name} are not finite"
        is_infinite = np.isinf(expected)
        if count := np.count_nonzero(~(found[is_infinite] * np.sign(expected[is_infinite]) >= _LARGEST_IN_FLOAT16)):
            return f"{count:,} values of the output {self.name} are no longer infinite"
        return None

    def _errors(self, found: Array) -> Iterator[float]:
        is_finite = np.isfinite(self.values)
        squares = np.square(np.where(is_finite, found.astype(np.float64) - self.values, 0))
        for part in self._parts:
            if distance := float(np.sqrt(part.sum_of(squares))):
                norm = max(part.norm, self._least_scale * part.size**0.5)
                yield distance / norm if norm else 1.0
        if self._is_a_distribution:  # A confident one hides all other classes behind its first.
            seen = (self.values > self._least_probability) & (found > self._least_probability)
            right, other = (np.log(each[seen].astype(np.float64)) for each in (self.values, found))
            yield float(np.linalg.norm(other - right)) / max(float(np.linalg.norm(right)), 1)

    def _error_behind_an_offset(self, found: Array) -> float:
        """Measure the error without the offset that a place's logits share, which means nothing.

        The result is 0 unless that offset is most of their size.
        """
        axis = _class_axis(found)
        right, other = (each - each.mean(axis, np.float64, keepdims=True) for each in (self.values, found))
        spread = float(np.linalg.norm(right))
        has_an_offset = 0 < _LEAST_OFFSET * spread < self._parts[0].norm
        return float(np.linalg.norm(other - right)) / spread if has_an_offset else 0

    def _changed_best(self, found: Array) -> float | None:
        axis = _class_axis(found)
        if found.ndim == 0 or found.shape[axis] < 2 or re.search(_NO_SCORES, self.name.lower()):
            return None
        if any(part.axis is not None for part in self._parts):  # Such as boxes, beside which no score is the best.
            return None
        return float(np.mean(found.argmax(axis) != self.values.argmax(axis)))

    @cached_property
    def _parts(self) -> list[OutputPart]:
        return parts_of(self.values)

    @cached_property
    def _is_a_distribution(self) -> bool:
        return is_a_distribution(self.values)


def _class_axis(output: Array) -> int:
    return 1 if output.ndim > 3 else -1


def _share_that_differs(found: Array, expected: Array) -> float:
    """Give the share of places that differ. A value that fills nearly all, as a mask's background, is left out."""
    differs = found != expected
    if expected.dtype.kind in "biu" and differs.any():
        background = np.count_nonzero(expected == np.median(expected.astype(np.float64)))
        if background >= _BACKGROUND_SHARE * expected.size:
            places = max(expected.size - background, differs.sum(), min(expected.size, _FEWEST_PLACES))
            return float(differs.sum() / places)
    return float(differs.mean())


def references_in(files: Mapping[str, str], is_narrow: bool = True) -> dict[str, Reference]:
    """Load a reference from the file of each output."""
    return {name: Reference(name, np.load(path), is_narrow) for name, path in files.items()}


def distance_from(references: Mapping[str, Reference], files: Mapping[str, str]) -> Distance:
    """Measure the distance of the worst output."""
    return worst_of(
        each.distance_of(np.load(files[name])) if name in files else Distance(np.inf, f"the output {name} is missing")
        for name, each in references.items()
    )


def why_nothing_is_shown(runs: Iterable[Mapping[str, Reference]], graph: Graph) -> str | None:
    """Tell why agreeing with these outputs of a model would prove nothing. One that is always empty does not count."""
    always_empty = {
        name
        for name, tensor in zip(graph.model.body.outputs, graph.outputs, strict=True)
        if 0 in (tensor.type.dims or ()) or tensor.origin is not DATA
    }
    reasons: dict[str, list[str | None]] = defaultdict(list)
    has_values = False
    for outputs in runs:
        for name, reference in outputs.items():
            reasons[name].append(reference.why_no_evidence)
            has_values |= not reference.is_only_padding
    for name, own in reasons.items():
        if all(own) and name not in always_empty:
            return own[0]
    return None if has_values else "every output is 0 or -1 throughout"
