"""Measure a model under each combination of settings that is asked for, in a fresh process."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from onnxscan.errors import RunError
from onnxscan.graph.weights import Array
from onnxscan.report.tuning import Trial
from onnxscan.runtime import tasks
from onnxscan.runtime.distance import Reference
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.worker.settings import OPTIMISED, Setting
from onnxscan.support.progress import Progress

Names = tuple[str, ...]


class Trials:
    def __init__(self, runner: Runner, job: tasks.Run, is_random: bool, progress: Progress) -> None:
        """It measures the defaults, which settles the device. Raises RunError."""
        self.runner, self.job, self._is_random, self.progress = runner, job, is_random, progress
        self.settings: dict[str, Setting] = {}
        self.is_approximate = self.could_not_take_turns = False
        self._expected: dict[str, str] = {}
        self.rows: dict[Names, Trial] = {(): self._measure(())}

    def of(self, names: Names) -> Trial:
        if names not in self.rows:
            self.progress.advance(label=f"Measuring {names[-1]}")
            try:
                if names == (OPTIMISED,):
                    self.runner.run(tasks.SAVE_OPTIMISED, self.job)
                self.rows[names] = self._measure(names)
            except RunError as error:
                self.rows[names] = Trial(name=" + ".join(names), error=str(error))
        return self.rows[names]

    def job_of(self, names: Names) -> tasks.TuningRun:
        settings = {name: list(self.settings[name]) for name in names}
        return {
            **self.job,
            "like": self._expected,
            "is_random": self._is_random,
            "settings": settings,
            "prefix": "tried" if names else "expected",
        }

    def _measure(self, names: Names) -> Trial:
        found = self.runner.run(tasks.TRY_SETTINGS, self.job_of(names))
        self.is_approximate |= found["approximate"]
        latency = round(1000 * statistics.median(found["seconds"]), 4)
        trial = Trial(
            name=" + ".join(names) or "defaults",
            peak_bytes=found["peak"],
            latency_ms=latency,
            agrees=True,
            loop_peak_bytes=found["loop_peak"],
        )
        if not names:
            self._expected = found["outputs"]
            return trial
        return replace(trial, agrees=_all_agree(found["outputs"], self._expected))


def _all_agree(found: Mapping[str, str], expected: Mapping[str, str]) -> bool:
    return found.keys() == expected.keys() and all(_agree(np.load(found[x]), np.load(expected[x])) for x in found)


def _agree(found: Array, expected: Array) -> bool:
    """Other kernels add in another order, so floats may be off by a thousandth, or by more if they are short."""
    if (
        expected.dtype.kind != "f"
        or found.shape != expected.shape
        or not np.array_equal(np.isnan(found), np.isnan(expected))
    ):
        return bool(np.array_equal(found, expected))
    found, expected = (np.where(np.isnan(each), 0, each) for each in (found, expected))
    return Reference("", expected).distance_of(found).error <= max(1e-3, 10 * float(np.finfo(expected.dtype).eps))
