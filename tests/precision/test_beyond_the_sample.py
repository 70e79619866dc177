"""The written file is held against other sizes and inputs than it was made with."""

import numpy as np
import pytest

import onnxscan
from tests.precision.cases import between_matmuls, checked, named, normal, true_error
from tests.support import build

RATES = (10_000 ** -(np.arange(8) / 8)).astype(np.float32)[None]
STORED = {"w": normal(8, 8, scale=0.3), "rates": RATES, "first": [0], "second": [1], "zero": 0, "unit": 1}
LENGTH = "length = Shape<end=1>(x)"


def written_and_causes(model, sample, folder):
    result = onnxscan.precision(model, sample=sample, write=folder / "out.onnx")
    return checked(result.written), [cause.kind for cause in result.causes]


@pytest.mark.parametrize(
    "positions",
    [
        "n = Squeeze(length) r = Range(zero, n, unit) u = Unsqueeze(r, second) p = Cast<to=1>(u)",
        "u = Slice(table, first, length) p = Cast<to=1>(u)",
        "ones = ConstantOfShape<value=float[1]{1}>(length) r = CumSum(ones, zero) p = Unsqueeze(r, second)",
    ],
    ids=["a range", "a buffer", "a running sum"],
)
def test_positions_stay_wide(positions, tmp_path):
    text = f"""(float[n,8] x) => (float[n,8] y) {{
        {LENGTH} {positions} angles = Mul(p, rates) wave = Cos(angles) a = MatMul(x, w) y = Mul(a, wave) }}"""
    model = named(build(text, table=np.arange(4096)[:, None], **STORED))
    written, causes = written_and_causes(model, {"x": normal(16, 8)}, tmp_path)
    assert "position" in causes
    assert true_error(model, written, {"x": normal(4000, 8)}) < 0.002


def test_rates_that_are_expanded_to_the_batch_stay_wide(tmp_path):
    text = f"""(float[n,8] x, int64[n,1,1] ids) => (float[n,n,8] y) {{
        {LENGTH} shape = Concat<axis=0>(length, second, second) all = Expand(rates, shape) p = Cast<to=1>(ids)
        angles = MatMul(p, all) wave = Sin(angles) a = MatMul(x, w) y = Mul(a, wave) }}"""
    model, ids = named(build(text, **STORED)), np.arange(16).reshape(16, 1, 1)
    written, _ = written_and_causes(model, {"x": normal(16, 8), "ids": ids}, tmp_path)
    assert true_error(model, written, {"x": normal(16, 8), "ids": ids + 3000}) < 0.002


@pytest.mark.parametrize(
    "mean",
    [
        "m = ReduceMean(x, second)",
        "total = ReduceSum(x, second) length = Shape<start=1, end=2>(x) n = Cast<to=1>(length) m = Div(total, n)",
    ],
    ids=["a mean", "a sum and a length"],
)
@pytest.mark.parametrize("batch", [1, 2])
def test_a_count_that_can_grow_stays_wide(mean, batch, tmp_path):
    model = named(build(f"(float[b,n,8] x) => (float[b,1,8] y) {{ {mean} y = MatMul(m, w) }}", **STORED))
    written, causes = written_and_causes(model, {"x": normal(batch, 16, 8) + 1}, tmp_path)
    assert set(causes) == {"count"}
    assert true_error(model, written, {"x": normal(1, 70_000, 8) + 1}) < 0.002


@pytest.mark.parametrize(
    "nodes",
    [
        pytest.param("a = MatMul(x, w) y = ReduceMean(a, second)", id="a mean over the channels"),
        pytest.param(
            f"{LENGTH} p = Slice(table, first, length) a = Concat<axis=1>(x, p) y = ReduceMean(a, first)",
            id="a length with a maximum",
        ),
        pytest.param("a = MatMul(x, w) y = Sin(a)", id="a sine as an activation"),
        pytest.param("s = Shape<start=1>(x) f = Cast<to=1>(s) a = MatMul(x, w) y = Div(a, f)", id="a fixed size"),
    ],
)
def test_what_cannot_grow_is_safe(nodes):
    assert onnxscan.precision(build(f"(float[n,8] x) => (float[] y) {{ {nodes} }}", table=(512, 8), **STORED)).safe


def either(condition):
    branches = """then_branch = p () => (float[4,8] back) { back = Sub(shifted, offset) },
        else_branch = q () => (float[4,8] positive) { positive = Relu(a) }"""
    return f"shifted = Add(a, offset) b = If<{branches}>({condition})"


def test_the_other_branch_of_a_flag_is_run():
    model = between_matmuls(either("flag"), ", bool flag", offset=3000.0)
    result = onnxscan.precision(model, sample={"x": normal(4, 8), "flag": np.array(False)})
    assert (result.error > 0.1, result.keep) == (True, ("shifted", "back"))
    assert "It was also run with flag=true." in result.notes


def test_a_branch_that_no_sample_takes_stays_wide_with_what_only_it_reads(tmp_path):
    decision = "peak = ReduceMax<keepdims=0>(x) loud = Greater(peak, five)"
    model = between_matmuls(f"{decision} {either('loud')}", offset=3000.0, five=5.0)
    result = onnxscan.precision(model, sample={"x": normal(4, 8)}, write=tmp_path / "out.onnx")
    assert (result.safe, result.keep) == (False, ("shifted", "back"))
    assert "No sample took the branch" in result.notes[0]
    assert true_error(model, checked(result.written), {"x": normal(4, 8, scale=5)}) < 0.002


def test_an_overflow_that_the_output_hides_is_a_cause():
    result = onnxscan.precision(between_matmuls("big = Mul(a, up) b = Tanh(big)", up=60_000.0))
    assert (result.error < 0.001, result.safe, [cause.node for cause in result.causes]) == (True, False, ["big"])


def test_a_detector_that_finds_nothing_is_not_safe():
    text = "(float[9] x) => (float[n] y) { a = Neg(x) kept = Greater(a, high) y = Compress(a, kept) }"
    assert onnxscan.precision(build(text, high=50.0)).failed_on == ("not_compared",)
