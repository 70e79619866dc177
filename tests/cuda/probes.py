"""What the CUDA provider allocates. Each probe runs in a new process, which loads the stand-in libraries."""

import ctypes
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from tests.cuda.libraries import CONTEXT_BYTES

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def in_a_new_process(probe, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(probe, *arguments).result()


def _session(model, **options):
    onnxruntime.set_default_logger_severity(4)
    return onnxruntime.InferenceSession(model, providers=[("CUDAExecutionProvider", options)], enable_fallback=False)


def _run(session, dims):
    """On inputs that nothing touches, so that they take no RAM."""
    feeds = {
        each.name: np.zeros([dims.get(x, x) for x in each.shape], _TYPES.get(each.type, each.type[7:-1]))
        for each in session.get_inputs()
    }
    session.run_with_ort_values(None, {x: onnxruntime.OrtValue.ortvalue_from_numpy(feeds[x]) for x in feeds})


def arena_after(model, sizes):
    """The bytes on the card after three runs at each of the sizes. None if a run fails."""
    session = _session(model)
    try:
        for dims in sizes:
            for _ in range(3):
                _run(session, dims)
    except (RuntimeError, onnxruntime.capi.onnxruntime_pybind11_state.Fail):
        return None
    return int(Path(os.environ["CUDA_STANDIN_LEDGER"], str(os.getpid())).read_text()) - CONTEXT_BYTES


def most_requested(models):
    """For each model, the most that its first run holds at once. The provider is given our allocator for this."""
    runtime, live, most = ctypes.CDLL("libcudart.so.13"), {}, []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
    def take(size):
        pointer = ctypes.c_void_p()
        runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(size))
        live[pointer.value] = size
        most[-1] = max(most[-1], sum(live.values()))
        return pointer.value

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def give_back(pointer):
        live.pop(pointer, None)

    empty = ctypes.CFUNCTYPE(None)(lambda: None)
    hooks = {"gpu_external_alloc": take, "gpu_external_free": give_back, "gpu_external_empty_cache": empty}
    for model in models:
        most.append(0)
        live.clear()
        _run(_session(model, **{key: str(ctypes.cast(x, ctypes.c_void_p).value) for key, x in hooks.items()}), {})
    return most
