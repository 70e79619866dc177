"""An audit and its rows: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from onnxscan.report import TensorInfo, Totals
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.catalogue import MODEL_FIGURES
from onnxscan.report.figure import Analysis, Unit, figure, figures_of
from onnxscan.report.serial import Judged, plain

AGAINST = Analysis("against", None)

DeclaredShape: TypeAlias = list[int | str | None] | None

Groups: TypeAlias = Mapping[str, Mapping[str, int | None]]
"""The figures of each operator or module."""


@dataclass(frozen=True)
class TopModule:
    name: str
    params: int
    macs: int | None
    flops: int | None
    complete: bool


@dataclass(frozen=True, kw_only=True)
class AuditRow(OnAuditRows, Judged):
    """A field that is None in a row with totals was not yet recorded by the release that saved the row."""

    path: str
    """Relative to the folder that was given, with forward slashes."""
    status: str
    """`ok`, `partial` (the totals are lower bounds), `over_budget` (also for a regression) or `failed`."""
    error: str | None = None
    """Why the model failed."""
    exporter: str | None = None
    opset: int | None = None
    convention: str = "standard"
    inputs: tuple[TensorInfo, ...] = ()
    assumed_dims: Mapping[str, int] = field(default_factory=dict)
    complete: bool = False
    totals: Totals | None = None
    analyses: tuple[str, ...] = ()
    values: Mapping[str, list[bool | int | float]] = field(default_factory=dict)
    other_branches: Mapping[str, int | None] = field(default_factory=dict)
    top_modules: tuple[TopModule, ...] = ()
    """The few with the most FLOPs."""
    outputs: tuple[TensorInfo, ...] | None = None
    declared_shapes: Mapping[str, DeclaredShape] | None = None
    """Of the inputs and outputs, as the file gives them."""
    by_module: Groups | None = None
    by_operator: Groups | None = None
    """These two have what `diff` compares."""
    oldest_runtime: str | None = None
    """The oldest known release of onnxruntime that loads it."""
    unknown_runtimes: tuple[str, ...] = ()
    """The releases of which it is not known whether they load it."""
    ran: tuple[Mapping[str, int], ...] = ()
    """The sizes of the open dimensions in each real run that came to its end."""
    output_error: float | None = figure("Error", Unit.SHARE, headline=True, budget=True, of=AGAINST)
    """The distance from the outputs of another model, as `precision` gives it. None if it could not be found."""

    def to_dict(self) -> dict[str, Any]:
        row: dict[str, Any] = plain(self)
        return row


@dataclass(frozen=True, kw_only=True)
class Audit(Judged):
    """It passes if every row does, and so do its own findings, which belong to no model."""

    models: tuple[AuditRow, ...]


AUDIT_FIGURES = MODEL_FIGURES | figures_of(AuditRow)
