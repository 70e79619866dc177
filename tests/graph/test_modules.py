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
