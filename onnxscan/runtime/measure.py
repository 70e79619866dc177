"""Measure a model's memory and time in three child processes, and put the results together."""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from onnxscan.edit.flatten import FlatModel
from onnxscan.errors import RunError
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Array
from onnxscan.report.measure import AddedNode, Measured, OnRows
from onnxscan.runtime import tasks
from onnxscan.runtime.provider import CPU
from onnxscan.runtime.rebuild import as_it_is, file_to_run, flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.tasks import ArenaUse, NodeEvent, Run, Totals
from onnxscan.support.progress import Progress

_NODE_RUNS = 4
"""The first of them warms up."""


@dataclass
class Measurement:
    whole: Measured | None = None
    nodes: dict[Node, OnRows] = field(default_factory=dict)
    diagnostics: list[Finding] = field(default_factory=list)


def measure(graph: Graph, feeds: Mapping[str, Array], runner: Runner) -> Measurement:
    """A pass that fails ends the measurement, with a diagnostic, and what the earlier ones found is kept."""
    result = Measurement()
    try:
        flat = flattened(graph)
        with Progress("Measuring memory and latency", 3) as progress, with_real_names(flat):
            copy, paths = working_copy(flat, runner.folder / "measured.onnx"), save_feeds(feeds, runner.folder)
            job: Run = {**(as_it_is(graph) or copy), "feeds": paths}
            result.whole = _totals(runner.run(tasks.MEASURE_TOTALS, job), runner.provider.label)
            progress.advance(label="Measuring the arena")
            result.whole = _with_arena(result.whole, runner.run(tasks.MEASURE_ARENA, job))
            progress.advance(label="Measuring each node")
            # Without this, a CUDA node's duration is only that of launching its kernel.
            blocking = {"CUDA_LAUNCH_BLOCKING": "1"}
            repeated: tasks.RepeatedRun = {**copy, "feeds": paths, "runs": _NODE_RUNS}
            found = runner.run(tasks.MEASURE_NODES, repeated, blocking)
            result.nodes, added = _per_node(found["events"], found["workspaces"], flat)
    except RunError as error:
        message = f"The measurement on {runner.provider.label} failed: {error}."
        result.diagnostics.append(Finding(code="measure_failed", message=message))
        return result
    fallen = () if runner.provider.kind is CPU else _fallen(graph, result.nodes)
    result.whole = replace(result.whole, added_nodes=added, cpu_fallbacks=fallen)
    result.diagnostics += fallback_notes(runner)
    return result


def fallback_notes(runner: Runner) -> list[Finding]:
    if not runner.why_not_cuda:
        return []
    message = f"Measured on the CPU, since CUDA cannot be used: {runner.why_not_cuda}."
    return [Finding(code="cuda_unavailable", message=message)]


def measure_totals(graph: Graph, feeds: Mapping[str, Array], runner: Runner) -> Measured:
    """The first pass alone. Raises RunError."""
    with Progress("Measuring memory and latency", 1):
        file = file_to_run(graph, runner.folder / "measured.onnx")
        job: Run = {**file, "feeds": save_feeds(feeds, runner.folder)}
        found = runner.run(tasks.MEASURE_TOTALS, job)
    return _totals(found, runner.provider.label)


def _totals(found: Totals, device: str) -> Measured:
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


def _with_arena(measured: Measured, found: ArenaUse | None) -> Measured:
    if not found:  # No node ran on the device.
        return measured
    if measured.overhead_bytes is None and found["peak"] is not None and found["peak"] >= found["held"]:
        measured = replace(measured, overhead_bytes=found["peak"] - found["held"])
    return replace(
        measured,
        arena_held_bytes=found["held"],
        arena_in_use_bytes=found["in_use"],
        activation_peak_bytes=found["activations"],
    )


def _per_node(
    events: list[NodeEvent], workspaces: dict[str, int], flat: FlatModel
) -> tuple[dict[Node, OnRows], tuple[AddedNode, ...]]:
    by_name: dict[str, list[NodeEvent]] = defaultdict(list)
    resident: dict[str, int] = {}
    for event in events:
        by_name[event["name"]].append(event)
        if "mem_bytes_requested_in_use" in event:
            before = int(event["mem_bytes_requested_in_use"]) - int(event["mem_requested_in_use_delta"])
            event["live"] = int(event["mem_bytes_requested_in_use"]) - resident.setdefault(event["provider"], before)
    times = {flat.nodes.get(name, name): _time(own) for name, own in by_name.items()}
    nodes, added = {}, []
    for name, own in by_name.items():
        if (node := flat.nodes.get(name)) is None:
            kind, provider = own[0]["op_name"], own[0]["provider"]
            added.append(
                AddedNode(name=flat.with_real_names(name), op_type=kind, provider=provider, time_ms=times[name])
            )
            continue
        enclosed = sum(times.get(inner, 0) for body in node.bodies.values() for inner in body.nodes)
        nodes[node] = OnRows(
            time_ms=round(max(0, times[node] - enclosed), 4),
            live_bytes=max((max(0, event["live"]) for event in own if "live" in event), default=None),
            workspace_bytes=workspaces.get(name),
            provider=own[0]["provider"],
        )
    return nodes, tuple(added)


def _time(events: list[NodeEvent]) -> float:
    """The median over the runs after the first. A node in a loop has several events in each."""
    each = max(1, len(events) // _NODE_RUNS)
    runs = [sum(event["dur"] for event in events[start : start + each]) for start in range(0, len(events), each)]
    return float(statistics.median(runs[1:] or runs)) / 1000


def _fallen(graph: Graph, nodes: dict[Node, OnRows]) -> tuple[str, ...]:
    """onnxruntime does shape arithmetic on the CPU on purpose, so free nodes are left out."""
    on_cpu = {node for node, found in nodes.items() if found.provider == CPU.name}
    return tuple(dict.fromkeys(op.node.name for op in graph.ops if op.node in on_cpu and not op.free))
