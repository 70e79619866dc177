"""TensorRT's fusions, counted on a GPU where each kernel takes 1 ms and its work takes nothing."""

import pytest

import onnxscan
from tests.predict.made_up import ONLY_LAUNCHES, target_file
from tests.support import build, one

WEIGHTS = {"w": (4, 4, 1, 1), "b": (4,), "whole": (4, 4, 8, 8), "q": (8, 8), "k": (8, 8), "v": (8, 8), "bias": (8,)}
ATTENTION = """a = MatMul(x, q) c = MatMul(x, k) d = MatMul(x, v) e = Transpose<perm=[0,1,3,2]>(c)
    f = MatMul(a, e) g = Softmax(f) y = MatMul(g, d)"""


@pytest.mark.parametrize(
    ("body", "kernels"),
    [
        pytest.param("a = Conv(x, w, b) y = Relu(a)", 1, id="activation"),
        pytest.param("a = Conv(x, w, b) c = Sigmoid(a) y = Mul(a, c)", 1, id="swish"),
        pytest.param("a = Conv(x, w, b) c = Add(a, x) y = Relu(c)", 1, id="residual"),
        pytest.param("m = Conv(x, whole) a = Conv(x, w, b) y = Add(a, m)", 3, id="a broadcast is no residual"),
        pytest.param("a = MatMul(x, q) c = Add(a, bias) y = Gelu(c)", 1, id="matmul"),
        pytest.param("a = Exp(x) c = Abs(a) y = Add(c, x)", 1, id="light operators"),
        pytest.param(ATTENTION, 2, id="attention"),
    ],
)
def test_a_fusion(body, kernels, tmp_path):
    model = build(f"(float[1,4,8,8] x) => (float[] y) {{ {body} }}", **WEIGHTS)
    predicted = onnxscan.scan(model, target=target_file(tmp_path, **ONLY_LAUNCHES), engine="tensorrt").predicted
    assert predicted.latency_ms == pytest.approx(kernels, rel=1e-3)


@pytest.mark.parametrize(("axis", "channels", "kernels"), [(1, 8, 3), (-3, 8, 3), (0, 4, 4), (2, 4, 4), (3, 4, 4)])
def test_a_concatenation_between_convolutions_is_no_kernel_if_it_joins_channels(tmp_path, axis, channels, kernels):
    body = f"a = Conv(x, w) c = Conv(a, w) d = Concat<axis={axis}>(a, c) y = Conv(d, last)"
    model = build(f"(float[1,4,8,8] x) => (float[] y) {{ {body} }}", w=(4, 4, 1, 1), last=(4, channels, 1, 1))
    target = target_file(tmp_path, **ONLY_LAUNCHES)
    times = [onnxscan.scan(model, target=target, engine=name).predicted.latency_ms for name in ("tensorrt", "compiled")]
    assert times == pytest.approx([kernels, 4], rel=1e-3)


def test_nothing_falls_to_the_cpu_and_the_notes_say_what_is_not_judged():
    predicted = onnxscan.scan(one("Det(x)", (4, 2, 2)), target="t4", engine="tensorrt").predicted
    assert (predicted.placement, predicted.runtime) == (None, None)
    assert "onnxruntime's" in predicted.notes[0] and "Not tried in TensorRT" in predicted.notes[0]
