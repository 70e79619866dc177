"""Which activations are held at the fullest moment."""

import pytest

import onnxscan
from tests.predict.made_up import MIB, target_file
from tests.support import build, one


@pytest.mark.parametrize(
    ("body", "mebibytes"),
    [
        pytest.param("b = Relu(a) y = ReduceSum(b)", 1, id="an activation writes over its input"),
        pytest.param("b = Relu(a) c = Sub(a, b) y = ReduceSum(c)", 3, id="unless that is still needed"),
        pytest.param(
            "s = ReduceSum(a) wide = Expand(s, twice) t = ReduceMax(wide) b = Add(x, t) y = ReduceSum(b)",
            1 + 2,
            id="a buffer is kept for a later tensor of its shape",
        ),
    ],
)
def test_buffers_are_shared_as_in_onnxruntime(body, mebibytes):
    model = build(f"(float[262144] x) => (float[1] y) {{ a = Add(x, x) {body} }}", twice=[2 * 262144])
    activations = onnxscan.scan(model, target="t4").predicted.causes["activations"]
    assert activations == pytest.approx(mebibytes * MIB, abs=8), "a sum takes 4 bytes"


def test_blocked_channels_are_padded(tmp_path):
    model = one("Conv(x, w)", (1, 3, 10, 10), w=(20, 3, 1, 1))
    target = target_file(tmp_path, kind="cpu", channel_block=16, memory_gb=1)
    causes = onnxscan.scan(model, target=target, dtype="float32").predicted.causes
    assert causes["activations"] == (32 + 20) * 10 * 10 * 4, "the result in two blocks, and its plain copy"


def test_half_precision_saves_nothing_on_a_cpu():
    causes = onnxscan.scan(one("Neg(x)", (262144,)), target="cpu", dtype="float16").predicted.causes
    assert causes["activations"] == MIB
