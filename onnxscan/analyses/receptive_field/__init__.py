"""Receptive fields: which input positions each element depends on, followed exactly for every phase and channel."""

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.analyses.receptive_field.fields import receptive_fields
from onnxscan.report.receptive_field import OnReports, OnRows


def analyse(context: AnalysisContext) -> AnalysisResult:
    found = receptive_fields(context.graph)
    rows = {
        op.node: OnRows(receptive_field=field, remaining_field=found.remaining.get(op))
        for op, field in found.of_ops.items()
    }
    whole = OnReports(receptive_field=next(iter(found.of_model), None), receptive_fields=found.of_model)
    return AnalysisResult(rows, whole, found.diagnostics)
