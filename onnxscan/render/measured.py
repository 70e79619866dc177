"""Measured memory and time in a table."""

from collections.abc import Iterator
from operator import attrgetter

from onnxscan.render.columns import Column, Section
from onnxscan.render.text import byte_size
from onnxscan.report import Report

_NAMED = 5


def _size(count: int | None, otherwise: str = "unknown") -> str:
    return otherwise if count is None else byte_size(count)


def _columns(report: Report) -> list[list[Column]]:
    if report.measured is None or all(node.time_ms is None for node in report.nodes):
        return []
    columns = [
        Column("Time ms", lambda counts, short: "-" if counts.time_ms is None else f"{counts.time_ms:,.3f}"),
        Column("GFLOP/s", lambda counts, short: f"{counts.gflops_per_s:,.1f}" if counts.gflops_per_s else "-"),
        Column("Live", lambda counts, short: _size(counts.live_bytes, "-")),
        Column("Workspace", lambda counts, short: _size(counts.workspace_bytes, "-")),
        Column("On", lambda counts, short: (counts.provider or "-").removesuffix("ExecutionProvider")),
    ]
    return [columns]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    if (measured := report.measured) is None:
        return
    yield "Measured on", f"{measured.device}, {measured.runtime}"
    yield "Total memory", f"{_size(measured.peak_bytes)} ({measured.method})"
    framework = "onnxruntime and Python" if measured.device == "cpu" else "onnxruntime and CUDA"
    yield "Overhead", f"{_size(measured.overhead_bytes)} ({framework})"
    if measured.peak_bytes is not None and measured.overhead_bytes is not None:
        yield "Above overhead", byte_size(measured.peak_bytes - measured.overhead_bytes)
    bound, static = "" if report.complete else "≥ ", report.memory
    parts = "weights and activations" + f", with a CPU workspace of {byte_size(static.workspace_bytes)}" * bool(
        static.workspace_bytes
    )
    yield "Static estimate", f"{bound}{byte_size(static.estimate_bytes)} ({parts})"
    yield "Activation peak", f"{_size(measured.activation_peak_bytes)} (with workspaces)"
    yield "Arena", f"{_size(measured.arena_held_bytes)} held, {_size(measured.arena_in_use_bytes)} in use at most"
    yield "Load time", f"{measured.load_ms:,.1f} ms"
    yield (
        "Latency",
        f"{measured.latency_ms:,.3f} ms median, {measured.latency_p95_ms:,.3f} ms p95, {measured.runs} runs",
    )
    if fallen := measured.cpu_fallbacks:
        yield (
            "Fell to the CPU",
            ", ".join(fallen[:_NAMED]) + f" and {len(fallen) - _NAMED:,} more" * (len(fallen) > _NAMED),
        )
    if added := measured.added_nodes:
        kinds = ", ".join(sorted({node.op_type for node in added})[:_NAMED])
        yield "Runtime's own nodes", f"{len(added):,} ({kinds}), {sum(node.time_ms for node in added):,.3f} ms"


SECTION = Section(
    _columns,
    _totals,
    {name: attrgetter(name) for name in ("time_ms", "gflops_per_s", "live_bytes", "workspace_bytes", "provider")},
    "Layers are timed with the runtime's optimisations off, so their times need not add up to the latency.",
)
