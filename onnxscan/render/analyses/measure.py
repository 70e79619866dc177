"""Measured memory and time in a table."""

from collections.abc import Callable, Iterator

from onnxscan.render.columns import Column, Section, bound_mark, figure_column
from onnxscan.render.text import byte_size, first_few
from onnxscan.report import Counts, Report
from onnxscan.report.catalogue import ROW_FIGURES

_NOTABLY_MORE = 1.01
_NAMED = 5


def _size(count: int | None) -> str:
    return "unknown" if count is None else byte_size(count)


def _column(name: str, show: Callable[[Counts], str]) -> Column:
    return Column(ROW_FIGURES[name].heading, lambda counts, short: show(counts))


def _columns(report: Report) -> list[list[Column]]:
    if report.measured is None or all(node.time_ms is None for node in report.nodes):
        return []
    columns = [
        figure_column(report, ROW_FIGURES["time_ms"]),
        _column("gflops_per_s", lambda counts: f"{counts.gflops_per_s:,.1f}" if counts.gflops_per_s else "-"),
        figure_column(report, ROW_FIGURES["live_bytes"]),
        figure_column(report, ROW_FIGURES["workspace_bytes"]),
        _column("provider", lambda counts: (counts.provider or "-").removesuffix("ExecutionProvider")),
    ]
    return [columns]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    if (measured := report.measured) is None:
        return
    yield "Measured on", f"{measured.device}, {measured.runtime}"
    yield "Total memory", f"{_size(measured.peak_bytes)} ({measured.method})"
    if measured.loop_peak_bytes and measured.loop_peak_bytes > _NOTABLY_MORE * (measured.peak_bytes or 0):
        yield (
            "In a plain loop",
            f"{byte_size(measured.loop_peak_bytes)} (the last outputs are held during the next run)",
        )
    framework = "onnxruntime and Python" if measured.device == "cpu" else "onnxruntime and CUDA"
    yield "Overhead", f"{_size(measured.overhead_bytes)} ({framework})"
    if measured.peak_bytes is not None and measured.overhead_bytes is not None:
        yield "Above overhead", byte_size(measured.peak_bytes - measured.overhead_bytes)
    bound, static = bound_mark(report, "peak_activation_bytes"), report.memory
    parts = "weights and activations"
    if static.workspace_bytes:
        parts += f", with a CPU workspace of {byte_size(static.workspace_bytes)}"
    yield "Static estimate", f"{bound}{byte_size(static.estimate_bytes)} (a floor: {parts})"
    yield "Activation peak", f"{_size(measured.activation_peak_bytes)} (with workspaces)"
    yield "Arena", f"{_size(measured.arena_held_bytes)} held, {_size(measured.arena_in_use_bytes)} in use at most"
    yield "Load time", f"{measured.load_ms:,.1f} ms"
    yield (
        "Latency",
        f"{measured.latency_ms:,.3f} ms median, {measured.latency_p95_ms:,.3f} ms p95, {measured.runs} runs",
    )
    if measured.device != "cpu":
        compute = "unknown" if measured.compute_ms is None else f"{measured.compute_ms:,.3f} ms median"
        yield "Without copies", f"{compute} (the latency includes copies to and from the GPU)"
    if measured.cpu_fallbacks:
        yield "Fell to the CPU", first_few(measured.cpu_fallbacks, _NAMED)
    if added := measured.added_nodes:
        kinds = ", ".join(sorted({node.op_type for node in added})[:_NAMED])
        yield "Runtime's own nodes", f"{len(added):,} ({kinds}), {sum(node.time_ms for node in added):,.3f} ms"


SECTION = Section(
    _columns,
    _totals,
    "Layers are timed with the runtime's optimisations off, so their times need not add up to the latency.",
)
