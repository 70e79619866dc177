"""Several samples in a batch that was opened give what each gave in the original."""

import numpy as np
import pytest
import torch
from torch import nn

from onnxscan.edit.faults import CannotRewrite
from onnxscan.repair.draft import Draft
from tests.fix.drafts import assert_close, noise, operators, rewritten, run
from tests.support import build, export


def model_of(body, shape="1,4,6", opset=17, **stored):
    return build(f"(float[{shape}] x) => (float[] y) {{ {body} }}", opset, **stored)


def opened(model, folder):
    return rewritten(model, Draft.open_the_batch, folder)


def assert_takes_a_batch(original, model, shape=(4, 6)):
    samples = noise(3, *shape)
    alone = [run(original, x=sample[None])[0] for sample in samples]
    assert_close(run(model, x=samples), [np.concatenate(alone)])


STEPS = np.stack([np.zeros((1, 2)), [[3, -1]]], axis=-1).astype(np.int64)
CASES = {
    "reshape": model_of("y = Reshape(x, s)", s=[1, 2, 12]),
    "a -1 on another axis": model_of("r = Reshape(x, s) y = Softmax<axis=1>(r)", s=[1, -1, 3]),
    "class token": model_of("y = Concat<axis=1>(t, x)", t=(1, 1, 6)),
    "expand": model_of("u = Unsqueeze(x, a) y = Expand(u, s)", a=[1], s=[1, 3, 4, 6]),
    "resize": model_of('y = Resize(x, "", "", s)', s=[1, 4, 12]),
    "slice of the batch": model_of("y = Slice(x, b, e)", b=[0, 1], e=[1, 3]),
    "heads with a mask": model_of(
        "h = Reshape(x, s) m = ReduceMax<axes=[1, 2]>(x) a = Add(h, m) y = Reshape(a, t)", s=[2, 2, 6], t=[1, 4, 6]
    ),
    "heads with a bias": model_of(
        "h = Reshape(x, s) a = Add(h, b) y = Reshape(a, t)", s=[2, 2, 6], b=(2, 2, 6), t=[1, 24]
    ),
    "time first": model_of(
        "t = Transpose<perm=[1, 0, 2]>(x) r = Reshape(t, s) g = Gemm(r, w) "
        "b = Reshape(g, u) y = Transpose<perm=[1, 0, 2]>(b)",
        s=[4, 6],
        w=(6, 3),
        u=[4, 1, 3],
    ),
    "initial state": model_of(
        't = Transpose<perm=[1, 0, 2]>(x) a, h = GRU<hidden_size=2>(t, w, r, "", "", i) '
        "y = Transpose<perm=[1, 0, 2]>(h)",
        w=(1, 6, 6),
        r=(1, 6, 2),
        i=(1, 1, 2),
    ),
    "folded index": model_of("y = GatherND(x, i)", i=STEPS),
    "flat index": model_of("f = Flatten<axis=2>(x) y = Gather(f, i)", i=[[3, 0, -2]]),
    "computed index": model_of(
        "m = ReduceMax<axes=[2], keepdims=0>(x) i = ArgMax<axis=1>(m) f = Flatten<axis=2>(x) y = Gather(f, i)"
    ),
    "scatter": model_of("u = Slice(x, b, e, a) n = Neg(u) y = ScatterND(x, i, n)", b=[0], e=[2], a=[1], i=STEPS % 3),
    "the first sample": model_of("f = Gather(x, z) s = Softmax<axis=0>(f) y = Unsqueeze(s, a)", z=0, a=[0]),
    "a sum over everything but one axis": model_of("m = ReduceMean<axes=[0, 1]>(x) y = Sub(x, m)"),
    "a count of the elements": model_of("n = Size(x) c = Cast<to=1>(n) y = Div(x, c)"),
    "a squeeze without axes": model_of("m = ReduceMax<axes=[1]>(x) s = Squeeze(m) y = Unsqueeze(s, a)", a=[0]),
    "opset 8": model_of("r = Reshape(x, s) y = Concat<axis=1>(r, t)", opset=8, s=[1, 24], t=(1, 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_each_sample_gives_what_it_gave_alone(tmp_path, name):
    assert_takes_a_batch(CASES[name], opened(CASES[name], tmp_path))


def test_another_open_dimension_stays_open(tmp_path):
    body = "s = Shape<start=1, end=2>(x) t = Concat<axis=0>(one, s, rest) r = Reshape(x, t) y = Softmax<axis=1>(r)"
    original = model_of(body, "1,length,6", one=[1], rest=[-1, 2])
    model = opened(original, tmp_path)
    for length in (3, 7):
        assert_takes_a_batch(original, model, (length, 6))


def test_a_target_that_follows_the_batch_is_left_as_it_is(tmp_path):
    original = model_of("s = Shape<end=1>(x) t = Concat<axis=0>(s, rest) y = Reshape(x, t)", rest=[-1])
    assert opened(original, tmp_path).graph.node == original.graph.node


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.token, self.attention = nn.Parameter(torch.randn(1, 1, 6)), nn.MultiheadAttention(6, 2)

    def forward(self, x):
        x = torch.cat([self.token.expand(int(x.shape[0]), -1, -1), x], 1)
        mask, rows = x[:, :, 0] > self.token[0, 0, 0], x.transpose(0, 1)
        rows = self.attention(rows, rows, rows, key_padding_mask=mask)[0].transpose(0, 1)
        return rows[torch.arange(int(x.shape[0])), x[:, :, 1].argmax(1)]


@pytest.mark.parametrize("exported", [1, 2])
def test_an_export_takes_the_batches_that_torch_does(tmp_path, exported):
    torch.manual_seed(0)
    module = Attending()
    model = opened(export(module, torch.randn(exported, 4, 6), tmp_path / "m.onnx"), tmp_path)
    assert "Loop" not in operators(model)
    assert model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    for size in (1, 5):
        x = noise(size, 4, 6)
        assert_close(run(model, x=x), [module(torch.from_numpy(x)).detach().numpy()])


def test_the_batch_of_a_recurrent_cell_is_its_second_axis(tmp_path):
    original = model_of("a, y = RNN<hidden_size=2>(x, w, r)", "T,1,6", w=(1, 2, 6), r=(1, 2, 2))
    x = noise(4, 3, 6)
    alone = [run(original, x=x[:, [each]])[0] for each in range(3)]
    assert_close(run(opened(original, tmp_path), x=x), [np.concatenate(alone, 1)])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (model_of("n = NonZero(x) y = Cast<to=1>(n)"), "the data decide"),
        (model_of("y = ReduceSum<keepdims=0>(x)"), "no axis along which"),
        (model_of("y = Squeeze(x, a)", a=[0]), "has no axis for the batch"),
        (model_of("y = Softmax<axis=0>(x)", "2,4,6"), "mixes the samples"),
        (model_of("y = Max(x, t)", "2,2", t=[[-9.0, -9], [-8, -8]]), "other values for each sample"),
        (model_of("q, y, z = DynamicQuantizeLinear(x)"), "no axis along which"),
        (model_of("y = com.microsoft.DynamicQuantizeMatMul(x, w, s)", w=np.ones((6, 2), np.int8), s=1.0), "no axis"),
        (model_of("y, i = MaxPool<kernel_shape=[2]>(x)"), "no axis along which"),
        (model_of("y = RandomNormalLike(x)"), "draws random numbers"),
    ],
)
def test_what_cannot_keep_samples_apart_is_refused(tmp_path, model, cause):
    with pytest.raises(CannotRewrite, match=cause):
        opened(model, tmp_path)
