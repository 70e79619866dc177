"""The result of a scan: plain frozen data, which `to_dict` turns into the JSON of `--format json`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

from onnxscan.findings import Finding
from onnxscan.report.analyses import OnReports, OnRows, OnTotals
from onnxscan.report.costs import CostRows, CostTotals
from onnxscan.report.figure import Adder, Group, figures_of
from onnxscan.report.serial import Result
from onnxscan.report.sizes import Suggestion, Tiling
from onnxscan.support.part import Part, part


@part
class LiveTensor(Part):
    name: str
    shape: tuple[int | None, ...] | None
    bytes: int | None
    """None if the size is unknown."""


@part
class StaticMemory(Part):
    peak_node: str | None
    """The node during which the most activation bytes are alive."""
    peak_tensors: tuple[LiveTensor, ...]
    """All that are alive there, the largest first."""
    workspace_bytes: int
    """The largest workspace that is known from the graph alone."""
    estimate_bytes: int
    """The weights, and the most that activations and a known workspace take together."""


UNNAMED = "Module"
"""The type of a module whose class the file does not name, and whose operators are no layer that we know."""


@dataclass(frozen=True, slots=True)
class TensorInfo:
    name: str
    shape: tuple[int | None, ...] | None
    """None for an unknown size, or instead of the tuple for an unknown rank or a value that is no tensor."""
    dtype: str | None


@part
class Counts(OnRows, CostRows):
    """The figures of a node or of several. An unknown figure is None."""


@part
class NodeReport(Counts):
    name: str
    op_type: str
    domain: str
    module: str
    outputs: tuple[TensorInfo, ...]


@part
class ModuleReport(Counts):
    """A module with all that is inside it. The whole model has the path "" and the depth 0."""

    path: str
    type: str
    depth: int
    output_shape: tuple[int | None, ...] | None


@part
class Totals(OnTotals, CostTotals):
    """The whole model. Lower bounds if the report is not complete."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(OnReports, Result):
    model: str | None
    """The file's name, or None for a ModelProto."""
    exporter: str | None
    opset: int
    convention: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    assumed_dims: Mapping[str, int]
    complete: bool
    totals: Totals
    memory: StaticMemory
    nodes: tuple[NodeReport, ...]
    modules: tuple[ModuleReport, ...]
    diagnostics: tuple[Finding, ...]
    analyses: tuple[str, ...] = ()
    """The further analyses that were asked for."""
    values: Mapping[str, list[bool | int | float]] = field(default_factory=dict)
    """Those that were given for small inputs."""
    other_branches: Mapping[str, int | None] = field(default_factory=dict)
    """The totals that other branches of Ifs with unknown conditions exceed, each with its most. None: not known."""
    assumed_from: Mapping[str, str] = field(default_factory=dict)
    """Where each assumed size or value came from that is not a plain default."""
    suggestions: tuple[Suggestion, ...] = ()
    tiling: Tiling | None = None
    ir_version: int | None = None

    _graph_name: str = field(default="", compare=False)
    """Only Model Explorer needs it, so it is not in the JSON."""

    _as_html: ClassVar[Callable[["Report"], str] | None] = None
    """A report knows nothing of rendering, so `commands/scan.py` hands it the function for notebooks."""

    def _repr_html_(self) -> str | None:
        return Report._as_html(self) if Report._as_html else None

    def __repr__(self) -> str:
        return f"<Report of {self.model or 'a ModelProto'}, complete={self.complete}, {self.totals}>"


def add_up(parts: Sequence[Counts], analyses: tuple[str, ...]) -> dict[str, Any]:
    """The figures of one row for several, which are given in execution order. Each adds up as it is declared to."""
    group = Group(parts)
    for name, adds in _adders(analyses):
        group.sums[name] = adds(group, name)
    return group.sums


@cache
def _adders(analyses: tuple[str, ...]) -> list[tuple[str, Adder]]:
    declared = figures_of(Counts).values()
    return [(each.name, each.adds) for each in declared if each.adds and each.analysis in (None, *analyses)]
