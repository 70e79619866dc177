"""One model's row in an audit: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onnxscan.report import Diagnostic, TensorInfo, Totals
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.figure import rarely
from onnxscan.report.serial import plain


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
    failed_on: tuple[str, ...] = rarely(default=())
    """The codes among its findings that --fail-on names. They leave the status as it is."""

    def to_dict(self) -> dict[str, Any]:
        row: dict[str, Any] = plain(self, self.analyses)
        return row
