"""The result of comparing two sides: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report.serial import Judged


@dataclass(frozen=True, kw_only=True)
class Match:
    name: str | None
    """On the first side, unless only the other side has it."""
    other_name: str | None
    matched_by: str | None
    """`name`, `position`, or None if nothing matches."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The errors are over the elements that are finite on both sides, and None if the shapes differ."""

    agree: bool
    reason: str | None = None
    shape: tuple[int, ...] | None = None
    other_shape: tuple[int, ...] | None = None
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    """The largest error over the other side's magnitude there, where that is not zero."""
    cosine: float | None = None
    nan_mismatches: int | None = None
    inf_mismatches: int | None = None
    atol: float | None = None
    rtol: float | None = None
    error: float | None = None
    """The distance in the worst part, as `precision` gives it."""
    changed_best: float | None = None
    """For scores or logits, the share of the places at which another class is the best."""


@dataclass(frozen=True, kw_only=True)
class OutputDifference(Difference, Match):
    pass


@dataclass(frozen=True, kw_only=True)
class NodeDifference(Difference):
    node: str
    op_type: str
    other_node: str
    tensor: str


@dataclass(frozen=True, kw_only=True)
class Comparison(Judged):
    agree: bool
    sides: tuple[str, str]
    assumed_dims: Mapping[str, int]
    inputs: tuple[Match, ...]
    outputs: tuple[OutputDifference, ...] = ()
    first_divergence: str | None = None
    """The first node of the first side from which a difference reaches an output."""
    error_growth: tuple[NodeDifference, ...] = ()
    """That node, and those after it that have a counterpart."""
    error: str | None = None
    """Why a side did not run."""
    notes: tuple[str, ...] = ()
