"""A height, a width or a length that was opened gives what PyTorch does at other sizes, or is refused."""

import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

from onnxscan.edit.faults import CannotRewrite
from onnxscan.errors import UsageError
from tests.fix.drafts import assert_close, noise, rewritten, run
from tests.support import build, export


def opened(model, names, folder):
    return rewritten(model, lambda draft: draft.open_other_sizes(names), folder)


class Net(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.down, self._forward = nn.Conv2d(4, 4, 3, 2, 1), forward

    def forward(self, x):
        return self._forward(self.down, x)


def sizes(x):
    """As plain numbers, which the export then holds."""
    return [int(size) for size in x.shape]


NETS = {
    "pyramid": lambda down, x: (a := down(x)) + interpolate(down(a), sizes(a)[2:]),
    "global context": lambda down, x: (a := down(x)) + interpolate(a.mean((2, 3), True), sizes(a)[2:]),
    "tokens": lambda down, x: x.reshape(1, 4, sizes(x)[2] * sizes(x)[3]).softmax(2).reshape(sizes(x)),
    "transposed": lambda down, x: interpolate(down(x).transpose(2, 3), sizes(x)[:1:-1]),
}


@pytest.mark.parametrize("name", NETS)
def test_a_square_export_takes_an_oblong_input(tmp_path, name):
    net, x = Net(NETS[name]), noise(1, 4, 10, 22)
    model = opened(export(net, torch.zeros(1, 4, 16, 16), tmp_path / "m.onnx"), ["height", "width"], tmp_path)
    assert_close(run(model, x=x), [net(torch.from_numpy(x)).detach().numpy()])


def test_the_length_of_a_convolution_is_its_last_axis_and_other_inputs_keep_theirs(tmp_path):
    text = "(float[1,4,8] x, float[1,4,1] style) => (float[1,4,8] y) { c = Conv(x, w) y = Mul(c, style) }"
    inputs = opened(build(text, w=(4, 4, 1)), ["length"], tmp_path).graph.input
    assert [[dim.dim_param or dim.dim_value for dim in x.type.tensor_type.shape.dim] for x in inputs] == [
        [1, 4, "length"],
        [1, 4, 1],
    ]


@pytest.mark.parametrize(
    ("body", "stored", "cause"),
    [
        ("y = Add(x, table)", {"table": (1, 8, 4)}, "the constant table of 1x8x4, such as a table of positions"),
        ("y = Slice(x, b, e, a)", {"b": [4], "e": [1 << 62], "a": [1]}, "cuts at places"),
        ("y = Gather<axis=1>(x, i)", {"i": 7}, "picks places"),
        ("m = ReduceMax(x, a) y = Expand(m, s)", {"a": [2], "s": [1, 8, 8]}, "cannot be told"),
        ('y = Resize(x, "", "", s)', {"s": [1, 16, 4]}, "may be meant to give one size"),
    ],
)
def test_a_length_that_the_model_means_is_refused(tmp_path, body, stored, cause):
    with pytest.raises(CannotRewrite, match=cause):
        opened(build(f"(float[1,8,4] x) => (float[] y) {{ {body} }}", **stored), ["length"], tmp_path)


def test_a_name_that_the_model_lacks_is_an_error_of_usage(tmp_path):
    with pytest.raises(UsageError, match="no dimension height"):
        opened(build("(float[1,8] x) => (float[] y) { y = Relu(x) }"), ["height"], tmp_path)
