"""Run models that the passes of `edit/` have changed."""

from collections.abc import Mapping, Sequence

import numpy as np

from onnxscan.edit.editor import Editor
from onnxscan.edit.save import WeightFile, save_beside
from onnxscan.graph.weights import Array
from onnxscan.runtime import tasks
from onnxscan.runtime.rebuild import save_feeds, with_real_names, writing_to
from onnxscan.runtime.runner import Runner


class EditedRuns:
    """On the same samples, and with one file for the weights of all variants."""

    def __init__(self, runner: Runner, samples: Sequence[Mapping[str, Array]]) -> None:
        self._runner, self._weight_file = runner, WeightFile(runner.folder / "edited.data")
        self._samples = [
            save_feeds({name: _widened(array) for name, array in feeds.items()}, runner.folder, f"sample{number}_")
            for number, feeds in enumerate(samples)
        ]

    def run(self, editor: Editor, prefix: str) -> list[dict[str, str]]:
        """For each sample, the file of each output. The next run with this prefix writes over them."""
        path = self._runner.folder / "edited.onnx"
        with writing_to(path.parent):
            save_beside(editor.to_proto(), editor.flat.weights, path, self._weight_file)
        job: tasks.SampleRuns = {"model": str(path), "samples": self._samples, "prefix": prefix, "as_written": True}
        with with_real_names(editor.flat):
            return self._runner.run(tasks.RUN_SAMPLES, job)


def _widened(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype == np.float16 else array
