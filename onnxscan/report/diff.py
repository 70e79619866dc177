"""What changed in cost between two models: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from onnxscan.findings import Finding
from onnxscan.report.serial import Result


@dataclass(frozen=True)
class Change:
    a: float | None
    b: float | None
    change: float | None
    """None if a side is unknown or a lower bound."""


@dataclass(frozen=True, kw_only=True)
class GroupChange:
    """Of the nodes of one operator or module. Groups are sorted by the first figure's change, then the second's."""

    name: str
    status: str
    macs: Change
    flops: Change
    params: Change
    dmas: Change

    @property
    def changes(self) -> dict[str, Change]:
        return {name: getattr(self, name) for name in GROUP_FIGURES}


GROUP_FIGURES = tuple(item.name for item in fields(GroupChange) if item.type is Change)


@dataclass(frozen=True, kw_only=True)
class Diff(Result):
    a: str
    b: str
    complete: bool
    lower_bounds: list[str]
    """The sides, `a` and `b`, that are not fully counted."""
    assumed_dims: Mapping[str, int]
    totals: Mapping[str, Change]
    operators: list[GroupChange]
    modules: list[GroupChange]
    notes: list[str]
    findings: tuple[Finding, ...]
    """The first diagnostic of each code on each side. Its message starts with the side."""
