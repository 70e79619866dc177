"""On a GPU with round rates: 100 GB/s, and 1, 2, 4 and 8 × 10^12 operations a second for its four types."""

import json
from math import hypot

import numpy as np
import pytest

import onnxscan
from tests.support import build, cli, one, save

LAUNCH_MS = 0.009
DENSE_SHARE, BANDWIDTH_SHARE = 0.86, 0.83
"""Of the peaks, which a matmul and any traffic reach."""


@pytest.fixture
def gpu(tmp_path):
    rates = "bandwidth_gb_s = 100\nfp32_tflops = 1\ntf32_tflops = 2\nfp16_tflops = 4\nint8_tops = 8"
    (tmp_path / "gpu.toml").write_text(f"memory_gb = 8\n{rates}")
    return tmp_path / "gpu.toml"


@pytest.mark.parametrize(("dtype", "width", "peak"), [(None, 4, 2e12), ("float16", 2, 4e12)])
def test_a_large_matmul_is_bound_by_the_peak_of_its_type(gpu, dtype, width, peak):
    report = onnxscan.scan(one("MatMul(x, w)", (1024, 1024), w=(1024, 1024)), target=gpu, dtype=dtype)
    compute, memory = 1000 * 2 * 1024**3 / peak, 1000 * 3 * width * 1024**2 / 100e9
    expected = 0.005 + 0.008 + hypot(compute / DENSE_SHARE, memory / BANDWIDTH_SHARE)
    assert (report.predicted.latency_ms, report.predicted.floor_ms) == pytest.approx((expected, compute), rel=1e-3)
    assert (report.nodes[0].bound, report.modules[0].predicted_ms) == ("compute", report.predicted.latency_ms)


def test_integers_have_their_own_peak(gpu):
    model = one("MatMulInteger(x, w)", (4096, 4096), dtype="int8", w=np.ones((4096, 4096), np.int8))
    assert onnxscan.scan(model, target=gpu).predicted.floor_ms == pytest.approx(1000 * 2 * 4096**3 / 8e12, rel=1e-4)


def test_dequantised_weights_are_read_at_their_stored_size(gpu):
    body = "v = DequantizeLinear<axis=0, block_size=128>(w, s) y = MatMul(x, v)"
    model = build(f"(float[1,1024] x) => (float[] y) {{ {body} }}", 21, w=np.ones((1024, 1024), np.int8), s=(8, 1024))
    report = onnxscan.scan(model, target=gpu)
    assert report.predicted.floor_ms == pytest.approx(1000 * (1024**2 + 4 * 10 * 1024) / 100e9, rel=1e-3)
    assert report.nodes[-1].bound == "memory"


def test_launches_decide_for_small_tensors_and_a_compiler_saves_them(gpu, tmp_path):
    path = save(build("(float[4] x) => (float[] y) { a = Exp(x) b = Abs(a) y = Neg(b) }"), tmp_path)
    plain, compiled = (onnxscan.scan(path, target=gpu, engine=name).predicted for name in ("onnxruntime", "compiled"))
    assert (plain.latency_ms, compiled.latency_ms) == pytest.approx((3 * LAUNCH_MS, 0.005), rel=1e-3)
    text = cli(path, "--target", gpu).stdout
    assert "Starting kernels limits this model" in text
    assert "have not met a real GPU" in text


def test_sweep_diff_and_fit_use_the_time(gpu, tmp_path):
    narrow, wide = (save(one("MatMul(x, w)", ("batch", 512), w=(512, n)), tmp_path, f"{n}.onnx") for n in (8192, 16384))
    rows = onnxscan.sweep(narrow, dims={"batch": [1, 64]}, target=gpu).rows
    assert rows[1].samples_per_s == pytest.approx(64_000 / rows[1].predicted.latency_ms, rel=1e-3)
    change = json.loads(cli("diff", narrow, wide, "--target", gpu, "--format", "json").stdout)["totals"]
    more_weights_ms = 1000 * 4 * 512 * 8192 / (BANDWIDTH_SHARE * 100e9)
    assert change["predicted_latency_ms"]["change"] == pytest.approx(more_weights_ms, rel=0.01)
    result = onnxscan.fit(narrow, "batch", target=gpu, latency="2ms")
    assert (result.limited_by, result.predicted.latency_range_ms[1]) == ("latency", pytest.approx(1.995, abs=0.005))
