"""The child's side of a calibration. One process times all probes, and keeps their sessions."""

import statistics
import time
from pathlib import Path
from typing import Any

import onnxruntime as ort
from onnxruntime.datasets import get_example

from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.cuda import device_name, device_uuid
from onnxscan.runtime.worker.measure import bound_to_device
from onnxscan.runtime.worker.probes import GpuProbe
from onnxscan.runtime.worker.session import Job

_SECONDS = 0.02

_sessions: dict[str, Any] = {}


def describe(job: Job) -> dict[str, Any]:
    """Starting a session shows whether CUDA works."""
    session.prepare(job)
    card = None if job["gpu"] is None else GpuProbe(device_uuid(job["gpu"]))
    session.start({**job, "model": get_example("sigmoid.onnx")}, session.options())
    name = _cpu_name() if card is None else device_name(job["gpu"])
    return {"name": name, "memory": card and card.capacity(), "runtime": f"onnxruntime {ort.__version__}"}


def _cpu_name() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")


def time_probe(job: Job) -> float:
    """The median of the seconds of a few runs."""
    if not _sessions:
        session.prepare(job)
    if job["model"] not in _sessions:
        chosen = session.options()
        chosen.add_session_config_entry("session.force_spinning_stop", "1")  # Else it disturbs the next probe.
        _sessions[job["model"]] = session.start(job, chosen, only_device=True)
    running, feeds = _sessions[job["model"]], session.feeds(job)
    run = (lambda: running.run(None, feeds)) if job["gpu"] is None else bound_to_device(running, feeds, job["gpu"])
    run()
    seconds: list[float] = []
    while sum(seconds) < _SECONDS:
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
