"""What was repaired in a model, and its proof: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report.serial import Judged


@dataclass(frozen=True)
class Repair:
    code: str
    """The name of the pass."""
    nodes: tuple[str, ...]
    description: str


@dataclass(frozen=True, kw_only=True)
class Fix(Judged):
    """Its findings are what `check` still finds in the result, and why the repair or its proof failed."""

    model: str | None
    runtime: str
    """The release that the result was checked for."""
    target: str | None
    changes: tuple[Repair, ...] = ()
    tolerance: float
    error: float | None = None
    """The distance from the original's outputs, in the worst part of the worst output. None if there is none."""
    compared_at: tuple[Mapping[str, int], ...] = ()
    """The sizes of the open dimensions in each comparison."""
    reference: str | None = None
    """What the result was held against: `original`, or if that does not run, `definition`."""
    written: str | None = None
    notes: tuple[str, ...] = ()
