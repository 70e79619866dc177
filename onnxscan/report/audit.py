"""One model's row in an audit: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from onnxscan.report import Diagnostic, TensorInfo, Totals
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.catalogue import MODEL_FIGURES
from onnxscan.report.figure import Analysis, Unit, figure, figures_of, rarely
from onnxscan.report.serial import plain

AGAINST = Analysis("against", None)

DeclaredShape: TypeAlias = list[int | str | None] | None


@dataclass(frozen=True)
class TopModule:
    name: str
    params: int
    macs: int | None
    flops: int | None
    complete: bool


@dataclass(frozen=True, kw_only=True)
class AuditRow(OnAuditRows):
    path: str
    """Relative to the folder that was given, with forward slashes."""
    status: str
    """`ok`, `partial` (the totals are lower bounds), `over_budget` or `failed`."""
    error: str | None = None
    """Why the model failed."""
    exporter: str | None = None
    opset: int | None = None
    convention: str = "standard"
    inputs: tuple[TensorInfo, ...] = ()
    assumed_dims: Mapping[str, int] = field(default_factory=dict)
    complete: bool = False
    totals: Totals | None = None
    findings: tuple[Diagnostic, ...] = ()
    analyses: tuple[str, ...] = ()
    values: Mapping[str, list[bool | int | float]] = rarely(default_factory=dict)
    other_branches: Mapping[str, int | None] = rarely(default_factory=dict)
    top_modules: tuple[TopModule, ...] = rarely(default=())
    """The few with the most FLOPs."""
    outputs: tuple[TensorInfo, ...] = rarely(default=())
    declared_shapes: Mapping[str, DeclaredShape] = rarely(default_factory=dict)
    """Of the inputs and outputs, as the file gives them."""
    by_module: Mapping[str, Mapping[str, int | None]] = rarely(default_factory=dict)
    by_operator: Mapping[str, Mapping[str, int | None]] = rarely(default_factory=dict)
    """These two have what `diff` compares."""
    oldest_runtime: str | None = rarely(default=None)
    """The oldest known release of onnxruntime that loads it."""
    output_error: float | None = figure("Error", Unit.SHARE, headline=True, budget=True, of=AGAINST)
    """The relative L2 distance from the outputs of another model. None if it is not finite, or could not be found."""
    failed_on: tuple[str, ...] = rarely(default=())
    """The codes among its findings that --fail-on names. They leave the status as it is."""

    def to_dict(self) -> dict[str, Any]:
        row: dict[str, Any] = plain(self, self.analyses)
        return row


AUDIT_FIGURES = MODEL_FIGURES | figures_of(AuditRow)
