"""Find the session settings with which a model takes the least memory, by measuring each."""

import statistics
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnxscan.errors import ModelError, RunError
from onnxscan.graph.opening import open_model
from onnxscan.graph.weights import Array
from onnxscan.report.tuning import Trial, Tuning
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.rebuild import as_it_is, flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.runtime.samples import match_inputs, read_arrays, shapes_for
from onnxscan.runtime.worker.settings import CUDA_SETTINGS, OPTIMISED, SETTINGS, python_lines
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.support.progress import Progress

_WORTHWHILE = 0.98
"""A further setting is kept if it leaves no more than this share of the peak. Less is within the noise."""

Names = tuple[str, ...]


def tune(path: Path, request: Request, sample: Path | None, device: Device) -> Tuning:
    """Raises RunError if the model does not run with the default settings."""
    model = open_model(path)
    if reason := model.why_weights_are_missing:
        raise ModelError(f"{path} cannot run without its weights: {reason}")
    arrays = match_inputs(model, read_arrays(sample)) if sample else {}
    with model.files.unchanged(), runner_on(device) as runner:
        request = request._replace(inputs=shapes_for(model, arrays, request.inputs, request.values))
        sizes, graph, _, _ = PreparedModel(model).choose(request)
        flat = flattened(graph)
        file = as_it_is(graph) or working_copy(flat, runner.folder / "model.onnx")
        feeds = save_feeds(feeds_for(graph, sizes.values | arrays), runner.folder)
        search = _Search(runner, {**file, "feeds": feeds})
        with with_real_names(flat):
            best = search.run()
    notes = [f"CUDA cannot be used: {runner.why_not_cuda}."] if runner.why_not_cuda else []
    if search.is_approximate:
        notes.append("The peaks are approximate: they are the rise in the whole GPU's memory.")
    return Tuning(
        model=path.name,
        device=runner.provider.label,
        assumed_dims=sizes.assumed,
        settings=tuple(search.trials.values()),
        best=search.trials[best].name,
        python=tuple(python_lines(best, str(path), runner.provider)),
        notes=tuple(notes),
    )


class _Search:
    """Each setting by itself, and then the best with one more of the others at a time."""

    def __init__(self, runner: Runner, job: tasks.Run) -> None:
        self.runner, self.job = runner, job
        self.trials: dict[Names, Trial] = {}
        self.is_approximate = False
        self._expected: dict[str, str] = {}

    def run(self) -> Names:
        with Progress("Measuring the defaults", 2 * len(CUDA_SETTINGS)) as progress:
            self.trials[()] = self._measure(())
            names = list(CUDA_SETTINGS if self.runner.provider.is_cuda else SETTINGS)
            for name in names:
                self._try((name,), progress)
            best: Names = ()
            for name in sorted(names, key=lambda name: self._peak((name,))):
                more = (*best, name)
                if more not in self.trials and self.trials[(name,)].agrees:
                    self._try(more, progress)
                if more in self.trials and self._peak(more) < _WORTHWHILE * self._peak(best):
                    best = more
        return best

    def _peak(self, names: Names) -> float:
        trial = self.trials[names]
        return trial.peak_bytes if trial.agrees and trial.peak_bytes else float("inf")

    def _try(self, names: Names, progress: Progress) -> None:
        progress.advance(label=f"Measuring {names[-1]}")
        try:
            if names == (OPTIMISED,):
                self.runner.run(tasks.SAVE_OPTIMISED, self.job)
            self.trials[names] = self._measure(names)
        except RunError as error:
            self.trials[names] = Trial(name=" + ".join(names), error=str(error))

    def _measure(self, names: Names) -> Trial:
        job: tasks.TuningRun = {
            **self.job,
            "node_by_node": False,
            "settings": list(names),
            "prefix": "tried" if names else "expected",
        }
        found = self.runner.run(tasks.TRY_SETTINGS, job)
        self.is_approximate |= found["approximate"]
        latency = round(1000 * statistics.median(found["seconds"]), 4)
        trial = Trial(name=" + ".join(names) or "defaults", peak_bytes=found["peak"], latency_ms=latency, agrees=True)
        if not names:
            self._expected = found["outputs"]
            return trial
        return replace(trial, agrees=_all_agree(found["outputs"], self._expected))


def _all_agree(found: Mapping[str, str], expected: Mapping[str, str]) -> bool:
    return found.keys() == expected.keys() and all(_agree(np.load(found[x]), np.load(expected[x])) for x in found)


def _agree(found: Array, expected: Array) -> bool:
    """Other kernels add in another order, so floats may differ by a thousandth of the largest, or more if short."""
    if found.shape != expected.shape or expected.dtype.kind != "f":
        return bool(np.array_equal(found, expected))
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    share = max(1e-3, 10 * float(np.finfo(expected.dtype).eps))
    return bool(np.allclose(found, expected, rtol=0, atol=share * largest, equal_nan=True))
