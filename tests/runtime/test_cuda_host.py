"""The host's side of CUDA, with NVML's answers and onnxruntime's messages played back."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from onnxscan import UsageError, compare, scan
from onnxscan.runtime import causes
from onnxscan.runtime.device import Device
from onnxscan.runtime.worker.cuda import START_FAILED
from onnxscan.runtime.worker.meters import GpuMemoryMeter
from tests.support import cli, one, save

ME, OTHER = os.getpid(), os.getpid() + 1


def refuse(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def reading(monkeypatch, before, after, uuid="GPU-1", whole=lambda device: device):
    """Of a process that takes 500 bytes, on a GPU where others hold 1000 and then 1100."""
    gpu = SimpleNamespace(used=1000, processes=before)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda asked: gpu if asked == uuid else refuse())
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", whole)
    monkeypatch.setattr(
        pynvml,
        "nvmlDeviceGetComputeRunningProcesses",
        lambda device: [SimpleNamespace(pid=pid, usedGpuMemory=used) for pid, used in device.processes.items()],
    )
    probe = GpuMemoryMeter("GPU-1")
    gpu.used, gpu.processes = 1600, after
    probe.sample()
    return probe.reading()


@pytest.mark.parametrize("gpu", [{}, {"uuid": "MIG-1"}, {"whole": refuse}], ids=["plain", "MIG", "unified memory"])
def test_the_figure_of_the_process(monkeypatch, gpu):
    found = reading(monkeypatch, {OTHER: 1000}, {OTHER: 1100, ME: 500}, **gpu)
    assert found["peak"] == 500
    assert found["approximate"] is False


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {ME: None}), ({}, {ME: 0}), ({}, {OTHER: 500}), ({ME: 1000}, {ME: 1100, OTHER: 500})],
    ids=["none", "zero", "foreign ids", "a foreign id equal to ours"],
)
def test_without_one_the_whole_gpu_is_used_and_labelled(monkeypatch, before, after):
    found = reading(monkeypatch, before, after)
    assert found["peak"] == 600
    assert found["approximate"] is True
    assert found["method"].startswith("approximate")


def test_without_nvml_the_memory_is_unknown(monkeypatch):
    def missing():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", missing)
    probe = GpuMemoryMeter("GPU-1")
    probe.sample()
    assert probe.reading()["peak"] is None


def test_a_missing_library_is_found_in_the_log():
    log = "Failed to load library providers_cuda.so with error: libcublasLt.so.13: cannot open shared object file"
    said = causes.missing_for_cuda({"no_cuda": "onnxruntime could not start its CUDA provider"}, log)
    assert said.startswith("the library libcublasLt.so.13 cannot be loaded")
    assert causes.missing_for_cuda({"error": "index out of bounds"}, log) is None


def test_the_cpu_package_over_the_gpu_one(monkeypatch):
    installed = [SimpleNamespace(name="onnxruntime"), SimpleNamespace(name="onnxruntime-gpu")]
    monkeypatch.setattr(causes.metadata, "distributions", lambda: installed)
    said = causes.missing_for_cuda({"no_cuda": "this build of onnxruntime has no CUDA provider"}, "")
    assert "installed over onnxruntime-gpu" in said


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("CUDA failure 46: all CUDA-capable devices are busy or unavailable", "the GPU is busy"),
        ("CUBLAS failure 8: CUBLAS_STATUS_ARCH_MISMATCH", "the GPU is too old"),
        ("CUDA failure 209: no kernel image is available", "this build of onnxruntime-gpu has no code for the GPU"),
        ("CUDA failure 999: unknown error", "CUDA fails to start (CUDA failure 999: unknown error)"),
    ],
)
def test_any_failure_to_start_makes_cuda_unusable(error, cause):
    assert causes.missing_for_cuda({"no_cuda": START_FAILED + error}, "").startswith(cause)


@pytest.mark.parametrize(
    "error",
    [
        "CUBLAS failure 3: the resource allocation failed",
        "CUDNN failure 2: CUDNN_STATUS_ALLOC_FAILED",
        "CUDNN failure 4003: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    ],
)
def test_a_library_that_cannot_allocate_is_out_of_memory(error):
    assert causes.cause_of_error(error, "cuda:0").startswith("the model ran out of memory on cuda:0")


def test_device_id_chooses_the_gpu():
    assert [Device(name, {"device_id": 1}).gpu for name in ("auto", "cuda", "cuda:1")] == [1, 1, 1]
    for name, chosen, message in (("cuda:0", 1, "Drop one"), ("auto", "first", "number of a GPU")):
        with pytest.raises(UsageError, match=message):
            Device(name, {"device_id": chosen})


def test_a_live_module_runs_without_tf32_and_gets_it_back():
    import torch

    seen = []

    class Looking(torch.nn.Module):
        def forward(self, x):
            seen.append((torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32))
            return x.relu()

    assert compare(one("Relu(x)", (2, 3)), Looking(), threads=1).agree
    assert seen == [(False, False)]
    assert torch.backends.cudnn.allow_tf32 is True


def test_on_the_cpu_nothing_is_copied():
    measured = scan(one("Relu(x)", (2, 3)), measure=True, device="cpu", threads=1).measured
    assert measured.compute_ms == pytest.approx(measured.latency_ms, abs=2e-4)


def test_require_fails_if_nothing_was_checked(tmp_path):
    path = save(one("Relu(x)", (2, 3)), tmp_path)
    result = cli("check-deconv", path, "--require", "torch-cuda")
    assert result.exit_code == 1
    assert "nothing was checked" in result.stdout
    assert cli("check-deconv", path, "--threads", 1).exit_code == 0


def test_cudnns_dump_is_left_out_of_its_error():
    error = (
        "CUDNN_FE failure 8: HEURISTIC_QUERY_FAILED ; GPU=0 ; hostname=box ; file=conv.cc ; line=238 ; expr=plans(); "
        'with the cudnn frontend json:\n{"context": {"name": ""}}'
    )
    assert causes.tidy(error) == "CUDNN_FE failure 8: HEURISTIC_QUERY_FAILED ; expr=plans();"
