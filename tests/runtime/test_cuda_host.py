"""The host's side of CUDA, with NVML's answers and onnxruntime's messages played back."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from onnxscan.runtime import causes
from onnxscan.runtime.worker.probes import GpuProbe

ME, OTHER = os.getpid(), os.getpid() + 1


def reading(monkeypatch, before, after):
    """Of a process that takes 500 bytes, on a card where others hold 1000 and then 1100."""
    card = SimpleNamespace(used=1000, processes=before)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", {"GPU-1": card}.__getitem__)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda device: device)
    monkeypatch.setattr(
        pynvml,
        "nvmlDeviceGetComputeRunningProcesses",
        lambda device: [SimpleNamespace(pid=pid, usedGpuMemory=used) for pid, used in device.processes.items()],
    )
    probe = GpuProbe("GPU-1")
    card.used, card.processes = 1600, after
    probe.sample()
    return probe.reading()


def test_the_figure_of_the_process(monkeypatch):
    found = reading(monkeypatch, {OTHER: 1000}, {OTHER: 1100, ME: 500})
    assert (found.peak, found.approximate) == (500, False)


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {ME: None}), ({}, {ME: 0}), ({}, {OTHER: 500}), ({ME: 1000}, {ME: 1100, OTHER: 500})],
    ids=["none", "zero", "foreign ids", "a foreign id equal to ours"],
)
def test_without_one_the_whole_card_is_used_and_labelled(monkeypatch, before, after):
    found = reading(monkeypatch, before, after)
    assert (found.peak, found.approximate, found.method.startswith("approximate")) == (600, True, True)


def test_without_nvml_the_memory_is_unknown(monkeypatch):
    def missing():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", missing)
    probe = GpuProbe("GPU-1")
    probe.sample()
    assert probe.reading().peak is None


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
