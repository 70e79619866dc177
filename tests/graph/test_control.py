import numpy as np
import pytest

import onnxscan
from tests.support import build, codes, real_shapes, shapes

BRANCHES = """y = If<
    then_branch = a () => (float t) { t = MatMul(x, small) },
    else_branch = b () => (float e) { h = MatMul(x, wide) e = MatMul(h, back) }>(c)"""
WEIGHTS = {"small": (6, 2), "wide": (6, 10), "back": (10, 2)}


def test_an_unknown_condition_costs_the_dearer_branch():
    report = onnxscan.scan(build(f"(float[3,6] x, bool c) => (float y) {{ {BRANCHES} }}", **WEIGHTS))
    assert (report.totals.macs, report.totals.params, report.outputs[0].shape) == (180 + 60, 12 + 60 + 20, (3, 2))
    assert report.complete is True
    assert codes(report) == ["worst_case_branch"]


@pytest.mark.parametrize(("batch", "macs"), [(1, 12), (3, 240)])
def test_a_condition_on_a_shape_costs_its_branch(batch, macs):
    graph = f"(float[n,6] x) => (float y) {{ s = Size(x) c = Equal(s, six) {BRANCHES} }}"
    report = onnxscan.scan(build(graph, six=6, **WEIGHTS), dims={"n": batch})
    assert (report.totals.macs, report.totals.params, codes(report)) == (macs, 92, [])


def test_an_uncounted_branch_may_be_the_dearer():
    graph = "(float[3,6] x, bool c) => (float y) { " + BRANCHES.replace("MatMul(x, small)", "my.Odd(x)") + " }"
    report = onnxscan.scan(build(graph, **WEIGHTS))
    assert report.complete is False
    assert report.totals.macs == 240


def loop(body, inputs="", limit="n", **stored):
    graph = f"""(float[2,4] x {inputs}) => (float[?,?] y, float[?,?,?] all) {{
        y, all = Loop<body = b (int64 i, bool go, float[?,?] s) => (bool on, float[?,?] next, float[?,?] each) {{
            {body} each = Relu(x) }}>({limit}, yes, x) }}"""
    return build(graph, yes=True, w=(4, 4), **stored)


@pytest.mark.parametrize(
    ("model", "macs"),
    [
        (loop("on = Identity(go) next = MatMul(s, w)", n=5), 5 * 32),
        (loop("on = Identity(go) m = MatMul(s, w) next = Concat<axis=0>(m, x)", n=3), (2 + 4 + 6) * 16),
        (loop("on = Less(i, two) next = MatMul(s, w)", limit='""', two=2), 3 * 32),
        (loop("on = Less(i, two) next = MatMul(s, w)", n=100, two=2), 3 * 32),
    ],
)
def test_loops_cost_their_passes(model, macs):
    report = onnxscan.scan(model)
    assert report.totals.macs == macs
    assert report.totals.params == 16
    assert report.complete is True
    assert real_shapes(model).items() <= shapes(report).items()
    assert sum(node.macs for node in report.nodes) == macs


def test_a_long_loop_is_multiplied_and_an_endless_one_is_uncounted():
    body = "on = Identity(go) next = MatMul(s, w)"
    assert onnxscan.scan(loop(body, n=10**12)).totals.macs == 32 * 10**12
    assert onnxscan.scan(loop(body, n=0)).totals.macs == 0
    assert not onnxscan.scan(loop(body, limit='""')).complete


def test_a_trip_count_from_data_is_uncounted_until_it_is_run():
    model = loop("on = Identity(go) next = MatMul(s, w)", inputs=", int64 n")
    report = onnxscan.scan(model)
    assert report.complete is False
    assert codes(report) == ["unknown_trip_count"]
    assert report.totals.params == 16
    assert (report.outputs[1].shape, report.nodes[-1].macs) == ((None, 2, 4), None)
    report = onnxscan.scan(model, sample={"x": np.ones((2, 4)), "n": np.array(7)})
    assert report.complete is True
    assert report.totals.macs == 7 * 32
    assert report.outputs[1].shape == (7, 2, 4)


def test_a_run_shows_the_branch():
    model = build(f"(float[3,6] x, bool c) => (float y) {{ {BRANCHES} }}", **WEIGHTS)
    assert onnxscan.scan(model, sample={"x": np.ones((3, 6)), "c": np.array(True)}).totals.macs == 36


def test_scan_over_stacked_weights():
    graph = """(float[2,4] x) => (float y, float all) { y, all = Scan<num_scan_inputs=1, scan_output_axes=[1],
        body = b (float[2,4] s, float[4,4] w) => (float[2,4] next, float[2,4] each) {
            next = MatMul(s, w) each = Relu(next) }>(x, stack) }"""
    model = build(graph, stack=(3, 4, 4))
    report = onnxscan.scan(model)
    assert (report.totals.macs, report.totals.params) == (3 * 32, 48)
    assert real_shapes(model).items() <= shapes(report).items()


def test_an_inner_trip_count_that_is_the_outer_index():
    inner = """on = Identity(go) next = Loop<body = c (int64 j, bool g, float[2,4] u) => (bool h, float[2,4] v) {
        h = Identity(g) v = MatMul(u, w) }>(i, yes, s)"""
    report = onnxscan.scan(loop(inner, n=4))
    assert report.totals.macs == (0 + 1 + 2 + 3) * 32
    assert report.complete is True
    assert codes(report) == []


CHOICE = """on = Identity(go) next = If<then_branch = a () => (float[2,4] t) { t = MatMul(s, w) },
    else_branch = b () => (float[2,4] e) { e = Relu(s) }>(c)"""


def test_a_branch_that_the_index_chooses():
    report = onnxscan.scan(loop(f"c = Less(i, two) {CHOICE}", n=5, two=2))
    assert (report.totals.macs, codes(report)) == (2 * 32, [])


def test_a_branch_in_a_loop_that_the_data_chooses():
    assert onnxscan.scan(loop(CHOICE, inputs=", bool c", n=10**12)).totals.macs == 32 * 10**12
    report = onnxscan.scan(loop(CHOICE, inputs=", bool c", n=5), sample={"x": np.ones((2, 4)), "c": np.array(False)})
    assert report.totals.macs == 0
    assert "worst_case_branch" not in codes(report)


def test_a_long_loop_with_a_branch_leaves_room_to_follow_a_later_one():
    graph = f"""(float[2,4] x) => (float[?,?] z) {{
        y = Loop<body = b (int64 i, bool go, float[2,4] s) => (bool on, float[2,4] next) {{
            c = Less(i, n) {CHOICE} }}>(n, yes, x)
        z = Loop<body = d (int64 j, bool g, float[?,?] u) => (bool h, float[?,?] v) {{
            h = Identity(g) m = MatMul(u, w) v = Concat<axis=0>(m, x) }}>(two, yes, y) }}"""
    report = onnxscan.scan(build(graph, yes=True, w=(4, 4), n=50_000, two=2))
    assert report.totals.macs == 50_000 * 32 + (2 + 4) * 16
    assert report.complete is True
