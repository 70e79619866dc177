"""The list of further analyses, and the fields that each adds. In the JSON, those of later bases come first."""

from dataclasses import dataclass

from onnxscan.report import measure, receptive_field, sparsity

ANALYSES = (receptive_field.ANALYSIS, sparsity.ANALYSIS, measure.ANALYSIS)


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class OnRows(measure.OnRows, sparsity.OnRows, receptive_field.OnRows):
    """Of nodes and modules."""


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class OnTotals(sparsity.OnTotals):
    pass


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class OnReports(measure.OnModels, receptive_field.OnReports):
    pass


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class OnAuditRows(measure.OnModels, receptive_field.OnModels):
    pass
