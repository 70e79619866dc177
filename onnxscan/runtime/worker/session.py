"""An onnxruntime session on the device that was asked for, and never silently on another."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from onnxscan.runtime.provider import CPU, CUDA, Context, Provider, ProviderKind
from onnxscan.runtime.tasks import ModelFile, Run
from onnxscan.runtime.worker.cuda import START_FAILED, CudaUnusable
from onnxscan.runtime.worker.settings import WEIGHTS_ENTRY

RUNTIME = f"onnxruntime {ort.__version__}"


@cache
def prepare(kind: ProviderKind) -> None:
    """Load what the provider needs before any model. `start` does so too, but a meter must be made in between."""
    if kind is CPU:
        return
    if kind.name not in ort.get_available_providers():
        raise CudaUnusable("this build of onnxruntime has no CUDA provider")
    if hasattr(ort, "preload_dlls"):  # From 1.21 on.
        ort.preload_dlls()  # Finds pip's NVIDIA libraries. It costs 210 MiB, so the CPU goes without.


def options(*, node_by_node: bool = False, profile: Path | None = None) -> Any:
    """Make session options. `node_by_node` keeps every node of the graph, and gives each output its own memory."""
    chosen = ort.SessionOptions()
    chosen.log_severity_level = 2
    if node_by_node:
        chosen.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        chosen.enable_mem_pattern = chosen.enable_mem_reuse = False
    if profile:
        chosen.enable_profiling = True
        chosen.profile_file_prefix = str(profile)
    return chosen


def start(job: ModelFile, provider: Provider, chosen: Any, only_device: bool = False) -> Any:
    """Start a session. With `only_device`, a node that the GPU cannot run is an error, and does not fall to the CPU."""
    prepare(provider.kind)
    source: str | bytes = job["model"]
    if weight_folder := job.get("weight_folder"):
        folder = os.fsencode(weight_folder)
        chosen.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        source = Path(job["model"]).read_bytes()
        os.chdir(folder)  # Older releases of onnxruntime lack that entry, and look here.
    ort.set_seed(1)  # Else a random operator may decide a size anew in each process.
    chosen.intra_op_num_threads = provider.threads or 0
    if provider.kind is CUDA and only_device:
        chosen.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        session = ort.InferenceSession(
            source, chosen, providers=provider.for_a_session(only_device), enable_fallback=False
        )
    except Exception:  # onnxruntime's errors share no base class.
        if provider.kind is CUDA:
            _check_cuda(Provider(provider.gpu))
        raise
    if provider.kind.name not in session.get_providers():
        raise CudaUnusable("onnxruntime could not start its CUDA provider")
    return session


def _check_cuda(provider: Provider) -> None:
    """Raise CudaUnusable if not even onnxruntime's own example starts: the GPU is then at fault, not the model."""
    from onnxruntime.datasets import get_example

    providers = provider.for_a_session(only_device=True)
    try:
        ort.InferenceSession(get_example("sigmoid.onnx"), options(), providers=providers, enable_fallback=False)
    except Exception as error:
        raise CudaUnusable(f"{START_FAILED}{error}") from None


def feeds(job: Run) -> dict[str, Any]:
    arrays = {name: np.load(path) for name, path in job["feeds"].items()}
    return {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in arrays.items()}


def save_optimised(job: ModelFile, context: Context) -> str:
    """Save the graph that the runtime makes of the model, and give its file."""
    chosen = options()
    chosen.optimized_model_filepath = optimised_file(context)
    chosen.add_session_config_entry(WEIGHTS_ENTRY, "optimised.data")
    start(job, context.provider, chosen)
    return optimised_file(context)


def optimised_file(context: Context) -> str:
    return str(Path(context.folder, "optimised.onnx"))


def times_of(run: Callable[[], object], seconds: float, fewest: int = 1, most: int = sys.maxsize) -> list[float]:
    """Run as often as fills that time, and give the seconds of each run."""
    times: list[float] = []
    spent = 0.0
    while len(times) < fewest or (len(times) < most and spent < seconds):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
        spent += times[-1]
    return times
