import json

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from torch import nn

import onnxscan
from onnxscan.commands.compare.arrays import Tolerance
from tests.support import MODELS, build, cli, export, one, save

SMALL = {"input": (1, 1, 8, 8, 8)}


def flipped(name, weight):
    model = onnx.load(MODELS / name)
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == weight)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor)[..., ::-1], weight))
    return model


def test_both_exporters_agree():
    comparison = onnxscan.assert_agree(MODELS / "unet3d.ts.onnx", MODELS / "unet3d.dynamo.onnx", inputs=SMALL)
    assert (comparison.first_divergence, comparison.outputs[0].cosine) == (None, pytest.approx(1))


@pytest.mark.parametrize("other", ["unet3d.ts.onnx", "unet3d.dynamo.onnx"])
def test_a_flipped_kernel_is_traced_to_its_node(other):
    comparison = onnxscan.compare(MODELS / "unet3d.ts.onnx", flipped(other, "up.weight"), inputs=SMALL)
    assert comparison.agree is False
    assert comparison.first_divergence == "/up/ConvTranspose"
    assert [step.op_type for step in comparison.error_growth] == ["ConvTranspose", "Concat", "Conv", "Relu", "Conv"]
    assert comparison.notes == ()


def test_a_folded_norm_is_no_divergence():
    stored = {"w": [[1.0, 2.0], [3.0, 4.0]], "zero": [0.0, 0.0], "one": [1.0, 1.0], "two": [2.0, 2.0]}
    a = "h = MatMul(x, w) n = BatchNormalization<epsilon=0.0>(h, two, zero, zero, one) r = Relu(n)"
    a += " [last] y = Add(r, one)"
    b = "p = MatMul(z, w) q = Relu(p) out = Add(q, two)"
    a = build(f"(float[n,2] x) => (float[] y) {{ {a} }}", **stored)
    b = build(f"(float[5,2] z) => (float[] out) {{ {b} }}", **stored | {"w": [[2.0, 4.0], [6.0, 8.0]]})
    comparison = onnxscan.compare(a, b)
    (output,) = comparison.outputs
    assert (comparison.first_divergence, output.max_abs_error, output.shape) == ("last", pytest.approx(1), (5, 2))
    assert (comparison.inputs[0].matched_by, output.matched_by) == ("position", "position")


def test_a_relu_that_the_quantiser_dropped_is_no_divergence():
    stored = {"one": [1.0], "two": [2.0], "scale": 0.02, "zero": np.uint8(0)}
    a = "h = Mul(x, one) r = Relu(h) [last] y = Add(r, one)"
    b = "r = Mul(x, one) q = QuantizeLinear(r, scale, zero) d = DequantizeLinear(q, scale, zero) [last] y = Add(d, two)"
    a, b = (build(f"(float[64] x) => (float[] y) {{ {graph} }}", **stored) for graph in (a, b))
    assert onnxscan.compare(a, b, atol=0.05).first_divergence == "last"
    assert onnxscan.compare(b, a, atol=0.05).first_divergence == "last"


def test_nodes_without_a_counterpart_may_hold_the_cause():
    a = build("(float[8] x) => (float[] y) { [first] h = Neg(x) [last] y = Exp(h) }")
    comparison = onnxscan.compare(a, one("Exp(x)", (8,)))
    assert comparison.first_divergence == "last"
    assert "from Neg node first on" in comparison.notes[0]


def test_the_figures_by_hand():
    found = Tolerance().difference(np.float32([3, 4, np.nan, np.inf, np.inf]), np.float32([4, 2, 1, -np.inf, np.inf]))
    assert (found.max_abs_error, found.max_rel_error, found.nan_mismatches, found.inf_mismatches) == (2, 1, 1, 1)
    assert found.cosine == pytest.approx(20 / (5 * 20**0.5))


@pytest.mark.parametrize(
    ("a", "b", "tolerance", "agree"),
    [
        ([1.0, 0.0], [1.00001, 1e-6], {}, True),
        ([1e-6], [2e-6], {}, False),
        ([0.5, -1e9, -1e9, -1e9], [0.6, -1e9, -1e9, -1e9], {}, False),
        ([640.0, 480.0, 0.5], [640.0, 480.0, 0.51], {}, False),
        ([1e4, 2e4, 3e4, 0.01], [1e4, 2e4, 3e4, 0.0], {}, True),
        ([*range(-10_090, -10_000), *range(10)], [*range(-10_090, -10_000), *np.arange(10) + 0.1], {}, False),
        ([1.0], [1.05], {"rtol": 0.1}, True),
        ([1.0], [1.05], {"atol": 0.01, "rtol": 0}, False),
        ([np.nan], [np.nan], {}, False),
        ([np.nan, 1.0], [np.nan, 1.0], {}, True),
        ([1.0], [[1.0]], {}, False),
    ],
)
def test_what_agrees(a, b, tolerance, agree):
    assert Tolerance(**tolerance).difference(np.float32(a), np.float32(b)).agree == agree


def test_large_integers_are_compared_exactly():
    assert not Tolerance().difference(np.array([2**60]), np.array([2**60 + 1])).agree


@pytest.mark.parametrize(
    ("arrays", "code", "said"),
    [
        ({"output": [0, 2], "input": [-1, 2]}, 0, "y with output"),
        ({"y": [0, 2], "x": [-1, 2]}, 0, "Outputs matched by name"),
        ({"arr_0": [-1, 2], "arr_1": [0, 3]}, 1, "1 of 2 values differ"),
        ({"x": [-1, 2], "y": [[0, 2]]}, 1, "the shapes differ: 2 and 1x2"),
        ({"x": [-1, 2], "y": [0, 2], "extra": [1]}, 1, "extra: the first side has no such output"),
        ({"x": [-1, 2]}, 1, "y: the other side has no such output"),
        ({"y": [0, 2]}, 2, "has the input x"),
    ],
)
def test_against_recorded_arrays(tmp_path, arrays, code, said):
    np.savez(tmp_path / "r.npz", **arrays)
    result = cli("compare", save(one("Relu(x)", (2,)), tmp_path), tmp_path / "r.npz")
    assert result.exit_code == code
    assert said in result.output


def test_a_model_that_does_not_run_fails_with_the_cause(tmp_path):
    broken = save(build("(float[2,3] x) => (float[] y) { [view] y = Reshape(x, s) }", s=[4, 4]), tmp_path, "bad.onnx")
    result = cli("compare", save(one("Relu(x)", (2, 3)), tmp_path), broken, "--format", "json")
    document = json.loads(result.stdout)
    assert result.exit_code == 1
    assert document["agree"] is False
    assert "view" in document["error"]


def test_two_devices():
    path = MODELS / "lstm.mxnet.onnx"
    assert cli("compare", path, "--devices", "cpu,cpu").exit_code == 0
    assert "cuda:99 cannot be used" in cli("compare", path, "--devices", "cpu,cuda:99").stderr
    assert "two devices" in cli("compare", path).stderr


def test_a_live_module(tmp_path):
    net = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.ReLU(inplace=True))
    path = export(net, torch.zeros(2, 3), tmp_path / "m.onnx")
    onnxscan.assert_agree(net.train(), path)
    onnxscan.assert_agree(net, path, sample={"x": torch.ones(2, 3, requires_grad=True)})
    assert net[1].training
    nn.init.constant_(net[0].bias, 5)
    with pytest.raises(AssertionError, match="8 of 8 values differ"):
        onnxscan.assert_agree(path, net)
