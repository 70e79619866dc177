"""Predictions as a part of a scan."""

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.predict.latency import in_ms
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.report.predict import PredictedOnModels, PredictedOnRows


def analyse(context: AnalysisContext, options: PredictionOptions) -> AnalysisResult:
    predictor = Predictor(options)
    whole, timing, _, _ = predictor.predict(context.graph, context.costs)
    devices = predictor.devices_of(context.graph)
    rows = {}
    for node, work in context.costs.of_nodes.items():
        row: dict[str, object] = {"device": str(devices[node]) if node in devices else None}
        if timing and work:
            time = timing.of_nodes.get(node)
            row |= {"predicted_ms": in_ms(time.seconds), "bound": time.bound} if time else {"predicted_ms": 0.0}
        rows[node] = PredictedOnRows.of(row)
    return AnalysisResult(rows, PredictedOnModels(predicted=whole))
