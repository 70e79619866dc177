import numpy as np
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from torch import nn

import onnxscan
from tests.support import build, codes, export, from_nodes


@pytest.mark.parametrize(
    ("graph", "stored", "params", "buffers"),
    [
        ("a = MatMul(x, w) y = MatMul(a, w)", {"w": (4, 4)}, 16, 0),
        ("v = Identity(w) a = MatMul(x, w) y = MatMul(a, v)", {"w": (4, 4)}, 32, 0),
        ("v = Identity(w) y = MatMul(x, v)", {"w": (4, 4)}, 16, 0),
        ("y = Relu(x)", {"unused": (4, 4)}, 0, 0),
        ("y = BatchNormalization(x, g, b, m, v)", dict.fromkeys("gbmv", (4,)), 8, 8),
        ("a = Mul(x, k) y = Add(a, one)", {"k": 0.5, "one": [1.0]}, 0, 0),
        ("a = MatMul(x, w) y = Add(a, b)", {"w": (4, 1), "b": (1,)}, 5, 0),
        ("y = PRelu(x, slope)", {"slope": (1,)}, 1, 0),
        ('y = Resize(x, "", s)', {"s": [1.0, 2.0]}, 0, 0),
        ('s = Concat<axis=0>(a, b) y = Resize(x, "", s)', {"a": [1.0], "b": [2.0]}, 0, 0),
        ("y = Gather<axis=1>(x, i)", {"i": [0, 1, 1]}, 0, 0),
        ("s = Shape(x) e = Expand(token, s) y = Add(x, e)", {"token": (1, 4)}, 4, 0),
        ("w = DequantizeLinear(q, s) y = MatMul(x, w)", {"q": np.ones((4, 3), np.int8), "s": (3,)}, 12, 0),
        ("w = Mul(w_mask, w_orig) y = MatMul(x, w)", {"w_mask": (4, 3), "w_orig": (4, 3)}, 12, 12),
    ],
)
def test_what_is_a_parameter(graph, stored, params, buffers):
    totals = onnxscan.scan(build(f"(float[2,4] x) => (float y) {{ {graph} }}", **stored)).totals
    assert (totals.params, totals.buffers) == (params, buffers)


def test_weights_in_constant_nodes_are_counted_on_their_reader():
    weight = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(np.ones((3, 4), np.float32)))
    nodes = [weight, helper.make_node("Transpose", ["w"], ["t"]), helper.make_node("MatMul", ["x", "t"], ["y"])]
    report = onnxscan.scan(from_nodes(nodes, [2, 4]))
    assert [(node.params, node.flops) for node in report.nodes] == [(0, 0), (0, 0), (12, 48)]


@pytest.mark.parametrize("dynamo", [False, True])
def test_stand_in_scales_of_norms_are_no_parameters(tmp_path, dynamo):
    net = nn.Sequential(nn.Conv2d(2, 4, 1), nn.InstanceNorm2d(4), nn.GroupNorm(2, 4), nn.PReLU())
    for parameter in net.parameters():
        nn.init.uniform_(parameter, 0.1, 0.9)
    report = onnxscan.scan(export(net, torch.zeros(1, 2, 5, 5), tmp_path / "m.onnx", dynamo))
    assert report.totals.params == sum(parameter.numel() for parameter in net.parameters())


@pytest.mark.parametrize("cell", [nn.GRU, nn.LSTM])
def test_a_zero_initial_state_is_no_parameter_after_onnxruntimes_tools(tmp_path, cell):
    net = cell(4, 6)
    quantize_dynamic(export(net, torch.zeros(5, 2, 4), tmp_path / "m.onnx"), tmp_path / "q.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "o.onnx")
    onnxruntime.InferenceSession(tmp_path / "m.onnx", options, providers=["CPUExecutionProvider"])
    for name in ("q.onnx", "o.onnx"):
        assert onnxscan.scan(tmp_path / name).totals.params == sum(parameter.numel() for parameter in net.parameters())


@pytest.mark.parametrize("export_params", [True, False])
@pytest.mark.parametrize(
    ("layer", "example"), [(nn.Linear(4, 2), torch.zeros(1, 3, 4)), (nn.Embedding(5, 2), torch.zeros(3).long())]
)
def test_weights_are_told_from_an_unnamed_input(tmp_path, layer, example, export_params):
    torch.onnx.export(layer, (example,), tmp_path / "m.onnx", dynamo=False, export_params=export_params)
    assert codes(onnxscan.scan(tmp_path / "m.onnx")) == ([] if export_params else ["weights_as_inputs"])
