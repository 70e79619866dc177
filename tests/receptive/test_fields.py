import csv
import io
import json
import re

import numpy as np
import pytest
import torch
from torch import nn

import onnxscan
from tests.support import MODELS, build, cli, codes, export, save

K3 = {"w": (2, 2, 3, 3)}
CONV = "Conv<pads=[1,1,1,1]>"


def scan(graph, shape="1,2,32,32", **stored):
    return onnxscan.scan(
        build(f"(float[{shape}] x) => (float[] y) {{ {graph} }}", **K3, **stored), receptive_field=True
    )


def figures(field):
    return field.size, field.stride, field.padding, field.global_


def test_vgg16s_published_figures(tmp_path):
    """212, 32 and 90 are from google-research/receptive_field. The column is torchscan's, for the same layers."""
    layers = []
    for convolutions in (2, 2, 3, 3, 3):
        for _ in range(convolutions):
            layers += [nn.Conv2d(1, 1, 3, padding=1), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    net = nn.Sequential(nn.Sequential(*layers), nn.Flatten(), nn.Linear(49, 2))
    report = onnxscan.scan(export(net, torch.zeros(1, 1, 224, 224), tmp_path / "m.onnx"), receptive_field=True)
    column = "212 210 210 208 208 104 102 102 100 100 50 48 48 46 46 44 44 22 20 20 18 18 16 16 8 6 6 4 4 2 2"
    assert [module.remaining_field[0] for module in report.modules if module.depth == 2] == list(
        map(int, column.split())
    )
    assert figures(report.receptive_field) == ((212, 212), (32, 32), (90, 90), False)
    assert (report.modules[1].receptive_field.size, report.modules[1].remaining_field) == ((212, 212), (212, 212))


@pytest.mark.parametrize("exporter", ["ts", "dynamo", "mxnet"])
def test_the_unet(exporter):
    # Before `up` a position sees 3 + 1 + 2 × 2 = 8, in steps of 2. Three outputs of `up` reach over three of those.
    field = onnxscan.scan(MODELS / f"unet3d.{exporter}.onnx", receptive_field=True).receptive_field
    assert (field.size, field.stride) == ((8 + 2 * 2,) * 3, (1, 1, 1))


def test_phases_do_not_add_up():
    # Two neighbours of a nearest upsampling by 4 share a source or have adjacent ones, so three span 2, not 3.
    report = scan(f'u = Resize(x, "", s) y = {CONV}(u, w)', s=[1.0, 1.0, 4.0, 4.0])
    assert figures(report.receptive_field) == ((2, 2), (0.25, 0.25), (1, 1), False)
    assert report.receptive_field.box((5, 8)) == ((1, 2), (1, 3))


@pytest.mark.parametrize(
    ("graph", "size"),
    [
        ("g = GlobalAveragePool(a) s = Sigmoid(g) m = Mul(a, s)", 5),
        ("g = AveragePool<kernel_shape=[32,32]>(a) m = Mul(a, g)", 5),
        ("m = InstanceNormalization(a, b, b)", 5),
        ("r = Reshape(a, rows) n = InstanceNormalization(r, b, b) s = Shape(a) m = Reshape(n, s)", 5),
        ("t = Transpose<perm=[0,1,3,2]>(a) q = MatMul(a, t) p = Softmax(q) v = MatMul(p, a) m = Add(a, v)", 5),
    ],
)
def test_mixing_sets_global_and_keeps_the_local_figure(graph, size):
    report = scan(f"a = {CONV}(x, w) {graph} y = {CONV}(m, w)", b=(2,), rows=[0, 2, -1])
    assert report.receptive_field.size == (size, size)
    assert report.receptive_field.global_ is True
    assert not report.nodes[0].receptive_field.global_


def test_channels_last_blocks_and_channel_shuffle_stay_local():
    graph = f"""a = {CONV}(x, w) t = Transpose<perm=[0,2,3,1]>(a) n = LayerNormalization(t, b)
        c = Transpose<perm=[0,3,1,2]>(n) r = Reshape(c, five) p = Transpose<perm=[0,2,1,3,4]>(r) f = Reshape(p, four)
        y = {CONV}(f, w)"""
    report = scan(graph, b=(2,), five=[1, 2, 1, 32, 32], four=[1, 2, 32, 32])
    assert figures(report.receptive_field) == ((5, 5), (1, 1), (2, 2), False)


def test_tokens_and_back():
    graph = f"a = {CONV}(x, w) r = Reshape(a, flat) t = Transpose<perm=[0,2,1]>(r) m = MatMul(t, v)"
    graph += f" u = Transpose<perm=[0,2,1]>(m) s = Shape(a) g = Reshape(u, s) y = {CONV}(g, w)"
    report = scan(graph, v=(2, 2), flat=[1, 2, -1])
    assert (figures(report.receptive_field), report.nodes[0].remaining_field) == (
        ((5, 5), (1, 1), (2, 2), False),
        (5, 5),
    )


def test_a_channels_last_input_and_a_1d_convolution_written_as_2d():
    report = scan("t = Transpose<perm=[0,3,1,2]>(x) y = Conv<strides=[1,2]>(t, k)", "1,9,9,2", k=(2, 2, 1, 3))
    assert figures(report.receptive_field) == ((1, 3), (1, 2), (0, 0), False)
    report = scan(
        "u = Unsqueeze(x, a) c = Conv<dilations=[1,2]>(u, k) y = Squeeze(c, a)", "1,2,20", a=[2], k=(2, 2, 1, 3)
    )
    assert report.receptive_field.size == (5,)


def test_quantised_convolutions():
    graph = """q = QuantizeLinear(x, s, z) a = QLinearConv(q, s, z, k, s, z, s, z) d = DequantizeLinear(a, s, z)
        e, scale, zero = DynamicQuantizeLinear(d) i = ConvInteger(e, k, zero) f = Cast<to=1>(i) y = Mul(f, scale)"""
    report = scan(graph, s=0.5, z=np.uint8(0), k=np.ones((2, 2, 3, 3), np.uint8))
    assert figures(report.receptive_field) == ((5, 5), (1, 1), (0, 0), False)


def test_a_skip_across_align_corners_has_no_period():
    # Output i of 8 blends the pooled positions around 3i/7, and any two of them cover 4 inputs, with i among them.
    graph = """p = MaxPool<kernel_shape=[2], strides=[2]>(x)
        u = Resize<mode="linear", coordinate_transformation_mode="align_corners">(p, "", s) y = Add(x, u)"""
    field = scan(graph, "1,1,8", s=[1.0, 1.0, 2.0]).receptive_field
    assert (field.size, field.stride) == ((4,), (1,))
    assert [field.box([i])[0] for i in (0, 1, 3, 7)] == [(0, 2), (0, 4), (2, 6), (6, 8)]


def test_an_unknown_window_is_never_guessed():
    report = scan(f"a = {CONV}(x, w) [warp] g = GridSample(a, grid) y = {CONV}(g, w)", grid=(1, 4, 4, 2))
    assert [node.receptive_field and node.receptive_field.size for node in report.nodes] == [(3, 3), None, None]
    assert report.receptive_field is None
    assert report.complete is True
    assert [(note.code, note.node) for note in report.diagnostics] == [("unknown_receptive_field", "warp")]


def test_several_inputs():
    graph = f"(float[1,2,8,8] x, float[1,2,8,8] z) => (float[] y) {{ a = {CONV}(z, w) y = Add(x, a) }}"
    report = onnxscan.scan(build(graph, **K3), receptive_field=True)
    assert [(field.input, field.size) for field in report.receptive_fields] == [("x", (1, 1)), ("z", (3, 3))]
    assert [node.receptive_field.input for node in report.nodes] == ["z", "x"]


def test_a_model_without_space():
    report = onnxscan.scan(MODELS / "transformer.ts.onnx", receptive_field=True)
    assert (report.receptive_field, codes(report)) == (None, ["no_spatial_input"])


def test_warnings():
    report = scan(f"a = {CONV}(x, w) b = Conv<pads=[2,2,0,0]>(a, w) [sum] y = Add(a, b)", "1,2,5,5")
    found = [(note.code, note.node) for note in report.diagnostics]
    assert found == [("field_covers_input", "b"), ("branches_off_centre", "sum")]
    assert codes(scan(f"a = {CONV}(x, w) y = Add(x, a)")) == []


def test_boxes():
    field = scan("y = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w)").receptive_field
    assert (field.box((0, 3)), field.box((0, 3), clip=False)) == (((0, 2), (5, 8)), ((-1, 2), (5, 8)))
    with pytest.raises(onnxscan.UsageError, match="no position"):
        field.box((0, 16))


def test_output(tmp_path):
    model = build("(float[1,2,3,8] x) => (float[] y) { y = Conv(x, k) }", k=(2, 2, 3, 8))
    arguments = save(model, tmp_path), "--receptive-field"
    assert re.search(r"\* 3x8 +1 +0 +3x8\n", cli(*arguments).stdout)
    document = json.loads(cli(*arguments, "--format", "json").stdout)
    field = {"input": "x", "size": [3, 8], "stride": [1, 1], "padding": [0, 0], "global": False, "covers_input": True}
    assert document["receptive_field"] == document["nodes"][0]["receptive_field"] == field
    assert next(csv.DictReader(io.StringIO(cli(*arguments, "--format", "csv").stdout)))["remaining_field"] == "3x8"
    assert "receptive_field" not in cli(arguments[0], "--format", "json").stdout
