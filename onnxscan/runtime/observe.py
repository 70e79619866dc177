"""Run a model once, to see the shapes, branches and trip counts that depend on its data."""

from collections import Counter
from collections.abc import Mapping

from onnx import TensorProto

from onnxscan.edit.tracing import add_counters, add_markers
from onnxscan.errors import RunError
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Array
from onnxscan.infer.observed import Observed
from onnxscan.runtime import tasks
from onnxscan.runtime.rebuild import flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.tasks import NodeEvent

_TYPES = {name.lower(): code for name, code in TensorProto.DataType.items()}

_MOST_EVENTS = 999_000
"""onnxruntime's profiler stops recording at a million events."""

_MOST_IN_LOOPS = 150_000
"""Each event takes kilobytes, and a scan follows no more than MAX_UNROLLED one by one."""


def observe(graph: Graph, feeds: Mapping[str, Array], runner: Runner) -> Observed:
    """Run the model under the profiler.

    That gives the shapes, inside subgraphs too, without keeping every tensor alive as an output would.
    """
    paths = save_feeds(feeds, runner.folder)
    main = set(graph.model.body.nodes)
    loops = [op.node for op in graph.ops if op.node in main and "body" in op.node.bodies]
    if loops:
        passes = _count_passes(graph, loops, paths, runner)
        visits = sum(
            count * sum(len(body.nodes) + 1 for body in node.bodies["body"].walk()) for node, count in passes.items()
        )
        if visits > _MOST_IN_LOOPS or sum(op.repeat or 1 for op in graph.ops if op.repeat != 1) > _MOST_IN_LOOPS:
            return Observed(
                passes={(node.name, "body"): [range(count)] for node, count in passes.items()}, is_partial=True
            )
    flat = flattened(graph)
    markers = add_markers(flat)
    job: tasks.Run = {**working_copy(flat, runner.folder / "observed.onnx"), "feeds": paths}
    with with_real_names(flat):
        events = runner.run(tasks.OBSERVE, job)
    if len(events) > _MOST_EVENTS:
        raise RunError("the run executes more nodes than onnxruntime's profiler records. Use a shorter input")
    return _observed(events, flat.nodes, markers)


def _count_passes(graph: Graph, loops: list[Node], paths: dict[str, str], runner: Runner) -> dict[Node, int]:
    """Count the passes of each loop in a run without the profiler, which a long loop would fill with gigabytes."""
    flat = flattened(graph)
    counters = add_counters(flat, loops)
    job: tasks.CountingRun = {
        **working_copy(flat, runner.folder / "counted.onnx"),
        "feeds": paths,
        "outputs": list(counters),
    }
    with with_real_names(flat):
        lengths = runner.run(tasks.COUNT_OUTPUTS, job)
    return {node: lengths[name] for name, node in counters.items()}


def _observed(events: list[NodeEvent], nodes: Mapping[str, Node], markers: Mapping[str, tuple[Node, str]]) -> Observed:
    observed = Observed()
    passes: Counter[tuple[str, str]] = Counter()
    for event in events:
        if event["name"] in markers:
            owner, attribute = markers[event["name"]]
            passes[owner.name, attribute] += 1
        elif node := nodes.get(event["name"]):
            written = [item for output in event.get("output_type_shape", []) for item in output.items()]
            outputs = [(_TYPES.get(kind.lower(), 0), tuple(shape)) for kind, shape in written]
            observed.outputs.setdefault(node.name, []).append(outputs)
            for attribute in node.bodies:  # The node ends after its passes.
                earlier = observed.passes.setdefault((node.name, attribute), [])
                earlier.append(range(earlier[-1].stop if earlier else 0, passes[node.name, attribute]))
    return observed
