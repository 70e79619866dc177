"""Choose among the settings, by adding one at a time to the best so far."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from onnxscan.commands.tune.trials import Names, Trials
from onnxscan.errors import DeviceError, RunError
from onnxscan.runtime import tasks
from onnxscan.runtime.runner import Runner

_WORTHWHILE = 0.98
"""A further setting is kept if it leaves no more than this share of the peak. Less is within the noise."""

_TURNS, _MOST_LOSSES = 11, 1
"""By chance alone, one of two equal settings would win so often once in 170 tries."""
_LEAST_GAIN = 1.05


def least_memory(trials: Trials, names: Sequence[str]) -> Names:
    def peak(chosen: Names) -> float:
        trial = trials.of(chosen)
        return trial.peak_bytes if trial.agrees and trial.peak_bytes else float("inf")

    best: Names = ()
    for name in sorted(names, key=lambda name: peak((name,))):
        if trials.of((name,)).agrees and peak((*best, name)) < _WORTHWHILE * peak(best):
            best = (*best, name)
    return best


def least_time(trials: Trials, names: Sequence[str]) -> Names:
    best: Names = ()
    speedup = 1.0
    sound = [name for name in names if trials.of((name,)).agrees]
    for name in sorted(sound, key=lambda name: trials.of((name,)).latency_ms or 0):
        if any(trials.settings[name].excludes(trials.settings[other]) for other in best):
            continue
        trials.progress.advance(label=f"Timing {name} in turns")
        more = (*best, name)
        if (gain := _gain_in_turns(trials, best, more)) and trials.of(more).agrees:
            best, speedup = more, speedup * gain
            trials.rows[best] = replace(trials.rows[best], speedup=round(speedup, 3))
    return best


def _gain_in_turns(trials: Trials, before: Names, after: Names) -> float | None:
    """None if it is within the noise. Each has a process of its own, since some settings act on the whole process."""
    first, second = (Runner(trials.runner.device, trials.runner.folder) for _ in range(2))
    for runner in (first, second):  # A time on the CPU says nothing beside one on the GPU.
        runner.provider, runner.may_fall_back = trials.runner.provider, False
    gains: list[float] = []
    with first.one_process(), second.one_process():
        for _ in range(_TURNS):
            try:
                old, new = first.run(tasks.TURN, trials.job_of(before)), second.run(tasks.TURN, trials.job_of(after))
            except (RunError, DeviceError):  # As when the GPU has no room for two sessions, or takes one process.
                trials.could_not_take_turns = True
                return None
            gains.append(old / new)
            if sum(gain <= 1 for gain in gains) > _MOST_LOSSES:
                return None
    return gain if (gain := statistics.median(gains)) >= _LEAST_GAIN else None
