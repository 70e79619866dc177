"""Time the probes, and find the rates at which their predicted times are the measured ones."""

import math
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from onnxscan.analyses.predict.demand import Demand, demands_of
from onnxscan.analyses.predict.latency import time_of
from onnxscan.analyses.predict.plan import Plan
from onnxscan.analyses.predict.rates import LAUNCH, READING, STREAMING, Rates
from onnxscan.errors import RunError
from onnxscan.graph.opening import open_model
from onnxscan.ops.kernels.onnxruntime import Provider, as_onnxruntime_runs
from onnxscan.runtime.device import Device
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.scanning.prepared import Prepared
from onnxscan.sizing.choose import Request
from onnxscan.support.progress import Progress
from onnxscan.targets.find import uncalibrated_cpu
from onnxscan.targets.target import Target
from onnxscan.tools.calibrate.probes import Probe, probes_for

_TASKS = "onnxscan.runtime.worker.calibrate"
_ROUNDS = 16
"""The probes take turns, since the speed of a shared machine changes from one second to the next."""
_SECONDS = 35
"""Only the first round goes on after this."""
_LEAST, _MOST = 1e-3, 1e6


class Calibration(NamedTuple):
    target: Target
    notes: list[str]


class _Timed(NamedTuple):
    key: str
    demands: list[Demand]
    seconds: list[float]

    @property
    def usual_seconds(self) -> float:
        """The mean without the slowest quarter and the fastest. A median would jump between a machine's two speeds."""
        quarter = len(self.seconds) // 4
        return statistics.fmean(sorted(self.seconds)[quarter : len(self.seconds) - quarter])


def calibrate(device: Device) -> Calibration:
    """Raises RunError if the device cannot run the simplest probes."""
    with runner_on(device) as runner:
        machine = runner.run(f"{_TASKS}:describe", {})
        target = _described(machine, runner)
        timed, notes = _time_probes(target, runner)
    if runner.why_not_cuda:
        notes.insert(0, f"The CPU was calibrated, since CUDA cannot be used: {runner.why_not_cuda.partition('. ')[0]}.")
    return Calibration(_with_rates(_with_peaks(target, timed), timed), notes)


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


def _time_probes(target: Target, runner: Runner) -> tuple[list[_Timed], list[str]]:
    probes, start = list(probes_for(target.is_gpu)), time.monotonic()
    timed: dict[int, _Timed] = {}
    failures: dict[str, str] = {}
    with Progress("Timing kernels", _ROUNDS * len(probes)) as progress, runner.one_process():
        for round_number in range(_ROUNDS):
            for place, probe in enumerate(probes):
                progress.advance()
                if probe.key in failures or (round_number and time.monotonic() - start > _SECONDS):
                    continue
                if place not in timed:
                    timed[place] = _Timed(probe.key, _written(probe, place, target, runner), [])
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
    prepared = Prepared(open_model(runner.folder / f"{place}.onnx"))
    graph = prepared.choose(Request(probe.shape)).graph
    plan = Plan(as_onnxruntime_runs(graph, Provider(target.is_gpu, target.channel_block)))
    return demands_of(plan, prepared.evaluate(graph).costs, target.is_gpu)


def _with_rates(target: Target, timed: Sequence[_Timed]) -> Target:
    """Each rate is found with the others as they stand. Further passes correct those that came first."""
    found = {each.key: _LEAST if _is_a_time(each.key) else _MOST for each in timed}
    for key in [*found, *found, *found]:
        found[key] = _solved(target, found, key, [each for each in timed if each.key == key])
    return replace(target, measured={key: _rounded(rate) for key, rate in found.items()})


def _is_a_time(key: str) -> bool:
    return key.endswith("_us")


def _with_peaks(target: Target, timed: Sequence[_Timed]) -> Target:
    """The peaks are the best rates of any single run."""

    def best(figure: Callable[[Demand], int], *keys: str) -> float:
        own = [each for each in timed if each.key in keys]
        return max((sum(map(figure, each.demands)) / min(each.seconds) for each in own), default=0)

    def tflops(*sorts: str) -> float | None:
        return _rounded(best(lambda demand: 2 * demand.macs, *(f"{sort}_gflops" for sort in sorts)) / 1e12) or None

    floats = "matmul", "conv", "pointwise_conv"
    return replace(
        target,
        bandwidth_gb_s=_rounded(best(lambda demand: demand.traffic, READING, STREAMING) / 1e9),
        fp32_tflops=tflops(*floats),
        fp16_tflops=tflops(*(f"fp16_{sort}" for sort in floats)),
        int8_tops=tflops("integer_matmul"),
    )


def _rounded(rate: float) -> float:
    return float(f"{rate:.4g}")


def _solved(target: Target, found: dict[str, float], key: str, timed: Sequence[_Timed]) -> float:
    """By bisection. A higher rate makes the time shorter, and a longer launch makes it longer."""
    low, high = _LEAST, _MOST
    for _ in range(24):
        middle = math.sqrt(low * high)
        rates = Rates.of_target(replace(target, measured=found | {key: middle}), "onnxruntime")
        ratios = [sum(time_of(demand, rates).seconds for demand in each.demands) / each.usual_seconds for each in timed]
        is_too_slow = statistics.geometric_mean(ratios) > 1
        low, high = (low, middle) if is_too_slow == _is_a_time(key) else (middle, high)
    return low
