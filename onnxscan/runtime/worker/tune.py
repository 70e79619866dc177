"""Measure a model under some session settings."""

from pathlib import Path

import onnxruntime as ort

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import (
    ModelFile,
    Tuned,
    TuningRun,
)
from onnxscan.runtime.worker import outputs, session
from onnxscan.runtime.worker.measure import timed
from onnxscan.runtime.worker.settings import CUDA_SETTINGS, EXACT_ARENA, OPTIMISED, SHARED_ARENA_ENTRY, WEIGHTS_ENTRY


def save_optimised(job: ModelFile, context: Context) -> None:
    session.prepare(context.provider)
    chosen = session.options()
    chosen.optimized_model_filepath = _optimised(context)
    chosen.add_session_config_entry(WEIGHTS_ENTRY, "optimised.data")
    session.start(job, context.provider, chosen)


def with_settings(job: TuningRun, context: Context) -> Tuned:
    """Memory, times, and the file of each output."""
    chosen, names = session.options(), job["settings"]
    for setting in (CUDA_SETTINGS[name] for name in names):
        for attribute in setting.switched_off:
            setattr(chosen, attribute, False)
        for key, value in setting.entries.items():
            chosen.add_session_config_entry(key, value)
        context = context._replace(provider=context.provider.with_options(setting.on_cuda))
    if EXACT_ARENA in names and not context.provider.is_cuda:
        cpu = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({"arena_extend_strategy": 1}))
        chosen.add_session_config_entry(SHARED_ARENA_ENTRY, "1")
    if OPTIMISED in names:
        chosen.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        job = {**job, "model": _optimised(context), "weight_folder": None}
    running, feeds, found = timed(job, context, chosen)
    return {**found, "outputs": outputs.saved(job["prefix"], context, running, feeds)}


def _optimised(context: Context) -> str:
    return str(Path(context.folder, "optimised.onnx"))
