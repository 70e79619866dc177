"""Dimensions that are declared open, and are not."""

import pytest

import onnxscan
from tests.support import build, check_by_tables, codes

BATCH = build("(float[batch,6,4] x) => (float[batch,6,4] y) { a = Relu(x) y = Reshape(a, s) }", s=[1, 6, -1])
LENGTH = build("(float[length,16] x) => (float[length,4,4] y) { y = Reshape(x, s) }", s=[22, -1, 4])


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (BATCH, "batch is declared open, but Reshape node y holds it at 1, with the constant s = [1, 6, -1]"),
        (LENGTH, "length is declared open, but Reshape node y holds it at 22"),
        (build("(float[n,6] x) => (float[1,6] y) { y = Reshape(x, s) }", s=[1, -1]), "holds it at 1"),
        (build("(float[n,2,3] x) => (float[n,6] y) { y = Reshape(x, s) }", s=[4, -1]), "holds it at 4"),
        (build("(float[n,6] x) => (float[] y) { y = Reshape(x, s) }", s=[3, 2]), "Other sizes do not run"),
        (
            build(
                "(float[n,1,4] x) => (float[n,4] y) { s = Shape<start=2>(x) "
                "t = Concat<axis=0>(c, s) y = Reshape(x, t) }",
                c=[1],
            ),
            "the constant c = [1]",
        ),
        (
            build("(float[1,t,2] x) => (float[] y) { a = Flatten(x) y = MatMul(a, w) }", w=(48, 3)),
            "MatMul node y holds it at 24, with the constant w of 48x3",
        ),
        (
            build('(float[1,1,4,w] x) => (float[1,1,4,w] y) { y = Resize(x, "", "", s) }', s=[1, 1, 4, 40]),
            "Resize node y holds it at 40",
        ),
        (
            build(
                """(float[1,1,w] x) => (float[1,1,w] y) {
                a = MaxPool<kernel_shape=[2], strides=[2]>(x) y = Resize(a, "", "", s) }""",
                s=[1, 1, 40],
            ),
            "holds it at 40, with the constant s = [1, 1, 40]. Other sizes give an output that contradicts",
        ),
        (build("(float[batch,4] x) => (float[4] y) { y = Squeeze(x, a) }", a=[0]), "Squeeze node y takes it only at 1"),
        (build("(float[batch,4] x) => (float[4] y) { y = Squeeze<axes=[0]>(x) }", 11), "takes it only at 1"),
        (
            build("(float[batch,2,3,4] x) => (float[] y) { y = RotaryEmbedding(x, c, c) }", 23, c=(1, 3, 2)),
            "batch is declared open, but RotaryEmbedding node y",
        ),
    ],
)
def test_the_node_and_the_constant_are_named(model, said):
    [finding] = check_by_tables(model).findings
    assert (finding.code, finding.nodes) == ("baked_size", ("y",))
    assert said in finding.message


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(build("(float[1,n] x) => (float[] y) { y = Reshape(x, s) }", s=[-1, 16]), id="a step"),
        pytest.param(
            build("(float[1,n] x) => (float[1,n] y) { y = Slice(x, a, b, c) }", a=[0], b=[50], c=[1]), id="a maximum"
        ),
        pytest.param(build("(float[1,n] x, float[1,m] z) => (float[] y) { y = Add(x, z) }"), id="tied"),
        pytest.param(
            build("(float[1,n] x, bool[1,m] mask) => (float[] y) { y = Where(mask, x, filler) }", filler=-1e4),
            id="tied, at a node with a constant",
        ),
        pytest.param(build("(float[n,1,4] x) => (float[] y) { y = Squeeze(x, a) }", a=[1]), id="another axis squeezed"),
        pytest.param(
            build('(float[1,1,w] x) => (float[1,1,40] y) { y = Resize(x, "", "", s) }', s=[1, 1, 40]),
            id="resized on purpose",
        ),
        pytest.param(build("(float[2,n] x) => (float[] y) { y = MatMul(x, w) }", w=(7, 3)), id="a layer's width"),
        pytest.param(build("(float[n,6] x) => (float[1,1,6] y) { y = Reshape(x, s) }", s=[-1, 1, 6]), id="stale"),
        pytest.param(
            build("(float[1,1,h,h] x) => (float[1,1,h,h] y) { y = MaxPool<kernel_shape=[2,2]>(x) }"),
            id="careless names",
        ),
    ],
)
def test_what_is_no_baked_size(model):
    assert check_by_tables(model).findings == ()


def test_a_squeeze_without_axes_takes_a_batch_of_one_away():
    model = build("(float[batch,4,1] x) => (float[] z) { y = Squeeze(x) z = Softmax<axis=1>(y) }")
    [finding] = check_by_tables(model, dims={"batch": 8}).findings
    assert (finding.code, finding.nodes) == ("baked_size", ("y",))
    assert check_by_tables(model).failed_on == ("does_not_run", "baked_size")


def test_a_gemm_takes_a_squeezed_batch_as_one_row():
    model = build("(float[batch,4,1] x) => (float[] z) { y = Squeeze(x) z = Gemm(y, w) }", w=(4, 2))
    result = onnxscan.check(model)
    assert (result.findings, result.ran) == ((), ({"batch": 1}, {"batch": 2}))


def test_a_size_is_held_behind_a_stride():
    pool = "a = MaxPool<kernel_shape=[4], strides=[4]>(x)"
    model = build(f"(float[1,2,length] x) => (float[] y) {{ {pool} y = Add(a, table) }}", table=(1, 2, 10))
    [finding] = check_by_tables(model).findings
    assert (finding.code, "holds it at 40 to 43" in finding.message) == ("baked_size", True)


@pytest.mark.parametrize("batch", [2, 8])
def test_a_batch_of_one_that_is_only_broadcast_hides_nothing(batch):
    model = build("(float[batch,4] x) => (float[] y) { y = Add(x, state) }", state=(batch, 4))
    [finding] = check_by_tables(model).findings
    assert (finding.code, f"holds it at {batch}," in finding.message) == ("baked_size", True)


def test_a_size_is_held_in_the_branch_of_a_flag():
    held, free = "p () => (float[] a) { a = Reshape(x, s) }", "q () => (float[] b) { b = Neg(x) }"
    for first, second in ((held, free), (free, held)):
        text = f"(float[batch,4] x, bool c) => (float[] y) {{ y = If<then_branch={first}, else_branch={second}>(c) }}"
        assert check_by_tables(build(text, s=[1, 4])).failed_on == ("baked_size",)


def test_a_scan_takes_the_size_that_works():
    report = onnxscan.scan(LENGTH)
    assert (report.assumed_dims, codes(report)) == ({"length": 22}, [])


def test_a_size_that_contradicts_the_declared_output_is_invalid():
    assert [row.valid for row in onnxscan.sweep(BATCH, dims={"batch": [1, 2]}).rows] == [True, False]
    result = onnxscan.fit(BATCH, "batch", target="t4")
    assert (result.dims, result.limited_by) == ({"batch": 1}, "model")
    [note] = onnxscan.scan(BATCH, dims={"batch": 2}).diagnostics
    assert (note.code, note.node) == ("baked_size", "y")
    assert "the output y is 1x6x8, and not [batch, 6, 4]" in note.message
    assert check_by_tables(BATCH, dims={"batch": 2}).findings[0].code == "baked_size"
