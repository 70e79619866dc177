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
    assert onnxscan.compare(narrow, {"x": x, "y": y}, atol=0, rtol=0).agree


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
