"""Describe this machine, and time the probes on it."""

import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from onnxscan.backends.pricing.interface import KernelCost
from onnxscan.backends.pricing.roofline import calibration_notes
from onnxscan.case import Case, opened
from onnxscan.commands.calibrate.probe import Probe
from onnxscan.commands.calibrate.probes import PROBES
from onnxscan.commands.calibrate.solve import TimedProbe, solve, with_peaks
from onnxscan.errors import RunError, UsageError
from onnxscan.hardware.rates import LAUNCH, READING, KernelClass, Rate, speed
from onnxscan.hardware.target import Target
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.report.targets import Calibrated
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.provider import CPU
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.stored.find_target import store, uncalibrated_cpu, writable_folder
from onnxscan.stored.target_files import as_dict, as_toml
from onnxscan.support.arguments import FilePath, Request, public
from onnxscan.support.files import write_atomically
from onnxscan.support.outputs import reserving
from onnxscan.support.progress import Progress

_ROUNDS = 16
"""The probes take turns, since the speed of a shared machine changes from one second to the next."""
_SECONDS = 42
"""Only the first round goes on after this."""


@public
def calibrate(
    *,
    write: FilePath | None = None,
    device: str = "auto",
    timeout: float | None = None,
    threads: int | None = None,
) -> Calibrated:
    """Time small kernels on this CPU or GPU, so that its times can be predicted. Raises RunError if it runs none.

    `write` saves the target file there. It is also stored as the target `cpu` or `cuda`, unless both `write` and
    `threads` are given.
    """
    place = Device(device, timeout=timeout, threads=threads)
    if write is None:
        try:
            writable_folder()
        except UsageError as error:
            raise UsageError(f"{error}. Write the calibration elsewhere with -o FILE.toml") from None
        target, notes = calibrated(place)
    else:
        path = Path(write).expanduser()
        with reserving(f"-o {path}", path, may_be_a_stream=True):
            target, notes = calibrated(place)
        write_atomically(path, as_toml(target))
        notes.append(f"Written to {path}. Predict for this machine anywhere with --target {path}")
    if write is None or threads is None:
        try:
            notes.append(f"Stored as {store(target)}, which --target {target.name} now uses.")
        except UsageError as error:
            if write is None:
                raise
            notes.append(f"It could not also be stored for --target {target.name}: {error}.")
    return Calibrated(**as_dict(target), notes=tuple(notes))


def calibrated(device: Device) -> tuple[Target, list[str]]:
    """The device as a target, and what a reader should know of the measurement."""
    with runner_on(device) as runner:
        machine = runner.run(tasks.DESCRIBE_MACHINE, None)
        target = _described(machine, runner)
        timed, failures = _time_probes(target, runner)
    target = with_peaks(target, timed)
    calibration = replace(solve(target, timed), failed=tuple(failures))
    notes = (
        [f"The CPU was calibrated, since CUDA cannot be used: {runner.why_not_cuda}."] if runner.why_not_cuda else []
    )
    notes += [f"The probe for {rate.key} failed: {reason[:200]}." for rate, reason in failures.items()]
    return replace(target, calibration=calibration), [*notes, *calibration_notes(calibration)]


def _described(machine: tasks.Machine, runner: Runner) -> Target:
    threads = f", {runner.device.threads} threads" if runner.device.threads else ""
    source = f"onnxscan calibrate on {machine['name']}{threads}, {machine['runtime']}, {date.today()}."
    if runner.provider.kind is CPU:
        return replace(uncalibrated_cpu(), source=source)
    if machine["memory"] is None:  # NVML has no figure for a GPU that shares the machine's memory.
        return Target(name="cuda", memory_gb=uncalibrated_cpu().memory_gb, unified_memory=True, source=source)
    total, usable = (round(size / 1e9, 2) for size in (machine["memory"], machine["memory"] - machine["taken"]))
    return Target(name="cuda", memory_gb=total, usable_memory_gb=usable, source=source)


def _time_probes(target: Target, runner: Runner) -> tuple[list[TimedProbe], dict[Rate, str]]:
    """Also gives why each probe that did not run failed."""
    probes, start = list(PROBES[target.kind]()), time.monotonic()
    timed: dict[int, TimedProbe] = {}
    failures: dict[Rate, str] = {}
    with Progress("Timing kernels", _ROUNDS * len(probes)) as progress, runner.one_process():
        for round_number in range(_ROUNDS):
            for place, probe in enumerate(probes):
                progress.advance()
                if probe.rate in failures or (round_number and time.monotonic() - start > _SECONDS):
                    continue
                if place not in timed:
                    timed[place] = TimedProbe(probe.rate, _written(probe, place, target, runner), [])
                job: tasks.Run = {
                    "model": str(runner.folder / f"{place}.onnx"),
                    "feeds": {"x": str(runner.folder / f"{place}.npy")},
                }
                try:
                    timed[place].seconds.append(runner.run(tasks.TIME_PROBE, job))
                except RunError as error:
                    failures[probe.rate] = str(error)
    for rate in (LAUNCH, READING, speed(KernelClass.MATMUL)):
        if rate in failures:
            raise RunError(f"the calibration failed: {failures[rate]}")
    return [each for each in timed.values() if each.rate not in failures], failures


def _written(probe: Probe, place: int, target: Target, runner: Runner) -> list[KernelCost]:
    """Write the probe and its input for the child, and give what its kernels ask."""
    model = probe.model()
    (runner.folder / f"{place}.onnx").write_bytes(model.SerializeToString())
    values = np.random.default_rng(0).random(probe.shape, np.float32)
    np.save(runner.folder / f"{place}.npy", values.astype(np.float16) if probe.half else values)
    with opened(runner.folder / f"{place}.onnx") as prepared:
        case = Case(prepared, Request({"x": probe.shape}))
        return Predictor(PredictionOptions(target)).kernel_costs(case.graph, case.evaluation.costs)
