"""The rounding on the CPU, which `precision` and `compare` share."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

import onnxscan
from tests.precision.cases import all_in_float16, between_matmuls, normal, rms_norm, with_peak
from tests.support import build, cli, one, save

STEPS = [
    "Add({0}, {1})",
    "Sub({0}, {1})",
    "Mul({0}, {1})",
    "Mul({0}, scale)",
    "Relu({0})",
    "Neg({0})",
    "MatMul({0}, w)",
]


@st.composite
def small_graphs(draw):
    """A matmul has two terms, so that it does not matter in which type they are summed."""
    names, lines = ["x"], []
    for number in range(draw(st.integers(2, 7))):
        step = draw(st.sampled_from(STEPS)).format(names[-1], draw(st.sampled_from(names)))
        names.append(f"t{number}")
        lines.append(f"{names[-1]} = {step}")
    scale = draw(st.sampled_from([1e-4, 0.3, 700.0]))
    return build(
        f"(float[16,2] x) => (float[16,2] y) {{ {' '.join(lines)} y = Neg({names[-1]}) }}", w=(2, 2), scale=scale
    )


@settings(max_examples=20, derandomize=True, deadline=None)
@given(small_graphs(), st.sampled_from([1e-3, 1, 100]))
def test_the_simulation_gives_the_bits_of_the_reference_evaluator(model, scale):
    narrow, x = all_in_float16(model), normal(16, 2, scale=scale)
    with np.errstate(all="ignore"):
        (y,) = ReferenceEvaluator(narrow).run(None, {"x": x})
    comparison = onnxscan.compare(narrow, {"x": x, "y": y}, atol=0, rtol=0)
    assert comparison.failed_on == (() if y.any() and np.isfinite(y).any() else ("not_compared",))


def test_compare_sees_an_overflow_and_names_where_it_starts():
    comparison = onnxscan.compare(rms_norm(), all_in_float16(rms_norm()), sample=with_peak(1000))
    assert not comparison.agree
    assert comparison.first_divergence == "square"
    assert "computed as on a GPU" in comparison.notes[0]


def test_a_harmless_float16_model_with_float32_ends_agrees():
    comparison = onnxscan.compare(rms_norm(), all_in_float16(rms_norm()))
    assert comparison.agree
    assert comparison.outputs[0].rtol == 1e-2


def test_bfloat16_has_a_tolerance_of_its_own():
    model = between_matmuls("narrow = Cast<to=16>(a) square = Mul(narrow, narrow) b = Cast<to=1>(square)")
    comparison = onnxscan.compare(between_matmuls("b = Mul(a, a)"), model)
    assert comparison.agree
    assert comparison.outputs[0].rtol == 8e-2
    assert comparison.outputs[0].max_abs_error > 2**-9


@pytest.mark.parametrize(("dtype", "times"), [("float16", 1), ("float32", 0)])
def test_a_prediction_in_a_narrow_type_points_to_precision(dtype, times, tmp_path):
    path = save(one("MatMul(x, w)", (4, 8), w=(8, 8)), tmp_path)
    assert cli(path, "--target", "t4", "--dtype", dtype, columns=300).stdout.count("onnxscan precision") == times


@pytest.mark.parametrize(
    ("shape", "axes", "is_finite"),
    [
        ((1, 2, 256, 256), [2, 3], False),
        ((256, 256, 2), [0, 1], False),
        ((2, 65536, 2), [1], True),
        ((1, 2, 255, 255), [2, 3], True),
    ],
)
def test_a_mean_stores_its_count_over_the_first_or_the_last_axes(shape, axes, is_finite):
    """255 × 255 is below 65,504, and 256 × 256 is not."""
    result = onnxscan.precision(one("ReduceMean(x, axes)", shape, axes=axes), sample={"x": np.ones(shape, np.float32)})
    assert (result.error is not None, result.safe) == (is_finite, is_finite)


def test_a_mean_stores_its_sum():
    """1,000 terms of 100 come to 100,000."""
    sample = {"x": np.full((1, 1000), 100, np.float32)}
    [cause] = onnxscan.precision(one("ReduceMean(x, axes)", (1, 1000), axes=[1]), sample=sample).causes
    assert (cause.kind, cause.magnitude) == ("overflow", pytest.approx(100_000))


@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
@pytest.mark.parametrize(("direction", "count"), [("forward", 1), ("reverse", 1), ("bidirectional", 2)])
def test_a_cell_that_is_computed_by_steps_is_the_same_cell(cell, gates, direction, count):
    stored = {
        "w": normal(count, gates * 3, 4),
        "r": normal(count, gates * 3, 3, scale=0.3),
        "b": normal(count, gates * 6),
    }
    call = f'{cell}<hidden_size=3, direction="{direction}">(x, w, r, b, lengths)'
    model = one(call, (5, 2, 4), outputs="y, h", lengths=np.int32([5, 3]), **stored)
    assert 0 < onnxscan.precision(model).error < 0.005


def test_a_cell_loses_a_slow_change_of_its_state():
    """With all gates open, the state rises by 2^-12 in each step. From 0.5 on, that is half a step of float16."""
    bias = np.float32([[20, 20, 20, 2**-12, 0, 0, 0, 0]])
    zeros = np.zeros((1, 4, 1), np.float32)
    text = "(float[4096,1,1] x) => (float[1,1,1] c) { y, h, c = LSTM<hidden_size=1>(x, w, w, b) }"
    assert onnxscan.precision(build(text, w=zeros, b=bias)).error == pytest.approx(0.5, abs=0.001)


def test_a_running_sum_needs_no_rank_that_onnxruntime_can_infer():
    text = "(float[n,1,4] x) => (float[] y) { a = Squeeze(x) y = CumSum(a, last) }"
    sample = {"x": np.arange(8, dtype=np.float32).reshape(2, 1, 4)}
    assert onnxscan.precision(build(text, last=-1), sample=sample).error == 0
