"""The three passes of a measurement. Each has its own process: a profiler or an earlier session adds memory."""

import csv
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from onnxscan.runtime.provider import CPU, Context, Provider
from onnxscan.runtime.tasks import ArenaUse, NodeProfile, RepeatedRun, Run, SessionTotals, Timed
from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.cuda import device_uuid
from onnxscan.runtime.worker.meters import GpuMemoryMeter, HostMemoryMeter, processor_name
from onnxscan.runtime.worker.profile import node_events

_WARM_UP = 2
"""The second run is the first with onnxruntime's memory pattern."""

_LOOP_RUNS = 4
"""The runs of a plain loop `y = session.run(...)`. Its outputs can take turns between several places in the arena."""

_FEWEST_RUNS, _MOST_RUNS, _SECONDS = 5, 200, 1.5


def meter_for(provider: Provider) -> HostMemoryMeter | GpuMemoryMeter:
    session.prepare(provider.kind)
    return HostMemoryMeter() if provider.gpu is None else GpuMemoryMeter(device_uuid(provider.gpu))


def totals(job: Run, context: Context) -> SessionTotals:
    """Measure memory and time with default options, as a user would run the model."""
    running, feeds, found = timed(job, context, lambda: session.start(job, context.provider, session.options()))
    provider = context.provider
    hardware = processor_name(provider)
    if provider.kind is CPU:
        threads = provider.threads or os.cpu_count() or 1
        hardware += " with 1 thread" if threads == 1 else f" with {threads} threads"
        return {**found, "hardware": hardware, "compute": found["seconds"]}
    return {**found, "hardware": hardware, "compute": _on_device(running, feeds, provider)}


def timed(job: Run, context: Context, start_session: Callable[[], Any]) -> tuple[Any, dict[str, Any], Timed]:
    """Start a session and time it. Give the session, its inputs, and its memory and times."""
    meter = meter_for(context.provider)
    start = time.perf_counter()
    running = start_session()
    load = time.perf_counter() - start
    meter.sample()
    feeds = session.feeds(job)
    seconds = _times(lambda: running.run(None, feeds))
    meter.sample()
    reading = meter.reading()
    held = None
    for _ in range(_LOOP_RUNS):
        held = running.run(None, feeds)
    del held
    meter.sample()
    loop_peak = meter.reading()["peak"]
    found: Timed = {**reading, "loop_peak": loop_peak, "load": load, "seconds": seconds, "runtime": session.RUNTIME}
    return running, feeds, found


def _times(run: Callable[[], object]) -> list[float]:
    for _ in range(_WARM_UP):
        run()
    return session.times_of(run, _SECONDS, _FEWEST_RUNS, _MOST_RUNS)


def _on_device(running: Any, feeds: dict[str, Any], provider: Provider) -> list[float] | None:
    """Time runs without copies to and from the GPU.

    The result is None if some input or output cannot be there, as text cannot.
    """
    try:
        return _times(bound_to_device(running, feeds, provider))
    except Exception:  # onnxruntime's errors share no base class.
        return None


def bound_to_device(running: Any, feeds: dict[str, Any], provider: Provider) -> Callable[[], None]:
    """Prepare a run whose inputs and outputs stay on the GPU."""
    binding = running.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)  # It is copied once, to the device of the node that reads it.
    binding.synchronize_inputs()

    def run() -> None:
        binding.clear_binding_outputs()  # Else the last outputs are written again, and their sizes may depend on data.
        for output in running.get_outputs():
            binding.bind_output(output.name, *provider.device)
        running.run_with_iobinding(binding)
        binding.synchronize_outputs()

    return run


def arena(job: Run, context: Context) -> ArenaUse | None:
    """Run under the profiler, which tells how much of the memory is the arena's. Give None if no node ran there."""
    meter = meter_for(context.provider)
    running = session.start(job, context.provider, session.options(profile=Path(context.folder, "profile")))
    feeds = session.feeds(job)
    for _ in range(_WARM_UP + 1):
        running.run(None, feeds)
    meter.sample()
    own = context.provider.kind.name
    events = [event for event in node_events(running) if event["provider"] == own and "mem_arena_held" in event]
    if not events:
        return None
    in_use = max(int(event["mem_in_use_peak"]) for event in events)
    resident = int(events[0]["mem_bytes_in_use"]) - int(events[0]["mem_in_use_delta"])  # On CUDA, weights and inputs.
    held = max(int(event["mem_arena_held"]) for event in events)
    found: ArenaUse = {
        "held": held,
        "in_use": in_use,
        "activations": in_use - resident,
        "peak": meter.reading()["peak"],
    }
    # The arena's peak never resets, and loading may have set it, as when equal weights are packed and then merged.
    set_by_loading = in_use == int(events[0]["mem_in_use_peak"]) > int(events[0]["mem_arena_held"])
    return {**found, "in_use": None, "activations": None} if set_by_loading else found


def per_node(job: RepeatedRun, context: Context) -> NodeProfile:
    """Profile `job["runs"]` runs, with every node kept."""
    chosen = session.options(node_by_node=True, profile=Path(context.folder, "profile"))
    statistics = Path(context.folder, "nodes.csv")  # Absolute, or it is written beside the model.
    chosen.add_session_config_entry("session.collect_node_memory_stats_to_file", str(statistics))
    running = session.start(job, context.provider, chosen)
    feeds = session.feeds(job)
    for _ in range(job["runs"]):
        running.run(None, feeds)
    workspaces = {}
    if statistics.exists():
        with statistics.open(encoding="utf-8", errors="replace", newline="") as file:
            rows = csv.DictReader(file)
            workspaces = {row["#name"].rpartition("_")[0]: int(row["total_temp_allocations"]) for row in rows}
    return {"events": node_events(running), "workspaces": workspaces}
