"""Each node that was lowered gives, in onnxruntime, what it gave in its own opset."""

import numpy as np
import onnx
import pytest

from onnxscan.edit.faults import CannotRewrite
from tests.fix.drafts import assert_close, noise, operators, rewritten, run
from tests.support import build


def model_of(body, opset=23, **stored):
    model = build(f"(float[n,4,h,6] x) => (float[] y) {{ {body} }}", opset, **stored)
    del model.opset_import[1:]
    return model


def lowered(model, opset, folder):
    return rewritten(model, lambda draft: draft.lower({"": opset}), folder, dims={"n": 2, "h": 5})


CASES = {
    "gelu": model_of("y = Gelu(x)"),
    "gelu by tanh": model_of('y = Gelu<approximate="tanh">(x)'),
    "mish and hard swish": model_of("a = Mish(x) y = HardSwish(a)"),
    "layer norm": model_of("y = LayerNormalization<epsilon=0.01>(x, s, b)", s=(6,), b=(6,)),
    "layer norm of two axes": model_of("y = LayerNormalization<axis=2>(x, s)", s=(6,)),
    "its statistics": model_of("a, m, d = LayerNormalization(x, s) y = Add(m, d)", s=(6,)),
    "group norm": model_of("y = GroupNormalization<num_groups=2>(x, s, b)", s=(4,), b=(4,)),
    "rms norm": model_of("y = RMSNormalization(x, s)", s=(6,)),
    "causal attention": model_of("y = Attention<is_causal=1>(x, x, x)"),
    "upper triangle": model_of("y = Trilu(x, k)", k=1),
    "lower triangle": model_of("y = Trilu<upper=0>(x)"),
    "mean": model_of("y = ReduceMean<keepdims=0>(x, a)", a=[1, -1]),
    "sum of no axes": model_of("y = ReduceSumSquare<noop_with_empty_axes=1>(x)"),
    "sum": model_of("y = ReduceSum(x, a)", a=[2]),
    "any": model_of("p = Greater(x, t) q = ReduceMax(p, a) y = Cast<to=1>(q)", t=1.0, a=[1]),
    "short integers": model_of("a = Cast<to=3>(x) b = Add(a, c) y = Cast<to=1>(b)", c=np.int8(127)),
    "even parts": model_of("a, b, c, y = Split<axis=1, num_outputs=4>(x)"),
    "part of a shape": model_of("s = Shape<start=1, end=-1>(x) y = Cast<to=1>(s)"),
    "allowzero": model_of("s = Shape(x) t = Transpose(x) y = Reshape<allowzero=1>(t, s)"),
    "pad of some axes": model_of('y = Pad(x, p, "", a)', p=[1, 0, 2, 3], a=[-1, 1]),
    "wrap": model_of('y = Pad<mode="wrap">(x, p)', p=[0, 0, 2, 1, 0, 0, 1, 3]),
    "sizes of some axes": model_of('y = Resize<axes=[3, 2]>(x, "", "", s)', s=[9, 4]),
    "scales of some axes": model_of('y = Resize<axes=[2], mode="linear">(x, "", s)', s=[2.0]),
    "softmax": model_of("y = Softmax<axis=1>(x)"),
    "squeezing": model_of("u = Unsqueeze(x, a) y = Squeeze(u, b)", a=[0, -1], b=[0]),
    "cast like": model_of("c = CastLike(k, x) y = Mul(x, c)", k=3),
    "pool": model_of("y = AveragePool<kernel_shape=[2, 2], dilations=[1, 1]>(x)"),
    "in a branch": model_of(
        "m = ReduceMax<keepdims=0>(x) c = Greater(m, z) y = If(c) <"
        "then_branch = a () => (float[] p) { p = Gelu(x) }, else_branch = b () => (float[] q) { q = Neg(x) }>",
        z=0.0,
    ),
}


@pytest.mark.parametrize("opset", [13, 11])
@pytest.mark.parametrize("name", CASES)
def test_a_lowered_node_computes_the_same_at_other_sizes(tmp_path, name, opset):
    model = lowered(CASES[name], opset, tmp_path)
    assert [entry.version for entry in model.opset_import] == [opset]
    for x in (noise(2, 4, 5, 6), noise(3, 4, 8, 6)):
        assert_close(run(model, x=x), run(CASES[name], x=x))


@pytest.mark.parametrize("length", ["h", 8])
def test_a_split_keeps_its_shorter_last_part(tmp_path, length):
    original = build(f"(float[n,4,{length},6] x) => (float[] y) {{ a, b, y = Split<axis=2, num_outputs=3>(x) }}")
    model, x = rewritten(original, lambda draft: draft.lower({"": 13}), tmp_path), noise(1, 4, 8, 6)
    assert_close(run(model, x=x), [x[:, :, 6:]])


def test_a_layer_norm_keeps_the_variance_beside_a_large_mean(tmp_path):
    model = lowered(model_of("y = LayerNormalization(x, s)", s=[1.0] * 6), 13, tmp_path)
    x = np.tile(np.float32([9999, 10001]), (1, 4, 1, 3))
    np.testing.assert_allclose(run(model, x=x)[0], x - 10000, atol=1e-3)


def test_a_grid_sample_gets_the_older_name_of_its_mode(tmp_path):
    original = model_of('y = GridSample<mode="cubic">(x, g)', 20, g=(2, 3, 3, 2))
    x = noise(2, 4, 5, 6)
    assert_close(run(lowered(original, 16, tmp_path), x=x), run(original, x=x))


def test_what_the_older_opset_has_is_left_as_it_is(tmp_path):
    original = model_of("a = LayerNormalization(x, s) y = Mish(a)", s=(6,))
    assert lowered(original, 19, tmp_path).graph == original.graph


def test_a_local_function_is_lowered_too_and_kept_if_it_needs_no_change(tmp_path):
    def with_a_function(body):
        return onnx.parser.parse_model(
            f"""<ir_version: 10, opset_import: ["" : 20, "my" : 1]>
            g (float[2,3] x) => (float[2,3] y) {{ y = my.Block(x) }}
            <domain: "my", opset_import: ["" : 20]> Block (a) => (b) {{ b = {body}(a) }}"""
        )

    kept, inlined = (rewritten(with_a_function(x), lambda d: d.lower({"": 17}), tmp_path) for x in ("Tanh", "Mish"))
    assert (operators(kept), kept.functions[0].opset_import[0].version) == (["Block"], 17)
    x = noise(2, 3)
    assert_close(run(inlined, x=x), [x * np.tanh(np.log1p(np.exp(x)))])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (model_of("[warp] y = GridSample(x, g)", g=(2, 3, 3, 2)), "GridSample node warp has no equivalent in opset 13"),
        (model_of('y = Resize<mode="linear", antialias=1>(x, "", s)', s=[1, 1, 0.5, 0.5]), "attribute antialias"),
        (
            model_of("s = Shape<start=2, end=3>(x) b = Mod(s, k) y = ReduceMax(x, b)", k=[3]),
            "axes that only a run knows",
        ),
        (model_of("y = AveragePool<kernel_shape=[2, 2], dilations=[2, 2]>(x)"), "attribute dilations"),
    ],
)
def test_a_node_without_an_equivalent_is_named(tmp_path, model, cause):
    with pytest.raises(CannotRewrite, match=cause):
        lowered(model, 13, tmp_path)


def test_a_raised_resize_keeps_its_coordinates(tmp_path):
    original = model_of(
        'a = Resize<mode="linear">(x, s) b = Softmax<axis=2>(a) y = Unsqueeze<axes=[0]>(b)', 10, s=[1, 1, 2, 1.5]
    )
    model, x = rewritten(original, lambda draft: draft.raise_to(13), tmp_path), noise(1, 4, 3, 6)
    assert_close(run(model, x=x), run(original, x=x))
