"""The result of a sweep over input sizes: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.findings import Finding
from onnxscan.report import Totals
from onnxscan.report.predict import Predicted
from onnxscan.report.serial import Result
from onnxscan.report.sizes import ValidSizes


@dataclass(frozen=True, kw_only=True)
class SweepRow:
    dims: Mapping[str, int]
    """All the model's dimensions, those that are not swept included."""
    valid: bool
    complete: bool
    totals: Totals | None
    """None if the model does not take these sizes."""
    reason: str | None = None
    """Why it does not."""
    predicted: Predicted | None = None
    samples_per_s: float | None = None
    """The batch over the predicted time."""


@dataclass(frozen=True, kw_only=True)
class Sweep(Result):
    model: str | None
    convention: str
    swept: tuple[str, ...]
    assumed_dims: Mapping[str, int]
    """The dimensions that were neither swept nor given."""
    rows: tuple[SweepRow, ...]
    valid: Mapping[str, ValidSizes]
    """For each dimension, with the others at sizes that fit."""
    formulas: Mapping[str, str | None]
    """Python expressions in the dimensions' names. None where no exact one was found."""
    formulas_hold_for: Mapping[str, ValidSizes]
    """The sizes of every dimension for which they hold."""
    symbols: Mapping[str, str]
    """What the formulas call a dimension whose name is no Python name."""
    diagnostics: tuple[Finding, ...]
