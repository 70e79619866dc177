"""Measure a model under some session settings."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort

from onnxscan.runtime.provider import CPU, Context
from onnxscan.runtime.tasks import ModelFile, Tuned, TuningRun
from onnxscan.runtime.worker import outputs, session
from onnxscan.runtime.worker.measure import timed
from onnxscan.runtime.worker.settings import (
    BOUND_OUTPUTS,
    CUDA_GRAPH,
    EXACT_ARENA,
    OPTIMISED,
    SHARED_ARENA_ENTRY,
    Setting,
    provider_with,
)

_TURN_SECONDS = 0.04

_started: list[Callable[[], object]] = []
"""The run that this process keeps between its turns."""


def with_settings(job: TuningRun, context: Context) -> Tuned:
    """Measure the memory and the times, and save each output."""
    running, feeds, found = timed(job, context, partial(_start, job, context))
    if job["is_random"]:
        del running
        running = _start(job, context)
    return {**found, "outputs": outputs.saved(job["prefix"], context, running, feeds)}


def take_a_turn(job: TuningRun, context: Context) -> float:
    """Time a run, in seconds. The first stretch is not counted, as the other process's threads still spin then."""
    if not _started:
        _started.append(partial(_start(job, context).run, None, session.feeds(job)))
        _started[0]()
    session.times_of(_started[0], _TURN_SECONDS)
    return statistics.median(session.times_of(_started[0], _TURN_SECONDS))


def _start(job: TuningRun, context: Context) -> Any:
    chosen = session.options()
    names = job["settings"]
    settings = [Setting(*fields) for fields in names.values()]
    provider = provider_with(settings, context.provider)
    for setting in settings:
        for attribute in setting.switched_off:
            setattr(chosen, attribute, False)
        for key, value in setting.entries.items():
            chosen.add_session_config_entry(key, value)
        for name, size in setting.dims.items():
            chosen.add_free_dimension_override_by_name(name, size)
        if setting.level:
            chosen.graph_optimization_level = getattr(ort.GraphOptimizationLevel, setting.level)
    if EXACT_ARENA in names and provider.kind is CPU:
        cpu = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({"arena_extend_strategy": 1}))
        chosen.add_session_config_entry(SHARED_ARENA_ENTRY, "1")
    file = ModelFile(model=session.optimised_file(context)) if OPTIMISED in names else job
    running = session.start(file, provider, chosen)
    if BOUND_OUTPUTS in names:
        return _Bound(running, job["like"])
    return _Replayed(running, provider.device) if CUDA_GRAPH in names else running


class _Bound:
    """A session that writes its outputs into the same arrays in every run."""

    def __init__(self, running: Any, like: dict[str, str]) -> None:
        self._running = running
        self._binding = running.io_binding()
        self.get_outputs = running.get_outputs
        self._arrays = [np.empty_like(np.load(path, mmap_mode="r"), subok=False) for path in like.values()]
        for name, array in zip(like, self._arrays, strict=True):
            self._binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def run(self, names: None, feeds: dict[str, Any]) -> Any:
        for name, array in feeds.items():
            self._binding.bind_cpu_input(name, array)
        self._running.run_with_iobinding(self._binding)
        return self._arrays


class _Replayed:
    """A session with a CUDA graph, which needs its inputs and outputs at the same addresses in every run."""

    def __init__(self, running: Any, device: tuple[str, int]) -> None:
        self._running, self._device = running, device
        self._binding = running.io_binding()
        self._inputs: dict[str, Any] = {}
        self.get_outputs = running.get_outputs
        for output in running.get_outputs():
            self._binding.bind_output(output.name, *device)

    def run(self, names: None, feeds: dict[str, Any]) -> Any:
        for name, array in feeds.items():
            if name in self._inputs:
                self._inputs[name].update_inplace(array)
            else:
                self._inputs[name] = ort.OrtValue.ortvalue_from_numpy(array, *self._device)
                self._binding.bind_ortvalue_input(name, self._inputs[name])
        self._running.run_with_iobinding(self._binding)
        return self._binding.copy_outputs_to_cpu()
