"""Exports that run and are wrong, and their healthy look-alikes."""

import numpy as np
import pytest

from tests.support import build, check_by_tables, one

NORM = "(x, s, s, s, s)"
DROPOUT = "Dropout(x, ratio, training)"


def filtered(last, **stored):
    text = f"(float[9] x) => (float[] y) {{ kept = Greater(x, half) left = Compress(x, kept) {last} }}"
    return build(text, half=0.5, **stored)


def in_a_branch(nodes):
    branches = f"then_branch = p () => (float[] a) {{ {nodes} }}, else_branch = q () => (float[] b) {{ b = Neg(x) }}"
    return f"(float[4] x, bool c) => (float[] y) {{ y = If<{branches}>(c) }}"


@pytest.mark.parametrize(
    ("model", "code", "node"),
    [
        (one(f"BatchNormalization<training_mode=1>{NORM}", (3, 2), outputs="y, m, v", s=(2,)), "training_mode", "y"),
        (one(f"BatchNormalization{NORM}", (3, 2), 9, outputs="y, a, b, c, d", s=(2,)), "training_mode", "y"),
        (
            build(
                """(float[1,10] x) => (float[] y) { a = Reshape(x, maps)
                b, m, v = BatchNormalization<training_mode=1>(a, s, s, s, s) y = Reshape(b, flat) }""",
                maps=[1, 2, 5],
                flat=[1, 10],
                s=(2,),
            ),
            "training_mode",
            "b",
        ),
        (one(DROPOUT, (4,), ratio=0.5, training=True), "training_mode", "y"),
        (build(in_a_branch(f"a = {DROPOUT}"), ratio=0.5, training=True), "training_mode", "a"),
        (one("Relu(example)", (4,), example=(4,)), "constant_output", "y"),
        (build("() => (float[] y) { y = Relu(example) }", example=(4,)), "constant_output", "y"),
        (
            build("(float[4] x, float[4] z) => (float[] y, float[] v) { y = Neg(x) v = Neg(example) }", example=(4,)),
            "constant_output",
            "v",
        ),
        (build("(float[4] x) => (float[] y) { r = RandomNormalLike(x) y = Add(x, r) }"), "random_output", "r"),
        (build("() => (float[] y) { y = RandomUniform<shape=[2]>() }"), "random_output", "y"),
        (build(in_a_branch("a = RandomUniformLike(x)")), "random_output", "a"),
        (filtered("y, at = TopK(left, k)", k=[3]), "fails_on_some_data", "y"),
        (filtered("y = Gather(left, i)", i=0), "fails_on_some_data", "y"),
        (filtered("y = Reshape(left, s)", s=[2, 2]), "fails_on_some_data", "y"),
    ],
)
def test_it_is_found_with_its_node_and_a_fix(model, code, node):
    result = check_by_tables(model)
    [finding] = result.findings
    assert (finding.code, finding.nodes, bool(finding.fix)) == (code, (node,), True)
    assert result.passed is (code in ("random_output", "fails_on_some_data"))


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(one(f"BatchNormalization<training_mode=0>{NORM}", (3, 2), s=(2,)), id="evaluation"),
        pytest.param(
            build(
                """(float[2,1,5] x) => (float[] y) { a = Reshape(x, merged)
                b, m, v = BatchNormalization<training_mode=1>(a, s, s, s, s) y = Reshape(b, split) }""",
                merged=[1, 2, 5],
                split=[2, 1, 5],
                s=(2,),
            ),
            id="an instance norm",
        ),
        pytest.param(one(DROPOUT, (4,), ratio=0.5, training=False), id="an idle dropout"),
        pytest.param(one(DROPOUT, (4,), ratio=0.0, training=True), id="a ratio of 0"),
        pytest.param(
            build(f"(float[4] x, bool training) => (float[] y) {{ y = {DROPOUT} }}", ratio=0.5), id="the caller's flag"
        ),
        pytest.param(
            build("(float[4] x) => (float[] y, float[] v) { y = Neg(x) v = Neg(anchors) }", anchors=(4,)), id="anchors"
        ),
        pytest.param(build("(float[4] x, float[4] z) => (float[] y) { y = Neg(x) }"), id="an unused input"),
        pytest.param(build("(float[n] x) => (float[] y) { s = Shape(x) y = ConstantOfShape(s) }"), id="from a shape"),
        pytest.param(build("(float[4] x) => (float[] y) { r = RandomNormalLike(x) y = Neg(x) }"), id="unused noise"),
        pytest.param(
            build("(float[4] x) => (float[] y) { r = RandomNormalLike(x) s = Shape(r) y = Reshape(x, s) }"),
            id="the shape of noise",
        ),
        pytest.param(filtered("n = Shape(left) k = Min(n, most) y, at = TopK(left, k)", most=[3]), id="a limited k"),
        pytest.param(filtered("y, at = TopK(x, k)", k=[3]), id="before the filter"),
        pytest.param(filtered("y = Reshape(left, s)", s=[-1, 1]), id="any length"),
        pytest.param(
            build("(float[2,2] x) => (float[] y) { a = Add(x, mask) y = Softmax(a) }", mask=np.float32([0, -np.inf])),
            id="a mask",
        ),
    ],
)
def test_what_is_no_fault(model):
    assert check_by_tables(model).findings == ()


@pytest.mark.parametrize("nodes", ["s = Shape(x) y = Reshape(example, s)", "y = CastLike(example, x)"])
def test_an_input_that_only_lends_its_shape_or_type_to_the_example_is_ignored(nodes):
    model = build(f"(float[2,4] x) => (float[] y) {{ {nodes} }}", example=(2, 4))
    assert check_by_tables(model).failed_on == ("constant_output",)


@pytest.mark.parametrize("step", ["v = Concat<axis=1>(w, w)", "v = Div(w, norm)"])
def test_an_infinity_is_followed_to_the_weight_that_is_made_of_it(step):
    stored = {"w": np.full((4, 4), np.inf, np.float32), "norm": 2.0}
    assert check_by_tables(
        build(f"(float[1,4] x) => (float[] y) {{ {step} y = MatMul(x, v) }}", **stored)
    ).failed_on == ("nan_weights",)
    assert check_by_tables(build(f"(float[1] x) => (float[] y) {{ {step} y = Sub(x, v) }}", **stored)).passed
