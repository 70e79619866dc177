"""Run a model for its outputs."""

from collections.abc import Mapping, Sequence
from functools import partial

from onnxscan.edit.passes import preparing
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Array
from onnxscan.runtime import tasks
from onnxscan.runtime.edited import EditedRuns
from onnxscan.runtime.rebuild import flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import Runner


def run_for_outputs(
    graph: Graph,
    runner: Runner,
    samples: Sequence[Mapping[str, Array]],
    expose: tuple[str, ...],
    rounds: bool,
    seed: int,
) -> list[dict[str, str]]:
    """Run each sample, and give the file of each output.

    A graph with exposed tensors is run as it is written. The next such run writes over the files.
    """
    prefix = "all" if expose else "out"
    if rounds:
        runs = EditedRuns(runner, seed)
        editor = runs.as_on_a_gpu(graph).apply(partial(preparing.expose, names=expose))
        return runs.run(editor, [runs.saved(feeds) for feeds in samples], prefix)
    flat = flattened(graph, expose, seed)
    job: tasks.SampleRuns = {
        **working_copy(flat, runner.folder / "model.onnx"),
        "samples": [save_feeds(feeds, runner.folder, f"sample{number}_") for number, feeds in enumerate(samples)],
        "prefix": prefix,
        "as_written": bool(expose),
    }
    with with_real_names(flat):
        return runner.run(tasks.RUN_SAMPLES, job)
