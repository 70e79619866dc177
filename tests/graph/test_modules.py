import numpy as np
import pytest
import torch
from export_torch import Transformer
from onnx import helper
from torch import nn

import onnxscan
from tests.support import MODELS, export, from_nodes, torch_macs


def modules(path, **options):
    return {module.path: module for module in onnxscan.scan(path, **options).modules}


@pytest.mark.parametrize("exporter", ["ts", "dynamo"])
def test_torch_modules_have_torchs_parameters_and_macs(exporter):
    found, net = modules(MODELS / f"transformer.{exporter}.onnx", inputs=(2, 9)), Transformer()
    for path, module in net.named_modules():
        assert found[path].params == sum(parameter.numel() for parameter in module.parameters()), path
    assert found[""].macs == torch_macs(net, torch.zeros(2, 9, dtype=torch.int64))
    assert found["blocks.1"].macs == torch_macs(net.blocks[1], torch.zeros(2, 9, 32))


@pytest.mark.parametrize(("exporter", "conv"), [("ts", "0"), ("dynamo", "0"), ("mxnet", "conv0")])
def test_the_unet_from_every_exporter(exporter, conv):
    found = modules(MODELS / f"unet3d.{exporter}.onnx")
    assert found[f"encoder.{conv}"].macs == 8 * 32**3 * 27
    assert found["up"].macs == 16 * 16**3 * 8 * 4**3
    assert found[""].macs == 27 * (8 * 32**3 + 128 * 16**3 + 128 * 32**3) + found["up"].macs + 16 * 32**3


def test_mxnet_lstm_owns_the_weights_that_the_graph_assembles():
    found = modules(MODELS / "lstm.mxnet.onnx")
    assert {path: module.params for path, module in found.items()} == {"": 999, "lstm0": 48 * 20, "dense0": 39}


class Reusing(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.fc_1, self.act = nn.Linear(4, 4), nn.Linear(4, 4), nn.ReLU()

    def forward(self, x):
        return self.act(self.fc_1(self.act(self.fc(x))))


@pytest.mark.parametrize("dynamo", [False, True])
def test_a_reused_module_is_one_but_a_numbered_name_is_not(tmp_path, dynamo):
    found = modules(export(Reusing(), torch.zeros(1, 4), tmp_path / "m.onnx", dynamo))
    assert {path: module.flops for path, module in found.items()} == {"": 72, "fc": 32, "act": 8, "fc_1": 32}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("net/block1/dense/Relu", "net.block1.dense"),
        ("stage.act", "stage.act"),
        ("Relu_3", ""),
        ("/a/a.0/a/Relu", "a.0.a"),
    ],
)
def test_other_exporters(name, path):
    model = from_nodes([helper.make_node("Relu", ["x"], ["y"], name=name)], [1])
    assert onnxscan.scan(model).nodes[0].module == path


def layers_of(nodes, stored, producer=""):
    """Each node is its operator, name, weights and output."""
    inputs = ["x", *(node[3] for node in nodes)]
    made = [
        helper.make_node(kind, [x, *weights], [y], name=name)
        for (kind, name, weights, y), x in zip(nodes, inputs, strict=False)
    ]
    model = from_nodes(made, [1, 2, 2, 2], dict.fromkeys(stored, np.ones((2, 2, 1, 1), np.float32)))
    model.producer_name = producer
    return [node.module for node in onnxscan.scan(model).nodes]


def test_layers_of_tf2onnx_come_from_weights_outputs_and_readers():
    kernel = "net/one/Conv2D/ReadVariableOp:0"
    nodes = [
        ("Conv", "Conv__1", [kernel], "Conv__1:0"),
        ("Conv", "Conv__2", ["const_fold_opt__2"], "net/two/BiasAdd:0"),
        ("Conv", "Conv__3", ["const_fold_opt__3"], "Conv__3:0"),
        ("Relu", "net/three/StatefulPartitionedCall/Relu", [], "a"),
        ("Abs", "net/tf.math.abs_1/Abs", [], "b"),
    ]
    found = layers_of(nodes, [kernel, "const_fold_opt__2", "const_fold_opt__3"], "tf2onnx")
    assert found == ["net.one", "net.two", "net.three", "net.three", "net"]


def test_layers_of_keras2onnx_and_paddle2onnx():
    keras = [("Conv", "stem", ["W"], "a"), ("Relu", "Relu1", [], "act/Relu:0"), ("Conv", "Conv1", ["c/kernel:0"], "b")]
    assert layers_of(keras, ["W", "c/kernel:0"], "keras2onnx") == ["stem", "act", "c"]
    paddle = [("Conv", "p2o.Conv.0", ["conv2d_7.w_0"], "p2o.Conv.1"), ("Relu", "p2o.Relu.0", [], "relu_0.tmp_0")]
    assert layers_of(paddle, ["conv2d_7.w_0"]) == ["conv2d_7", ""]


class Borrowing(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Conv1d(2, 2, 1), nn.ReLU())
        self.runner = nn.Sequential()
        self.runner.add_module("block", self.block)

    def forward(self, x):
        return self.runner(x)


def test_a_module_that_another_calls_keeps_torchs_path(tmp_path):
    found = modules(export(Borrowing(), torch.zeros(1, 2, 3), tmp_path / "m.onnx"))
    assert {path: module.flops for path, module in found.items()} == {"": 30, "block": 30, "block.0": 24, "block.1": 6}


class RootMeanSquare(nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 4)

    def forward(self, x):
        return (self.project(x) @ x.transpose(1, 2)).softmax(-1) @ x


def test_usual_layers_are_recognised_by_their_operators(tmp_path):
    layers = nn.LayerNorm(4), RootMeanSquare(), nn.GELU(), nn.GELU("tanh"), Attending(), nn.Sequential(nn.Tanh())
    found = modules(export(nn.Sequential(*layers), torch.zeros(1, 3, 4), tmp_path / "m.onnx", opset_version=14))
    expected = ["LayerNorm", "RMSNorm", "GELU", "GELU", "Attention", "Linear", "Module", "Tanh"]
    assert [module.type for module in found.values()][1:] == expected
