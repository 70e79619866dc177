"""Run a model once, to see the shapes, branches and trip counts that depend on its data."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from onnx import TensorProto

from onnxscan.errors import RunError
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Array
from onnxscan.infer.observed import Observed
from onnxscan.runtime.rebuild import Rebuilt, rebuild, save_feeds
from onnxscan.runtime.runner import Runner

_TYPES = {name.lower(): code for name, code in TensorProto.DataType.items()}

_MOST_EVENTS = 999_000
"""onnxruntime's profiler stops recording at a million events."""


def observe(graph: Graph, feeds: Mapping[str, Array], runner: Runner) -> Observed:
    """The profiler gives the shapes, inside subgraphs too, without keeping every tensor alive as an output would."""
    rebuilt = rebuild(graph, runner.folder / "observed.onnx", markers=True)
    job = {**rebuilt.job, "feeds": save_feeds(feeds, runner.folder)}
    try:
        events = runner.run("onnxscan.runtime.worker.profile:observe", job)
    except RunError as error:
        raise RunError(rebuilt.with_real_names(str(error))) from None
    if len(events) > _MOST_EVENTS:
        raise RunError("the run executes more nodes than onnxruntime's profiler records. Use a shorter input")
    return _observed(events, rebuilt)


def _observed(events: list[dict[str, Any]], rebuilt: Rebuilt) -> Observed:
    observed = Observed()
    passes: Counter[tuple[str, str]] = Counter()
    for event in events:
        if event["name"] in rebuilt.markers:
            owner, attribute = rebuilt.markers[event["name"]]
            passes[owner.name, attribute] += 1
        elif node := rebuilt.nodes.get(event["name"]):
            written = [item for output in event.get("output_type_shape", []) for item in output.items()]
            outputs = [(_TYPES.get(kind.lower(), 0), tuple(shape)) for kind, shape in written]
            observed.outputs.setdefault(node.name, []).append(outputs)
            for attribute in node.bodies:  # The node ends after its passes.
                earlier = observed.passes.setdefault((node.name, attribute), [])
                earlier.append(range(earlier[-1].stop if earlier else 0, passes[node.name, attribute]))
    return observed
