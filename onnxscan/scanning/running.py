"""The part of a scan that runs the model once, to settle what depends on its data."""

from dataclasses import replace

from onnxscan.case import Case
from onnxscan.errors import RunError
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.infer.given import GUESSES
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import seeded_notes
from onnxscan.runtime.observe import observe
from onnxscan.runtime.runner import runner_on


def as_it_runs(case: Case, device: Device) -> Graph:
    """With the shapes of one real run. If that fails, the static graph, with a diagnostic."""
    static = case.graph
    try:
        feeds = case.feeds()
        with runner_on(device) as runner:
            observed = observe(static, feeds, runner)
    except RunError as error:
        return _without_advice(static, Finding(code="run_failed", message=f"The run failed: {error}."))
    notes = seeded_notes(static, case.given, feeds)
    if observed.is_partial:
        message = "The loops make too many passes to record every node, so the run gave only the numbers of passes."
        notes.append(Finding(code="from_run", message=message))
    elif any(note.code in GUESSES for note in static.diagnostics):
        values = "the sample" if case.sample else "seeded inputs"
        message = f"Some figures depend on the data. These are of one run on {runner.provider.label}, with {values}."
        notes.append(Finding(code="from_run", message=message))
    notes += [note for note in static.diagnostics if note.code == "fixed_size"]
    return _without_advice(case.prepared.graph_at(case.sizes, observed), *notes)


def _without_advice(graph: Graph, *further: Finding) -> Graph:
    """Whoever has just asked for a run is not helped by being told to."""
    notes = [replace(note, fix=None) for note in graph.diagnostics]
    return replace(graph, diagnostics=[*notes, *further])
