"""Real memory and time, from running the model."""

from dataclasses import replace

from onnxscan.analyses.subject import Findings, Subject
from onnxscan.errors import RunError
from onnxscan.report import Diagnostic
from onnxscan.report.measure import OnModels, gflops_per_s
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.measure import measure
from onnxscan.runtime.runner import runner_on


def analyse(subject: Subject) -> Findings:
    try:
        feeds = feeds_for(subject.graph, subject.given)
    except RunError as error:
        return Findings({}, diagnostics=[Diagnostic(code="measure_failed", message=f"Nothing was measured: {error}.")])
    with runner_on(subject.device) as runner:
        found = measure(subject.graph, feeds, runner)
    rows = {}
    for node, work in subject.costs.of_nodes.items():
        if row := found.nodes.get(node):
            rows[node] = replace(row, gflops_per_s=gflops_per_s(work.flops if work else None, row.time_ms or 0))
    return Findings(rows, OnModels(measured=found.whole), found.diagnostics)
