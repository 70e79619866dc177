"""The child's side of a calibration. One process times all probes, and keeps their sessions."""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime as ort
from onnxruntime.datasets import get_example

from onnxscan.runtime.provider import CPU, Context
from onnxscan.runtime.tasks import Machine, Run
from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.measure import bound_to_device, meter_for
from onnxscan.runtime.worker.meters import GpuMemoryMeter, processor_name

_SECONDS = 0.02

_runs: dict[str, Callable[[], object]] = {}


def describe(job: None, context: Context) -> Machine:
    """Describe this machine. Starting a session shows whether CUDA works."""
    provider = context.provider
    meter = meter_for(provider)
    session.start({"model": get_example("sigmoid.onnx")}, provider, session.options())
    taken = (meter.before or 0) if isinstance(meter, GpuMemoryMeter) else 0
    return Machine(name=processor_name(provider), memory=meter.capacity(), taken=taken, runtime=session.RUNTIME)


def time_probe(job: Run, context: Context) -> float:
    """Give the mean seconds of a few runs. A median would leave out the pauses that a long model cannot avoid."""
    if job["model"] not in _runs:
        _runs[job["model"]] = _prepared(job, context)
    run = _runs[job["model"]]
    run()
    return statistics.fmean(session.times_of(run, _SECONDS))


def _prepared(job: Run, context: Context) -> Callable[[], object]:
    chosen = session.options()
    chosen.add_session_config_entry("session.force_spinning_stop", "1")  # Else it disturbs the next probe.
    running = session.start(job, context.provider, chosen, only_device=True)
    feeds = session.feeds(job)
    if context.provider.kind is not CPU:
        return bound_to_device(running, feeds, context.provider)
    if len(running.get_inputs()) > 1:
        return _WithCaches(running, feeds["x"])
    return lambda: running.run(None, feeds)


class _WithCaches:
    """A run that writes each cache in place, as a generation loop does. Otherwise every head would copy it."""

    def __init__(self, running: Any, x: Any) -> None:
        self.running = running
        self.binding = running.io_binding()
        self.values = {"x": ort.OrtValue.ortvalue_from_numpy(x)}  # The binding does not keep their arrays alive.
        self.binding.bind_output(running.get_outputs()[0].name)
        for cache in running.get_inputs()[1:]:
            self.values[cache.name] = ort.OrtValue.ortvalue_from_numpy(np.full(cache.shape, 0.1, np.float32))
            self.binding.bind_ortvalue_output(f"{cache.name}_new", self.values[cache.name])
        for name, value in self.values.items():
            self.binding.bind_ortvalue_input(name, value)

    def __call__(self) -> None:
        self.running.run_with_iobinding(self.binding)
