"""Real memory and time, of the model and of each node, from three runs in child processes."""

import statistics
from collections import defaultdict
from dataclasses import replace

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.analyses.cost import Costs
from onnxscan.edit.flatten import FlatModel
from onnxscan.errors import RunError
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Node
from onnxscan.report.measure import AddedNode, Measured, MeasuredOnModels, MeasuredOnRows, gflops_per_s
from onnxscan.runtime import tasks
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.measure import fallback_notes, totals_of
from onnxscan.runtime.provider import CPU
from onnxscan.runtime.rebuild import as_it_is, flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import runner_on
from onnxscan.runtime.tasks import ArenaUse, NodeEvent
from onnxscan.support.progress import Progress

_NODE_RUNS = 4
"""The first of them warms up."""


def analyse(context: AnalysisContext) -> AnalysisResult:
    """A pass that fails ends the measurement, with a diagnostic, and what the earlier ones found is kept."""
    graph, whole = context.graph, None
    with runner_on(context.device) as runner:
        try:
            paths, flat = save_feeds(feeds_for(graph, context.given), runner.folder), flattened(graph)
            with Progress("Measuring memory and latency", 3) as progress, with_real_names(flat):
                copy = working_copy(flat, runner.folder / "measured.onnx")
                job: tasks.Run = {**(as_it_is(graph) or copy), "feeds": paths}
                whole = totals_of(runner.run(tasks.MEASURE_TOTALS, job), runner.provider.label)
                progress.advance(label="Measuring the arena")
                whole = _with_arena(whole, runner.run(tasks.MEASURE_ARENA, job))
                progress.advance(label="Measuring each node")
                # Without this, a CUDA node's duration is only that of launching its kernel.
                blocking = {"CUDA_LAUNCH_BLOCKING": "1"}
                repeated: tasks.RepeatedRun = {**copy, "feeds": paths, "runs": _NODE_RUNS}
                nodes, added = _per_node(runner.run(tasks.MEASURE_NODES, repeated, blocking), flat, context.costs)
        except RunError as error:
            failure = Finding(code="measure_failed", message=f"The measurement failed: {error}.")
            return AnalysisResult({}, MeasuredOnModels(measured=whole), [failure])
    fallen = () if runner.provider.kind is CPU else _fallen(graph, nodes)
    whole = replace(whole, added_nodes=added, cpu_fallbacks=fallen)
    return AnalysisResult(nodes, MeasuredOnModels(measured=whole), fallback_notes(runner))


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
    profile: tasks.NodeProfile, flat: FlatModel, costs: Costs
) -> tuple[dict[Node, MeasuredOnRows], tuple[AddedNode, ...]]:
    by_name: dict[str, list[NodeEvent]] = defaultdict(list)
    resident: dict[str, int] = {}
    for event in profile["events"]:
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
        time_ms, work = round(max(0, times[node] - enclosed), 4), costs.of_nodes.get(node)
        nodes[node] = MeasuredOnRows(
            time_ms=time_ms,
            gflops_per_s=gflops_per_s(work.flops if work else None, time_ms),
            live_bytes=max((max(0, event["live"]) for event in own if "live" in event), default=None),
            workspace_bytes=profile["workspaces"].get(name),
            provider=own[0]["provider"],
        )
    return nodes, tuple(added)


def _time(events: list[NodeEvent]) -> float:
    """The median over the runs after the first. A node in a loop has several events in each."""
    each = max(1, len(events) // _NODE_RUNS)
    runs = [sum(event["dur"] for event in events[start : start + each]) for start in range(0, len(events), each)]
    return float(statistics.median(runs[1:] or runs)) / 1000


def _fallen(graph: Graph, nodes: dict[Node, MeasuredOnRows]) -> tuple[str, ...]:
    """onnxruntime does shape arithmetic on the CPU on purpose, so free nodes are left out."""
    on_cpu = {node for node, found in nodes.items() if found.provider == CPU.name}
    return tuple(dict.fromkeys(op.node.name for op in graph.ops if op.node in on_cpu and not op.free))
