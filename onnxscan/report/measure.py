"""Measured memory and time, as a report holds them."""

from onnxscan.report.costs import is_idle
from onnxscan.report.figure import Analysis, Group, Unit, figure, most, only_with
from onnxscan.support.part import Part, part

ANALYSIS = Analysis("measure", "Run the model, and add its real memory and time.")


@part
class AddedNode(Part):
    """A node that onnxruntime ran but the model does not have, such as a copy between devices."""

    name: str
    op_type: str
    provider: str
    time_ms: float


@part
class Measured(Part):
    """A figure is None if this machine gives no way to get it, or the pass that measures it failed."""

    device: str
    hardware: str | None = None
    """The name of the processor, and on a CPU the number of threads."""
    method: str
    approximate: bool
    """Whether `peak_bytes` is a difference over the whole GPU, which other users disturb."""
    runtime: str
    peak_bytes: int | None = figure("Measured", Unit.BYTES, headline=True, budget=True)
    """The whole process on that device, overhead included."""
    loop_peak_bytes: int | None = None
    """The same in a loop that still holds the last outputs during the next run."""
    overhead_bytes: int | None
    latency_ms: float = figure("Latency", Unit.MILLISECONDS, headline=True, budget=True)
    """The median. On a GPU it includes copying the inputs to it and the outputs back."""
    latency_p95_ms: float
    compute_ms: float | None = None
    """The median with the inputs and outputs already on the device."""
    runs: int
    load_ms: float
    activation_peak_bytes: int | None = None
    """Activations and workspaces together."""
    arena_held_bytes: int | None = None
    arena_in_use_bytes: int | None = None
    cpu_fallbacks: tuple[str, ...] = ()
    """The nodes that ran on the CPU although the device is a GPU."""
    added_nodes: tuple[AddedNode, ...] = ()


def gflops_per_s(flops: int | None, time_ms: float) -> float | None:
    return round(flops / time_ms / 1e6, 4) if flops is not None and time_ms else None


def _time(group: Group, name: str) -> float | None:
    times = group.known(name)
    return round(sum(times), 4) if times else None


def _rate(group: Group, name: str) -> float | None:
    timed = [row for row in group.rows if row.time_ms is not None]
    if not all(row.complete for row in timed):
        return None
    return gflops_per_s(sum(row.flops for row in timed), sum(row.time_ms for row in timed))


def _provider(group: Group, name: str) -> str | None:
    """Bookkeeping runs on the CPU on purpose, and so has a say only where there is nothing else."""
    timed = [row for row in group.rows if row.time_ms is not None]
    providers = {row.provider for row in [row for row in timed if not is_idle(row)] or timed[:1]}
    return "mixed" if len(providers) > 1 else next(iter(providers), None)


@part
class MeasuredOnRows(Part):
    time_ms: float | None = figure("Time ms", Unit.MILLISECONDS, _time, of=ANALYSIS)
    gflops_per_s: float | None = figure("GFLOP/s", Unit.PLAIN, _rate, of=ANALYSIS)
    live_bytes: int | None = figure("Live", Unit.BYTES, most, of=ANALYSIS)
    """What the runtime's arena held for activations when the node ended. For several nodes, the most."""
    workspace_bytes: int | None = figure("Workspace", Unit.BYTES, most, of=ANALYSIS)
    provider: str | None = figure("On", Unit.PLAIN, _provider, of=ANALYSIS)


@part
class MeasuredOnModels(Part):
    measured: Measured | None = only_with(ANALYSIS, holding=Measured)
