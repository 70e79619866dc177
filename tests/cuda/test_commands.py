"""The commands that run a model, on the real CUDA provider."""

import numpy as np
import pytest

import onnxscan
from tests.cuda.libraries import CONTEXT_BYTES
from tests.support import MODELS, build, cli, one, save

CONV = build("(float[batch,8,256,256] x) => (float[] y) { a = Conv(x, w) y = Relu(a) }", w=(32, 8, 1, 1))
HALF_ON_THE_CPU = build("(float[4,8] x) => (float[] y) { [dense] a = MatMul(x, w) [hard] y = Hardmax(a) }", w=(8, 8))


def test_the_measured_peak_holds_the_context_and_the_tensors():
    """The input has 2 MiB, and each of the two results 8 MiB."""
    measured = onnxscan.scan(CONV, measure=True, device="cuda").measured
    assert measured.device.startswith("cuda")
    assert 18 << 20 <= measured.peak_bytes - CONTEXT_BYTES <= 64 << 20


def test_the_predicted_placement_is_the_real_one():
    report = onnxscan.scan(HALF_ON_THE_CPU, measure=True, device="cuda", target="t4")
    assert [node.device for node in report.nodes] == ["gpu", "cpu"]
    assert report.measured.cpu_fallbacks == ("hard",)


def test_check_runs_on_cuda_for_a_gpu(tmp_path):
    first = cli("check", save(CONV, tmp_path), "--target", "t4", columns=200).stdout.splitlines()[0]
    assert "with CUDA (tried at batch 1 and 2)" in first


def test_a_written_float16_model_runs_on_cuda(tmp_path):
    written = onnxscan.precision(MODELS / "unet3d.ts.onnx", write=tmp_path / "out.onnx").written
    assert onnxscan.scan(written, measure=True, device="cuda").measured.cpu_fallbacks == ()


def test_fit_verifies_its_size_under_the_cap():
    result = onnxscan.fit(CONV, "batch", target="t4", memory="1200MiB", verify=True)
    assert result.verified
    assert result.measured.peak_bytes - CONTEXT_BYTES <= result.gpu_mem_limit


def test_a_model_that_outgrows_the_card_is_said_to(monkeypatch):
    monkeypatch.setenv("CUDA_STANDIN_LIMIT", str(8 << 20))
    report = onnxscan.scan(CONV, measure=True, device="cuda")
    assert any("ran out of memory on cuda" in note.message for note in report.diagnostics)


def test_calibrate_leaves_out_the_memory_that_others_hold():
    target = onnxscan.calibrate(device="cuda")
    assert (target.memory_gb, target.usable_memory_gb) == (round(80 * 2**30 / 1e9, 2), round(79 * 2**30 / 1e9, 2))


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_tune_sets_no_time_of_the_cpu_against_one_of_an_exclusive_gpu(device, monkeypatch):
    monkeypatch.setenv("CUDA_STANDIN_EXCLUSIVE", "1")
    model = one("MatMul(x, w)", (64, 64), w=np.zeros((64, 64), np.float32))
    result = onnxscan.tune(model, goal="speed", device=device)
    assert result.device.startswith("cuda")
    assert len(result.settings) > 5
    assert [trial.speedup for trial in result.settings if trial.speedup] == []
    assert any("could not be timed in turns" in note for note in result.notes)
