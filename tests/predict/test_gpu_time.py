"""The rate of each kernel class on a GPU, the range and the floor. A launch takes 0.01 ms, or 0.005 ms if compiled."""

from math import hypot

import pytest

import onnxscan
from tests.predict.made_up import MIB, ROUND, target_file
from tests.support import build, one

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
    ("call", "weights", "macs_of_a_place", "rate"),
    [
        pytest.param("Conv(x, w)", (64, 64, 3, 3), 64 * 64 * 9, 0.86 * 2e12, id="dense"),
        pytest.param("Conv<group=2>(x, w)", (64, 32, 3, 3), 64 * 32 * 9, 0.38 * 2e12, id="grouped"),
        pytest.param("Conv<group=64>(x, w)", (64, 1, 3, 3), 64 * 9, 0.37 * 1e12, id="depthwise"),
    ],
)
def test_each_class_of_convolution_reaches_its_share_of_a_peak(predict, call, weights, macs_of_a_place, rate):
    predicted = predict(one(call, (1, 64, 102, 102), w=weights), bandwidth_gb_s=1e9)
    assert predicted.latency_ms == pytest.approx(0.01 + 1000 * 2 * 100 * 100 * macs_of_a_place / rate, rel=1e-4)


def test_a_matmul_is_padded_to_32_columns_and_16_inner_terms(predict):
    predicted = predict(one("MatMul(x, w)", (100_000, 17), w=(17, 33)), bandwidth_gb_s=1e9)
    assert predicted.latency_ms == pytest.approx(0.01 + 1000 * 2 * 100_000 * 32 * 64 / (0.86 * 2e12), rel=1e-4)


@pytest.mark.parametrize(("queries", "paid_for"), [(1, 64), (128, 128)])
def test_a_fused_attention_pays_for_at_least_64_queries(predict, queries, paid_for):
    body = "y = com.microsoft.MultiHeadAttention<num_heads=8>(x, keys, keys)"
    model = build(f"(float[1,{queries},1024] x, float[1,4096,1024] keys) => (float[1,{queries},1024] y) {{ {body} }}")
    flops = 2 * 2 * paid_for * 4096 * 1024
    expected = pytest.approx(0.01 + 1000 * flops / (0.34 * 4e12), rel=0.02)  # The softmax adds about 1%.
    assert predict(model, "float16", bandwidth_gb_s=1e9).latency_ms == expected


@pytest.mark.parametrize(("dtype", "width", "rate"), [(None, 4, 500e9), ("float16", 2, 900e9)])
def test_a_calibration_gives_the_launch_and_the_rate_of_each_type(predict, dtype, width, rate):
    seconds = 4e-6 + hypot(2 * 1024**3 / rate, 3 * 1024**2 * width / 50e9)
    assert predict(MATMUL, dtype, measured=CALIBRATED).latency_ms == pytest.approx(1000 * seconds, rel=1e-4)


def test_a_calibrated_gpu_streams_even_small_activations(predict):
    seconds = 2 * (4e-6 + MIB / 50e9 + MIB / 25e9)
    assert predict(TWO_STEPS, measured=CALIBRATED).latency_ms == pytest.approx(1000 * seconds, rel=1e-3)


@pytest.mark.parametrize(
    ("engine", "launch", "below", "above"), [("onnxruntime", 0.01, 0.65, 1.7), ("compiled", 0.005, 0.75, 1.5)]
)
def test_the_range_is_wider_by_half_where_all_time_is_in_launches(predict, engine, launch, below, above):
    predicted = predict(one("Neg(x)", (1,)), engine=engine)
    assert predicted.latency_range_ms == pytest.approx((launch * below / 2, launch * above * 1.5), rel=1e-3)


def test_the_range_does_not_go_below_the_floor(predict):
    low, high = predict(MATMUL, bandwidth_gb_s=1e9).latency_range_ms
    at_the_peak = 1000 * 2 * 1024**3 / 2e12
    assert low == pytest.approx(at_the_peak, rel=1e-4), "0.65 / 0.86 of it would be less"
    assert high == pytest.approx(1.7 * (0.01 + at_the_peak / 0.86), rel=1e-4)


def test_the_floor_leaves_out_the_traffic_that_a_fusion_could_save(predict):
    assert predict(TWO_STEPS).floor_ms == pytest.approx(1000 * 2 * MIB / 100e9, rel=1e-4)


def test_a_lookup_reads_only_its_rows_of_the_table(predict):
    predicted = predict(one("Gather(table, x)", (64,), dtype="int64", table=(4096, 256)))
    assert predicted.floor_ms == pytest.approx(1000 * 64 * (8 + 2 * 256 * 4) / 100e9, rel=1e-3)
