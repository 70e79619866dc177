"""Run copies of a model that the passes of `edit/` have changed."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from onnxscan.edit.editor import Editor
from onnxscan.edit.passes.narrow_operands import ends_in_the_file, narrow_in_the_file
from onnxscan.edit.passes.preparing import expand_functions, forget_shapes, freeze_weights, name_nodes, seed_random
from onnxscan.edit.passes.rounding import round_as_on_a_gpu
from onnxscan.edit.passes.widening import widen
from onnxscan.edit.publish import writing_to
from onnxscan.edit.save import WeightFile, save_beside
from onnxscan.edit.weights import Weights
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Array
from onnxscan.runtime import tasks
from onnxscan.runtime.rebuild import save_feeds, with_real_names
from onnxscan.runtime.runner import Runner


class EditedRuns:
    """Runs edited copies of a model, with one file for the weights of all of them."""

    def __init__(self, runner: Runner, seed: int) -> None:
        self._runner, self._seed = runner, seed
        self._weights = Weights()
        self._weight_file = WeightFile(runner.folder / "edited.data")
        self._saved = 0

    def saved(self, feeds: Mapping[str, Array]) -> dict[str, str]:
        """Save a sample for a copy in float32, and give its files."""
        self._saved += 1
        wide = {name: array.astype(np.float32) if array.dtype == np.float16 else array for name, array in feeds.items()}
        return save_feeds(wide, self._runner.folder, f"sample{self._saved}_")

    def widened(self, graph: Graph) -> Editor:
        """Make a copy in float32 that runs at the sizes of the graph, and draws the same random numbers each time."""
        return Editor(graph.model, self._weights).apply(
            expand_functions,
            name_nodes,
            partial(freeze_weights, graph=graph),
            partial(forget_shapes, graph=graph),
            partial(seed_random, seed=self._seed),
            widen,
        )

    def as_on_a_gpu(self, graph: Graph) -> Editor:
        """Make a widened copy in which all is rounded that is narrow in the file."""
        editor = self.widened(graph)
        round_as_on_a_gpu(editor, graph, narrow_in_the_file(graph), ends_in_the_file(graph))
        return editor

    def run(self, editor: Editor, samples: Sequence[dict[str, str]], prefix: str) -> list[dict[str, str]]:
        """Run each sample, and give the file of each output. The next run with this prefix writes over them."""
        path = self._runner.folder / "edited.onnx"
        with writing_to(path.parent):
            save_beside(editor.to_proto(), self._weights, path, self._weight_file)
        job: tasks.SampleRuns = {"model": str(path), "samples": list(samples), "prefix": prefix, "as_written": True}
        with with_real_names(editor):
            return self._runner.run(tasks.RUN_SAMPLES, job)
