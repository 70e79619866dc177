"""Memory and time on a target, without running the model."""

from onnxscan.analyses.predict.predictor import Predictor, in_ms
from onnxscan.analyses.subject import Findings, Subject
from onnxscan.report.predict import OnModels, OnRows

_NO_TIME_OF_ITS_OWN = OnRows(predicted_ms=0.0)


def analyse(subject: Subject) -> Findings:
    assert subject.wish is not None
    whole, timing = Predictor(subject.wish, subject.graph).predict(subject.graph, subject.costs)
    rows = {}
    if timing:
        rows = {node: _NO_TIME_OF_ITS_OWN for node, work in subject.costs.of_nodes.items() if work}
        for node, time in timing.of_nodes.items():
            if node in rows:
                rows[node] = OnRows(predicted_ms=in_ms(time.seconds), bound=time.bound)
    return Findings(rows, OnModels(predicted=whole))
