"""Measure a model under some session settings."""

from pathlib import Path
from typing import Any

import onnxruntime as ort

from onnxscan.runtime.worker import outputs, session
from onnxscan.runtime.worker.measure import timed
from onnxscan.runtime.worker.session import Job
from onnxscan.runtime.worker.settings import CUDA_SETTINGS, EXACT_ARENA, OPTIMISED, SHARED_ARENA_ENTRY, WEIGHTS_ENTRY


def save_optimised(job: Job) -> None:
    session.prepare(job)
    chosen = session.options()
    chosen.optimized_model_filepath = _optimised(job)
    chosen.add_session_config_entry(WEIGHTS_ENTRY, "optimised.data")
    session.start(job, chosen)


def with_settings(job: Job) -> dict[str, Any]:
    """Memory, times, and the file of each output."""
    chosen, names = session.options(), job["settings"]
    for setting in (CUDA_SETTINGS[name] for name in names):
        for attribute in setting.switched_off:
            setattr(chosen, attribute, False)
        for key, value in setting.entries.items():
            chosen.add_session_config_entry(key, value)
        job["provider_options"].update(setting.on_cuda)
    if EXACT_ARENA in names and job["gpu"] is None:
        cpu = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({"arena_extend_strategy": 1}))
        chosen.add_session_config_entry(SHARED_ARENA_ENTRY, "1")
    if OPTIMISED in names:
        chosen.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        job = {**job, "model": _optimised(job), "weight_folder": None}
    running, feeds, found = timed(job, chosen)
    return found | {"outputs": outputs.saved(job, running, feeds)}


def _optimised(job: Job) -> str:
    return str(Path(job["folder"], "optimised.onnx"))
