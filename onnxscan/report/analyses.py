"""The list of further analyses, and the fields that each adds. In the JSON, those of later bases come first."""

from onnxscan.report import measure, predict, receptive_field, sparsity
from onnxscan.support.part import part

ANALYSES = (receptive_field.ANALYSIS, sparsity.ANALYSIS, measure.ANALYSIS, predict.ANALYSIS)


@part
class OnRows(predict.OnRows, measure.OnRows, sparsity.OnRows, receptive_field.OnRows):
    """Of nodes and modules."""


@part
class OnTotals(sparsity.OnTotals):
    pass


@part
class OnReports(predict.OnModels, measure.OnModels, receptive_field.OnReports):
    pass


@part
class OnAuditRows(predict.OnModels, measure.OnModels, receptive_field.OnModels):
    pass
