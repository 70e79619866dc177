"""Measured memory and time in a table."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from onnxscan.render.columns import Column, Section, bound_mark, figure_column
from onnxscan.render.text import byte_size, first_few, milliseconds, percent, size_or_unknown
from onnxscan.report import Counts, Report
from onnxscan.report.catalogue import ROW_FIGURES
from onnxscan.report.measure import Measured

_NOTABLY_MORE = 1.01
_NAMED = 5
_WORTH_SAVING = 64 << 20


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
    yield (
        "Latency",
        f"{measured.latency_ms:,.3f} ms median, {measured.latency_p95_ms:,.3f} ms p95, {measured.runs} runs",
    )
    if measured.device != "cpu":
        compute = "unknown" if measured.compute_ms is None else f"{measured.compute_ms:,.3f} ms median"
        yield "Without copies", f"{compute} (the latency includes copies to and from the GPU)"
    yield "Total memory", f"{size_or_unknown(measured.peak_bytes)} ({measured.method})"
    if measured.loop_peak_bytes and measured.loop_peak_bytes > _NOTABLY_MORE * (measured.peak_bytes or 0):
        yield (
            "In a plain loop",
            f"{byte_size(measured.loop_peak_bytes)} (the last outputs are held during the next run)",
        )
    yield "Measured on", f"{measured.device}, {measured.runtime}, with a load time of {measured.load_ms:,.1f} ms"
    framework = "onnxruntime and Python" if measured.device == "cpu" else "onnxruntime and CUDA"
    yield "Overhead", f"{size_or_unknown(measured.overhead_bytes)} ({framework})"
    bound, static = bound_mark(report, "peak_activation_bytes"), report.memory
    parts = "weights and activations"
    if static.workspace_bytes:
        parts += f", with a CPU workspace of {byte_size(static.workspace_bytes)}"
    yield "Static estimate", f"{bound}{byte_size(static.estimate_bytes)} (a floor: {parts})"
    yield "Activation peak", f"{size_or_unknown(measured.activation_peak_bytes)} (with workspaces)"
    held, in_use = map(size_or_unknown, (measured.arena_held_bytes, measured.arena_in_use_bytes))
    yield "Arena", f"{held} held, {in_use} in use at most"
    if measured.cpu_fallbacks:
        yield "Fell to the CPU", first_few(measured.cpu_fallbacks, _NAMED)
    if added := measured.added_nodes:
        kinds = ", ".join(sorted({node.op_type for node in added})[:_NAMED])
        yield "Runtime's own nodes", f"{len(added):,} ({kinds}), {sum(node.time_ms for node in added):,.3f} ms"
    yield from conclusions(report)


def answer(report: Report) -> list[str]:
    if (measured := report.measured) is None:
        return []
    memory = f" and {byte_size(measured.peak_bytes)}" if measured.peak_bytes else ""
    return [f"A run takes {milliseconds(measured.latency_ms)}{memory}, measured on {measured.device}."]


def conclusions(report: Report) -> Iterator[tuple[str, str]]:
    """Says where the time goes, and which command may win some of it."""
    if report.measured is None:
        return
    times: dict[str, float] = defaultdict(float)
    for node in report.nodes:
        times[node.op_type] += node.time_ms or 0
    if whole := sum(times.values()):
        longest = sorted(times, key=times.__getitem__, reverse=True)[:3]
        shares = ", ".join(f"{name} {percent(times[name], whole)}" for name in longest if times[name])
        slowest = max(report.nodes, key=lambda node: node.time_ms or 0)
        yield (
            "Time goes to",
            f"{shares}. The slowest node is {slowest.name}, with {percent(slowest.time_ms or 0, whole)}.",
        )
    yield "Next step", _next_step(report, report.measured)


def _next_step(report: Report, measured: Measured) -> str:
    if measured.cpu_fallbacks:
        return "onnxscan fix --target, with this GPU, cures those fallbacks to the CPU that have a safe cure."
    spare = (measured.peak_bytes or 0) - (measured.overhead_bytes or 0) - report.memory.estimate_bytes
    if spare > max(_WORTH_SAVING, report.memory.estimate_bytes):
        return f"onnxscan tune may save much of the {byte_size(spare)} that it takes beyond its tensors."
    layers = [node for node in report.nodes if node.macs and node.params]
    is_wide = all(node.weight_bytes >= 4 * node.params for node in layers)
    has_most_of_the_time = 2 * sum(x.time_ms or 0 for x in layers) > sum(x.time_ms or 0 for x in report.nodes)
    if layers and is_wide and has_most_of_the_time:
        narrow = "float16" if measured.device != "cpu" else "int8"
        return f"onnxscan precision --dtype {narrow} tells whether its layers survive that faster type."
    return "onnxscan tune --goal speed looks for faster settings of the session."


SECTION = Section(
    _columns,
    _totals,
    "Layers are timed with the runtime's optimisations off, so their times need not add up to the latency.",
    answer=answer,
)
