"""Real memory and time, from running the model."""

from dataclasses import replace

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.errors import RunError
from onnxscan.findings import Finding
from onnxscan.report.measure import OnModels, gflops_per_s
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.measure import measure
from onnxscan.runtime.runner import runner_on


def analyse(context: AnalysisContext) -> AnalysisResult:
    try:
        feeds = feeds_for(context.graph, context.given)
    except RunError as error:
        return AnalysisResult(
            {}, diagnostics=[Finding(code="measure_failed", message=f"Nothing was measured: {error}.")]
        )
    with runner_on(context.device) as runner:
        found = measure(context.graph, feeds, runner)
    rows = {}
    for node, work in context.costs.of_nodes.items():
        if row := found.nodes.get(node):
            rows[node] = replace(row, gflops_per_s=gflops_per_s(work.flops if work else None, row.time_ms or 0))
    return AnalysisResult(rows, OnModels(measured=found.whole), found.diagnostics)
