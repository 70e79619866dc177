"""Measure the memory and time of a whole model."""

import statistics
from collections.abc import Mapping

import numpy as np

from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Array
from onnxscan.report.measure import Measured
from onnxscan.runtime import tasks
from onnxscan.runtime.rebuild import file_to_run, save_feeds
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.tasks import Run, SessionTotals
from onnxscan.support.progress import Progress


def fallback_notes(runner: Runner) -> list[Finding]:
    if not runner.why_not_cuda:
        return []
    message = f"Measured on the CPU, since CUDA cannot be used: {runner.why_not_cuda}."
    return [Finding(code="cuda_unavailable", message=message)]


def measure_totals(graph: Graph, feeds: Mapping[str, Array], runner: Runner) -> Measured:
    """Measure the peak memory and the latency of a model. Raises RunError if it does not run."""
    with Progress("Measuring memory and latency", 1):
        file = file_to_run(graph, runner.folder / "measured.onnx")
        job: Run = {**file, "feeds": save_feeds(feeds, runner.folder)}
        found = runner.run(tasks.MEASURE_TOTALS, job)
    return totals_of(found, runner.provider.label)


def totals_of(found: SessionTotals, device: str) -> Measured:
    median, p95 = np.percentile(found["seconds"], [50, 95]).tolist()
    return Measured(
        device=device,
        hardware=found["hardware"],
        method=found["method"],
        approximate=found["approximate"],
        runtime=found["runtime"],
        peak_bytes=found["peak"],
        loop_peak_bytes=found["loop_peak"],
        overhead_bytes=found["baseline"],
        latency_ms=round(1000 * median, 4),
        latency_p95_ms=round(1000 * p95, 4),
        compute_ms=round(1000 * statistics.median(found["compute"]), 4) if found["compute"] else None,
        runs=len(found["seconds"]),
        load_ms=round(1000 * found["load"], 4),
    )
