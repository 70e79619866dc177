"""A file exported at one size and counted at another, held against an export at that other size."""

import pytest
import torch
from torch import nn

import onnxscan
from tests.support import build, codes, export, one


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.token = nn.Conv2d(3, 8, 4, 4), nn.Parameter(torch.ones(1, 1, 8))
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(len(x), -1, -1), x], 1)
        return self.attention(x, x, x)[0]


class Shuffle(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(3, 8, 1), nn.Linear(8 * 16 * 16, 5)

    def forward(self, x):
        x = self.conv(x).view(len(x), 2, 4, 8, 8).transpose(1, 2).reshape(len(x), 8, 8, 8)
        return self.head(nn.functional.interpolate(x, size=(16, 16)).view(len(x), -1))


class Windows(nn.Module):
    """It has as many windows as a window has positions, so that sizes alone do not tell the two axes apart."""

    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(12, 2, batch_first=True)

    def forward(self, x):
        windows = x.view(len(x), 12, 2, 2, 2, 2).permute(0, 2, 4, 3, 5, 1).reshape(-1, 4, 12)
        return self.attention(windows, windows, windows)[0].reshape(len(x), 2, 2, 2, 2, 12)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 4, batch_first=True)

    def forward(self, x):
        return self.lstm(x.reshape(len(x), 24, 8))[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("module", "old", "new"),
    [(Attention, 1, 6), (Attention, 2, 3), (Shuffle, 1, 6), (Shuffle, 2, 3), (Windows, 1, 6), (Recurrent, 1, 6)],
)
def test_a_fixed_batch_is_counted_as_an_export_at_the_new_one(tmp_path, module, old, new):
    paths = [export(module(), torch.ones(size, 3, 8, 8), tmp_path / f"{size}.onnx") for size in (old, new)]
    overridden, real = onnxscan.scan(paths[0], (new, 3, 8, 8)), onnxscan.scan(paths[1])
    assert overridden.complete is True
    assert codes(overridden) == ["batch_overridden"]
    assert (overridden.totals.macs, overridden.totals.flops) == (real.totals.macs, real.totals.flops)
    assert overridden.outputs[0].shape == real.outputs[0].shape


@pytest.mark.parametrize("last", [nn.AdaptiveAvgPool2d(2), nn.AdaptiveMaxPool2d(2), nn.Upsample(size=(5, 5))])
def test_a_constant_made_from_the_old_size_is_named(tmp_path, last):
    path = export(nn.Sequential(nn.Conv2d(3, 4, 1), last), torch.ones(1, 3, 8, 8), tmp_path / "model.onnx")
    assert codes(onnxscan.scan(path)) == []
    assert codes(onnxscan.scan(path, (1, 3, 16, 16))) == ["fixed_size"]


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = Pad(x, up_to_21)", (1, 4, 24)),
        ("m = GlobalAveragePool(x) y = Expand(m, whole)", (1, 4, 24)),
        ("y = Slice(x, middle, end, last)", (1, 4, 24)),
        ("t = Transpose<perm=[1,0,2]>(x) y = Reshape(t, rows)", (1, 4, 32)),
        ("m = ReduceMean(x) y = Expand(m, whole)", (3, 4, 16)),
    ],
)
def test_other_traces_of_the_old_size(body, shape):
    stored = {"up_to_21": [0, 0, 0, 0, 0, 5], "whole": [1, 4, 16], "rows": [4, -1, 16]}
    model = build(f"(float[1,4,16] x) => (float[] y) {{ {body} }}", middle=[8], end=[1 << 40], last=[2], **stored)
    assert codes(onnxscan.scan(model, shape)) == ["fixed_size"]


def test_an_ordinary_pool_is_not_named(tmp_path):
    module = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(3, 4, 1), nn.AdaptiveAvgPool2d(1))
    report = onnxscan.scan(export(module, torch.ones(1, 3, 64, 64), tmp_path / "model.onnx"), (1, 3, 96, 96))
    assert (codes(report), report.totals.macs) == ([], 48 * 48 * 3 * 4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_pytorchs_adaptive_pool_is_told_from_plain_ones_with_the_same_window(tmp_path, dynamo):
    module = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(3, 4, 1), nn.AvgPool2d(4), nn.AdaptiveAvgPool2d(4))
    path = export(module, torch.ones(1, 3, 64, 64), tmp_path / "model.onnx", dynamo)
    (note,) = onnxscan.scan(path, (1, 3, 96, 96)).diagnostics
    assert note.code == "fixed_size"
    assert "turns 1x4x12x12 into 1x4x6x6" in note.message


@pytest.mark.parametrize("pool", ["AveragePool", "MaxPool", "LpPool"])
@pytest.mark.parametrize(
    ("window", "space", "noted"),
    [
        ([2], (16,), False),
        ([2, 2], (16, 16), False),
        ([2, 2], (15, 15), False),
        ([2, 1], (16, 16), False),
        ([1, 2, 2], (4, 16, 16), False),
        ([3, 3], (16, 16), False),
        ([4, 4], (16, 16), True),
        ([2, 2], (2, 2), True),
        ([1, 1], (7, 7), True),
    ],
)
def test_a_pool_of_unknown_origin_is_named_by_its_window(pool, window, space, noted):
    model = one(f"{pool}<kernel_shape={window}, strides={window}>(x)", (1, 3, *space))
    assert codes(onnxscan.scan(model, (1, 3, *(2 * size for size in space)))) == ["fixed_size"] * noted
