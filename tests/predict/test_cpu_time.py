"""On CPUs whose made-up rates let one cost show at a time."""

import numpy as np
import pytest

import onnxscan
from onnxscan.hardware.rates import KernelClass
from tests.support import build, one

NEGLIGIBLE = {"launch_us": 1e-6, "reading_gb_s": 1e9, "streaming_gb_s": 1e9, "cache_gb_s": 1e9}


@pytest.fixture
def microseconds(tmp_path):
    def predict(model, rates, **options):
        lines = ['kind = "cpu"', "channel_block = 16", "bandwidth_gb_s = 1e9", "fp32_tflops = 1e9", "[measured]"]
        lines += [f"{key} = {rate}" for key, rate in (NEGLIGIBLE | rates).items()]
        (tmp_path / "cpu.toml").write_text("\n".join(lines))
        # With a dtype, no session is started.
        report = onnxscan.scan(model, target=tmp_path / "cpu.toml", dtype="float32", **options)
        shown = [node.predicted_ms for node in report.nodes if node.dmas]
        assert sum(shown) == pytest.approx(report.predicted.latency_ms, abs=1e-5)
        return pytest.approx(1000 * report.predicted.latency_ms, abs=0.01)

    return predict


@pytest.mark.parametrize(
    ("call", "stored", "rows"),
    [
        ("Add(x, x)", {}, 1),
        ("Add(x, w)", {"w": (7,)}, 2 * 3 * 5),
        ("Mul(x, w)", {"w": (3, 1, 1)}, 2 * 3),
        ("LayerNormalization(x, w)", {"w": (7,)}, 2 * 3 * 5),
        ("LayerNormalization<axis=1>(x, w)", {"w": (3, 5, 7)}, 2),
        ("Softmax(x)", {}, 2 * 3 * 5),
        ("Softmax<axis=2>(x)", {}, 2 * 3 * 7),
        ("Softmax<axis=1>(x)", {}, 2 * 5 * 7 + 2 * 210),
        ("ReduceMean(x, a)", {"a": [2, 3]}, 2 * 3),
        ("Transpose<perm=[0,2,1,3]>(x)", {}, 2 * 3 * 5),
        ("Transpose<perm=[1,0,2,3]>(x)", {}, 2 * 3),
        ("Transpose<perm=[0,2,3,1]>(x)", {}, 0),
        ("Transpose<perm=[1,0,3,2]>(x)", {}, 210),
        ("Gather<axis=1>(x, i)", {"i": [0, 2]}, 2 * 2),
        ("Gather<axis=-1>(x, i)", {"i": [0, 2]}, 2 * 3 * 5 * 2),
        ("Slice(x, a, b, c)", {"a": [0], "b": [2], "c": [2]}, 2 * 3),
        ("Pad(x, p)", {"p": [0, 0, 0, 1, 0, 0, 0, 1]}, 2 * 3 * 5),
        ("Expand(x, s)", {"s": [4, 2, 3, 5, 7]}, 1),
    ],
)
def test_a_loop_pays_for_each_row(microseconds, call, stored, rows):
    assert (
        microseconds(
            one(call, (2, 3, 5, 7), **stored), {f"{kernel_class}_row_ns": 1000 for kernel_class in KernelClass}
        )
        == rows
    )


@pytest.mark.parametrize(
    ("call", "stored", "kernel_class"),
    [
        ("ReduceSum(x, a)", {"a": [3]}, "reduction"),
        ("ReduceSum(x, a)", {"a": [1]}, "slow_reduction"),
        ("ReduceSum(x, a)", {"a": [2]}, "slow_reduction"),
        ("ReduceL2(x, a)", {"a": [3]}, "slow_reduction"),
        ("Transpose<perm=[1,0,2,3]>(x)", {}, "copy"),
        ("Transpose<perm=[0,3,1,2]>(x)", {}, "transposition"),
        ("Exp(x)", {}, "sigmoid"),
        ("Mish(x)", {}, "softplus"),
        ("Pow(x, e)", {"e": np.float32(2)}, "batch_norm"),
        ("Pow(x, e)", {"e": np.float32(0.3)}, "function"),
    ],
)
def test_each_kernel_goes_at_the_rate_of_its_class(microseconds, call, stored, kernel_class):
    assert microseconds(one(call, (1, 4, 5, 5), **stored), {f"{kernel_class}_gelements_s": 0.001}) == 100


def test_arithmetic_and_traffic_add_up(microseconds):
    model = one("MatMul(x, w)", (10, 100), w=(100, 160))
    floats = 10 * 100 + 100 * 160 + 10 * 160
    assert microseconds(model, {"matmul_gflops": 1, "reading_gb_s": 1}) == (2 * 10 * 100 * 160 + 4 * floats) / 1000


def test_small_activations_move_at_the_rate_of_the_cache(microseconds):
    model = build("(float[1000] x) => (float[] y) { a = Abs(x) y = Neg(a) }")
    assert microseconds(model, {"cache_gb_s": 1}) == 2 * 4, "the tensor in the middle is written and read"


@pytest.mark.parametrize(("batch", "engine", "launches"), [("n", None, 3), (2, None, 2), ("n", "compiled", 1)])
def test_views_and_arithmetic_on_open_shapes_are_started_too(microseconds, batch, engine, launches):
    model = build(
        f"(float[{batch},4] x) => (float[] y) {{ s = Shape(x) i = Identity(x) a = Abs(i) y = Reshape(a, s) }}"
    )
    assert microseconds(model, {"launch_us": 1}, engine=engine) == launches


@pytest.mark.parametrize("engine", ["onnxruntime", "compiled"])
def test_both_sides_of_a_blocked_convolution_are_padded(microseconds, engine):
    model = one("Conv(x, w)", (1, 20, 7, 7), w=(24, 20, 3, 3))
    assert microseconds(model, {"conv_gflops": 1}, engine=engine) == 2 * 25 * 32 * 32 * 9 / 1000


def test_a_convolution_in_narrow_groups_is_unfolded(microseconds):
    model = one("Conv<group=4>(x, w)", (1, 8, 7, 7), w=(8, 2, 3, 3))
    unfolded = 8 * 9 * 25
    assert microseconds(model, {"unfolding_gelements_s": 0.001}) == unfolded
    assert microseconds(model, {"unfolding_row_ns": 1000}) == unfolded / 5


@pytest.mark.parametrize("batch", [1, 4])
def test_a_recurrent_cell_pays_for_its_first_row_at_every_step(microseconds, batch):
    model = one("RNN<hidden_size=16>(x, w, r)", (10, batch, 16), w=(1, 16, 16), r=(1, 16, 16))
    flops_of_a_sequence = onnxscan.scan(model).totals.flops / batch
    rates = {"recurrent_first_row_gflops": 1, "recurrent_gflops": 10}
    assert microseconds(model, rates) == flops_of_a_sequence * (1 + (batch - 1) / 10) / 1000


def test_a_cell_that_gives_only_its_last_state_takes_as_long(microseconds):
    call, stored = "RNN<hidden_size=16>(x, w, r)", {"w": (1, 16, 16), "r": (1, 16, 16)}
    whole, last = (one(call, (10, 2, 16), outputs=outputs, **stored) for outputs in ("y", '"", y'))
    flops = onnxscan.scan(whole).totals.flops
    assert microseconds(last, {"recurrent_gflops": 1}) == flops / 1000
    assert onnxscan.scan(last, target="t4").predicted.latency_ms > 0.01, "its launch"


def test_a_dynamically_quantised_convolution_is_no_faster_than_one_in_floats(microseconds):
    model = one("ConvInteger(x, w)", (1, 10, 102), dtype="uint8", w=np.ones((20, 10, 3), np.uint8))
    rates = {"integer_matmul_gflops": 4, "plain_conv_gflops": 1, "unfolding_gelements_s": 1}
    assert microseconds(model, rates) == (2 * 20 * 10 * 3 * 100 + 10 * 3 * 100) / 1000
