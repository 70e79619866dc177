"""The list of further analyses, and the fields that each adds. In the JSON, those of later bases come first."""

from onnxscan.report import measure, predict, receptive_field, sparsity
from onnxscan.support.part import part

ANALYSES = (receptive_field.ANALYSIS, sparsity.ANALYSIS, measure.ANALYSIS, predict.ANALYSIS)


@part
class OnRows(predict.PredictedOnRows, measure.MeasuredOnRows, sparsity.SparsityOnRows, receptive_field.FieldOnRows):
    """Of nodes and modules."""


@part
class OnTotals(sparsity.SparsityOnTotals):
    pass


@part
class OnReports(predict.PredictedOnModels, measure.MeasuredOnModels, receptive_field.FieldOnReports):
    pass


@part
class OnAuditRows(predict.PredictedOnModels, measure.MeasuredOnModels, receptive_field.FieldOnModels):
    pass
