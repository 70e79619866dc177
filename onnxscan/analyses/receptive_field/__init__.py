"""Receptive fields: which input positions each element depends on, followed exactly for every phase and channel."""

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.analyses.receptive_field.fields import receptive_fields
from onnxscan.report.receptive_field import FieldOnReports, FieldOnRows


def analyse(context: AnalysisContext) -> AnalysisResult:
    found = receptive_fields(context.graph)
    rows = {
        op.node: FieldOnRows(receptive_field=field, remaining_field=found.remaining.get(op))
        for op, field in found.of_ops.items()
    }
    whole = FieldOnReports(receptive_field=next(iter(found.of_model), None), receptive_fields=found.of_model)
    return AnalysisResult(rows, whole, found.diagnostics)
