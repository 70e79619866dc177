"""The rate of each kernel class on a GPU, the range and the floor."""

from math import hypot

import pytest

import onnxscan
from tests.predict.made_up import MIB, ROUND, target_file
from tests.support import build, one

LAUNCH, FILLING = 0.005, 0.008
"""Milliseconds of every kernel, and of a long matmul besides."""
MATMUL = one("MatMul(x, w)", (1024, 1024), w=(1024, 1024))
TWO_STEPS = build("(float[262144] x) => (float[262144] y) { a = Abs(x) y = Neg(a) }")
"""Each tensor takes 1 MiB."""
CALIBRATED = {"launch_us": 4, "matmul_gflops": 500, "fp16_matmul_gflops": 900, "reading_gb_s": 50, "streaming_gb_s": 25}


@pytest.fixture
def predict(tmp_path):
    def predict(model, dtype=None, engine=None, **keys):
        return onnxscan.scan(model, target=target_file(tmp_path, **ROUND | keys), dtype=dtype, engine=engine).predicted

    return predict


@pytest.mark.parametrize(
    ("call", "weights", "macs_of_a_place", "rate", "filling"),
    [
        pytest.param("Conv(x, w)", (64, 64, 3, 3), 64 * 64 * 9, 0.86 * 2e12, FILLING, id="dense"),
        pytest.param("Conv<group=2>(x, w)", (64, 32, 3, 3), 64 * 32 * 9, 0.38 * 2e12, FILLING, id="grouped"),
        pytest.param("Conv<group=64>(x, w)", (64, 1, 3, 3), 64 * 9, 0.37 * 1e12, 0, id="depthwise"),
    ],
)
def test_each_class_of_convolution_reaches_its_share_of_a_peak(predict, call, weights, macs_of_a_place, rate, filling):
    predicted = predict(one(call, (1, 64, 102, 102), w=weights), bandwidth_gb_s=1e9)
    assert predicted.latency_ms == pytest.approx(
        LAUNCH + filling + 1000 * 2 * 100 * 100 * macs_of_a_place / rate, rel=1e-3
    )


def test_a_matmul_is_padded_to_32_columns_and_16_inner_terms(predict):
    predicted = predict(one("MatMul(x, w)", (100_000, 17), w=(17, 33)), bandwidth_gb_s=1e9)
    assert predicted.latency_ms == pytest.approx(
        LAUNCH + FILLING + 1000 * 2 * 100_000 * 32 * 64 / (0.86 * 2e12), rel=2e-3
    )


@pytest.mark.parametrize(("queries", "paid_for"), [(1, 64), (128, 128)])
def test_a_fused_attention_pays_for_at_least_64_queries(predict, queries, paid_for):
    body = "y = com.microsoft.MultiHeadAttention<num_heads=8>(x, keys, keys)"
    model = build(f"(float[1,{queries},1024] x, float[1,4096,1024] keys) => (float[1,{queries},1024] y) {{ {body} }}")
    flops = 2 * 2 * paid_for * 4096 * 1024
    expected = pytest.approx(LAUNCH + FILLING + 1000 * flops / (0.34 * 4e12), rel=0.02)  # The softmax adds about 1%.
    assert predict(model, "float16", bandwidth_gb_s=1e9).latency_ms == expected


@pytest.mark.parametrize(("dtype", "width", "rate"), [(None, 4, 500e9), ("float16", 2, 900e9)])
def test_a_calibration_gives_the_launch_and_the_rate_of_each_type(predict, dtype, width, rate):
    seconds = 4e-6 + hypot(2 * 1024**3 / rate, 3 * 1024**2 * width / 50e9)
    assert predict(MATMUL, dtype, measured=CALIBRATED).latency_ms == pytest.approx(1000 * seconds, rel=1e-4)


def test_a_calibrated_gpu_streams_even_small_activations(predict):
    seconds = 2 * (4e-6 + MIB / 50e9 + MIB / 25e9)
    assert predict(TWO_STEPS, measured=CALIBRATED).latency_ms == pytest.approx(1000 * seconds, rel=1e-3)


@pytest.mark.parametrize(
    ("engine", "launch", "below", "above"),
    [("onnxruntime", 0.009, 0.78, 1.7), ("tensorrt", 0.005, 0.78, 1.7), ("compiled", 0.005, 0.75 / 2, 1.5 * 1.5)],
)
def test_the_range_is_wider_by_half_only_where_launches_are_unchecked(predict, engine, launch, below, above):
    predicted = predict(one("Neg(x)", (1,)), engine=engine)
    assert predicted.latency_range_ms == pytest.approx((launch * below, launch * above), rel=1e-3)


def test_the_range_does_not_go_below_the_floor(predict):
    low, high = predict(MATMUL, bandwidth_gb_s=1e9).latency_range_ms
    at_the_peak = 1000 * 2 * 1024**3 / 2e12
    assert low == pytest.approx(at_the_peak, rel=1e-4), "0.78 / 0.86 of it would be less"
    assert high == pytest.approx(1.7 * (LAUNCH + FILLING + at_the_peak / 0.86), rel=1e-4)


def test_a_matmul_too_short_to_fill_the_gpu_takes_half_as_long_again(predict):
    """Its arithmetic takes as long as the filling, of which it then pays half."""
    rate = 2 * 1024**3 / (FILLING / 1000) / 0.86
    predicted = predict(MATMUL, engine="tensorrt", bandwidth_gb_s=1e9, tf32_tflops=rate / 1e12)
    assert predicted.latency_ms == pytest.approx(LAUNCH + 1.5 * FILLING, rel=1e-3)


def test_a_t4_holds_about_a_third_of_its_float16_peak():
    """TensorRT's BERT-large reaches 21.5 TFLOPS there, with its norms and attention, so a bare matmul reaches more."""
    model = build("(float[8192,8192] x) => (float[8192,8192] y) { y = MatMul(x, x) }")
    predicted = onnxscan.scan(model, target="t4", dtype="float16").predicted
    assert 21.5 < 2 * 8192**3 / predicted.latency_ms / 1e9 < 65 / 2


def test_onnxruntime_adds_the_bias_of_a_convolution_in_a_second_pass(predict):
    plain, biased = (one(f"Conv({x})", (1, 8, 256, 256), w=(8, 8, 1, 1), b=(8,)) for x in ("x, w", "x, w, b"))
    second_pass = LAUNCH + 1000 * 2 * 2 * MIB / 83e9
    assert predict(biased).latency_ms - predict(plain).latency_ms == pytest.approx(second_pass, rel=1e-3)
    assert predict(biased, engine="tensorrt").latency_ms == pytest.approx(predict(plain).latency_ms, rel=1e-3)


@pytest.mark.parametrize(("cell", "gates"), [("LSTM<", 4), ("GRU<linear_before_reset=1, ", 3)])
def test_the_steps_of_a_recurrent_layer_run_one_after_another(predict, cell, gates):
    def milliseconds(steps, batch):
        weights = {"w": (1, gates * 8, 8), "r": (1, gates * 8, 8)}
        return predict(one(f"{cell}hidden_size=8>(x, w, r)", (steps, batch, 8), **weights)).latency_ms

    assert milliseconds(100, 1) == pytest.approx(101 * 0.009)
    assert milliseconds(1, 100) == pytest.approx(2 * 0.009)


def test_one_query_reads_a_long_cache_at_under_a_third_of_the_bandwidth(predict):
    body = "y = com.microsoft.MultiHeadAttention<num_heads=8>(x, keys, values)"
    model = build(
        f"(float[1,1,1024] x, float[1,65536,1024] keys, float[1,65536,1024] values) => (float[] y) {{ {body} }}"
    )
    predicted = predict(model, "float16", fp16_tflops=1e6)
    assert predicted.latency_ms == pytest.approx(1000 * 256 * MIB / 29e9, rel=0.01)


def test_the_projections_of_a_fused_attention_are_not_padded_to_64_queries(predict):
    model = one("com.microsoft.Attention<num_heads=8>(x, w, b)", (64, 8, 1024), w=(1024, 3072), b=(3072,))
    projections = 1000 * 2 * 64 * 8 * 1024 * 3072 / (0.86 * 2e12)
    assert projections < predict(model, bandwidth_gb_s=1e9).latency_ms < 1.2 * projections


def test_float64_has_the_gpus_own_slow_rate():
    model = build("(double[2048,2048] x) => (double[2048,2048] y) { y = MatMul(x, x) }")
    predicted = onnxscan.scan(model, target="t4").predicted
    assert predicted.floor_ms == pytest.approx(68, rel=0.01), "17.2 GFLOPs at 254 GFLOPS"
    assert predicted.latency_ms > 68


@pytest.mark.parametrize(("target", "tflops"), [("t4", 8.1), ("v100-sxm2", 15.7), ("a100-40gb", 312)])
def test_bfloat16_is_fast_only_where_the_gpu_has_it(target, tflops):
    predicted = onnxscan.scan(MATMUL, target=target, dtype="bfloat16").predicted
    assert predicted.peak_gflops == 1000 * tflops
    assert any("no hardware for bfloat16" in note for note in predicted.notes) == (tflops < 100)


def test_a_target_file_without_the_rates_of_those_types_gets_notes(predict):
    short, wide = predict(MATMUL, "bfloat16"), predict(one("MatMul(x, x)", (64, 64), dtype="double"))
    assert (short.peak_gflops, wide.peak_gflops) == (4000, 1000 / 32)
    assert "no bf16_tflops" in short.notes[-1] and "no fp64_tflops" in wide.notes[-1]


@pytest.mark.parametrize(("strides", "dtype", "share"), [(1, None, 36 / 144), (2, None, 1), (1, "float16", 1)])
def test_the_floor_allows_for_winograd(predict, strides, dtype, share):
    """It makes 4×4 results of a 3×3 kernel from 6×6 multiplications."""
    model = one(f"Conv<strides=[{strides},{strides}], pads=[1,1,1,1]>(x, w)", (1, 256, 64, 64), w=(256, 256, 3, 3))
    direct = 1000 * 2 * 256 * 256 * 9 * (64 // strides) ** 2 / (4e12 if dtype else 2e12)
    assert predict(model, dtype).floor_ms == pytest.approx(share * direct, rel=1e-4)


def test_the_floor_leaves_out_the_traffic_that_a_fusion_could_save(predict):
    assert predict(TWO_STEPS).floor_ms == pytest.approx(1000 * 2 * MIB / 100e9, rel=1e-4)


def test_a_lookup_reads_only_its_rows_of_the_table(predict):
    predicted = predict(one("Gather(table, x)", (64,), dtype="int64", table=(4096, 256)))
    assert predicted.floor_ms == pytest.approx(1000 * 64 * (8 + 2 * 256 * 4) / 100e9, rel=1e-3)
