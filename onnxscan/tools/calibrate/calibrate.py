"""Describe this machine, and time the probes on it."""

import platform
import statistics
import time
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from onnxscan.analyses.predict.demand import Demand, demands_of
from onnxscan.analyses.predict.plan import Plan
from onnxscan.analyses.predict.predictor import provider_of
from onnxscan.analyses.predict.rates import LAUNCH, READING
from onnxscan.errors import RunError
from onnxscan.graph.opening import open_model
from onnxscan.ops.kernels.onnxruntime import as_onnxruntime_runs
from onnxscan.runtime.device import Device
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.support.progress import Progress
from onnxscan.targets.find import uncalibrated_cpu
from onnxscan.targets.target import Target
from onnxscan.tools.calibrate.probe import Probe
from onnxscan.tools.calibrate.probes import probes_for
from onnxscan.tools.calibrate.solve import Timed, with_peaks, with_rates

_TASKS = "onnxscan.runtime.worker.calibrate"
_ROUNDS = 16
"""The probes take turns, since the speed of a shared machine changes from one second to the next."""
_SECONDS = 42
"""Only the first round goes on after this."""
_MOST_SPREAD = 1.25


class Calibration(NamedTuple):
    target: Target
    notes: list[str]


def calibrate(device: Device) -> Calibration:
    """Raises RunError if the device cannot run the simplest probes."""
    with runner_on(device) as runner:
        machine = runner.run(f"{_TASKS}:describe", {})
        target = _described(machine, runner)
        timed, notes = _time_probes(target, runner)
    if runner.why_not_cuda:
        notes.insert(0, f"The CPU was calibrated, since CUDA cannot be used: {runner.why_not_cuda}.")
    if (spread := statistics.median(each.spread for each in timed)) > _MOST_SPREAD:
        notes.append(
            f"The speed of this machine varied by {spread - 1:.0%} meanwhile, and predicted times may be off by as "
            "much. If other work was running, calibrate again without it."
        )
    return Calibration(with_rates(with_peaks(target, timed), timed), notes)


def _described(machine: dict[str, Any], runner: Runner) -> Target:
    threads = f", {runner.device.threads} threads" if runner.device.threads else ""
    source = (
        f"onnxscan calibrate on {machine['name'] or platform.machine()}{threads}, {machine['runtime']}, {date.today()}."
    )
    if runner.gpu is None:
        return replace(uncalibrated_cpu(), source=source)
    if machine["memory"] is None:  # NVML has no figure for a GPU that shares the machine's memory.
        return Target(name="cuda", memory_gb=uncalibrated_cpu().memory_gb, unified_memory=True, source=source)
    return Target(name="cuda", memory_gb=round(machine["memory"] / 1e9, 2), source=source)


def _time_probes(target: Target, runner: Runner) -> tuple[list[Timed], list[str]]:
    probes, start = list(probes_for(target.is_gpu)), time.monotonic()
    timed: dict[int, Timed] = {}
    failures: dict[str, str] = {}
    with Progress("Timing kernels", _ROUNDS * len(probes)) as progress, runner.one_process():
        for round_number in range(_ROUNDS):
            for place, probe in enumerate(probes):
                progress.advance()
                if probe.key in failures or (round_number and time.monotonic() - start > _SECONDS):
                    continue
                if place not in timed:
                    timed[place] = Timed(probe.key, _written(probe, place, target, runner), [])
                job = {
                    "model": str(runner.folder / f"{place}.onnx"),
                    "feeds": {"x": str(runner.folder / f"{place}.npy")},
                }
                try:
                    timed[place].seconds.append(runner.run(f"{_TASKS}:time_probe", job))
                except RunError as error:
                    failures[probe.key] = str(error)
    for key in (LAUNCH, READING, "matmul_gflops"):
        if key in failures:
            raise RunError(f"the calibration failed: {failures[key]}")
    notes = [f"{key} could not be measured, and is estimated: {reason[:200]}." for key, reason in failures.items()]
    return [each for each in timed.values() if each.key not in failures], notes


def _written(probe: Probe, place: int, target: Target, runner: Runner) -> list[Demand]:
    """Write the probe and its input for the child, and give what its kernels ask."""
    model = probe.model()
    (runner.folder / f"{place}.onnx").write_bytes(model.SerializeToString())
    values = np.random.default_rng(0).random(probe.shape, np.float32)
    np.save(runner.folder / f"{place}.npy", values.astype(np.float16) if probe.half else values)
    prepared = PreparedModel(open_model(runner.folder / f"{place}.onnx"))
    graph = prepared.choose(Request({"x": probe.shape})).graph
    plan = Plan(as_onnxruntime_runs(graph, provider_of(target)))
    return demands_of(plan, prepared.evaluate(graph).costs, target.is_gpu)
