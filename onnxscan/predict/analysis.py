"""Predictions as a part of a scan."""

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.predict.latency import in_ms
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.report.predict import OnModels, OnRows

_NO_TIME_OF_ITS_OWN = OnRows(predicted_ms=0.0)


def analyse(context: AnalysisContext, options: PredictionOptions) -> AnalysisResult:
    whole, timing = Predictor(options).predict(context.graph, context.costs)
    rows = {}
    if timing:
        rows = {node: _NO_TIME_OF_ITS_OWN for node, work in context.costs.of_nodes.items() if work}
        for node, time in timing.of_nodes.items():
            if node in rows:
                rows[node] = OnRows(predicted_ms=in_ms(time.seconds), bound=time.bound)
    return AnalysisResult(rows, OnModels(predicted=whole))
