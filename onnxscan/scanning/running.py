"""The part of a scan that runs the model once, to settle what depends on its data."""

from collections.abc import Mapping
from dataclasses import replace

from onnxscan.errors import RunError
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Array
from onnxscan.infer.given import GUESSES
from onnxscan.infer.inputs import Sizes
from onnxscan.infer.walk import without_advice
from onnxscan.report import Diagnostic
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import feeds_for, seeded_notes
from onnxscan.runtime.observe import observe
from onnxscan.runtime.runner import runner_on
from onnxscan.scanning.prepared import PreparedModel


def as_it_runs(
    prepared: PreparedModel, sizes: Sizes, static: Graph, given: Mapping[str, Array], device: Device
) -> Graph:
    """With the shapes of one real run. If that fails, the static graph, with a diagnostic."""
    try:
        feeds = feeds_for(static, given)
        with runner_on(device) as runner:
            observed = observe(static, feeds, runner)
    except RunError as error:
        return _without_advice(static, Diagnostic(code="run_failed", message=f"The run failed: {error}."))
    notes = seeded_notes(static, given, feeds)
    if observed.is_partial:
        message = "The loops make too many passes to record every node, so the run gave only the numbers of passes."
        notes.append(Diagnostic(code="from_run", message=message))
    elif any(note.code in GUESSES for note in static.diagnostics):
        values = "the sample" if given.keys() - sizes.values.keys() else "seeded inputs"
        message = f"Some figures depend on the data. These are of one run on {runner.provider.label}, with {values}."
        notes.append(Diagnostic(code="from_run", message=message))
    notes += [note for note in static.diagnostics if note.code == "fixed_size"]
    return _without_advice(prepared.graph_at(sizes, observed), *notes)


def _without_advice(graph: Graph, *further: Diagnostic) -> Graph:
    """Whoever has just asked for a run is not helped by being told to."""
    notes = [replace(note, message=without_advice(note.message)) for note in graph.diagnostics]
    return replace(graph, diagnostics=[*notes, *further])
