"""Files in int8, whose errors are measured again in plain sessions."""

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxscan
from onnxscan.commands.precision.reference_runs import ReferenceRuns
from tests.precision.cases import checked, named, normal
from tests.support import build, save

SAMPLE = {"x": normal(64, 16)}


@pytest.fixture
def path(tmp_path):
    """One channel that the middle layer reads is so large that the others fall between two steps. It meets zeros."""
    first, middle = normal(16, 16, seed=1), normal(16, 16, seed=2)
    first[:, 0], middle[0] = 1000 * first[:, 0], 0
    text = "(float[64,16] x) => (float[64,16] y) { a = MatMul(x, u) b = MatMul(a, v) y = MatMul(b, w) }"
    return save(named(build(text, u=first, v=middle, w=normal(16, 16, seed=3))), tmp_path)


def real_error(path, quantised, feeds=SAMPLE):
    sessions = (onnxruntime.InferenceSession(x, providers=["CPUExecutionProvider"]) for x in (path, quantised))
    expected, found = (session.run(None, feeds)[0] for session in sessions)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_the_printed_error_is_that_of_the_written_file(path, tmp_path):
    result = onnxscan.precision(path, dtype="int8", sample=SAMPLE, tolerance="5%", write=tmp_path / "out.onnx")
    assert (result.safe, result.passed, result.keep, result.layers[0].node) == (False, True, ("b",), "b")
    assert result.narrow_macs_share == pytest.approx(2 / 3)
    assert result.kept_error == pytest.approx(real_error(path, result.written), rel=1e-3)
    assert result.kept_error < 0.05 < 0.5 < result.error
    assert min(result.quantisation.latency_ms, result.quantisation.float32_latency_ms) > 0
    weights = [x for x in checked(result.written).graph.initializer if list(x.dims) == [16, 16]]
    assert sorted(x.data_type for x in weights) == [onnx.TensorProto.FLOAT, *[onnx.TensorProto.INT8] * 2]


def test_a_gpu_gets_a_form_that_stays_on_it(path, tmp_path):
    result = onnxscan.precision(
        path, dtype="int8", sample=SAMPLE, tolerance="5%", target="t4", write=tmp_path / "o.onnx"
    )
    assert result.quantisation.form == "static"
    assert onnxscan.check(result.written, target="t4", run=False, fail_on=["cpu_fallback"]).passed


def test_a_tolerance_that_no_layer_keeps_writes_nothing(path, tmp_path):
    result = onnxscan.precision(path, dtype="int8", sample=SAMPLE, tolerance="0.01%", write=tmp_path / "out.onnx")
    assert (result.passed, result.written, list(tmp_path.iterdir())) == (False, None, [path])


def test_a_search_that_runs_out_of_time_keeps_its_work(path, monkeypatch):
    monkeypatch.setattr(ReferenceRuns, "is_out_of_time", True)
    result = onnxscan.precision(path, dtype="int8", sample=SAMPLE, tolerance="5%")
    assert (result.keep, result.kept_error < 0.05) == (("a", "b"), True)
    assert "Only 0 of 3 layers were ranked in time" in result.notes[0]


def test_the_values_that_choose_a_branch_are_not_clipped(tmp_path):
    text = """(float[64,16] x) => (float[64,16] y) { a = MatMul(x, w) peak = ReduceMax<keepdims=0>(x)
        loud = Greater(peak, nine) y = If<then_branch = p () => (float[64,16] b) { b = Neg(a) },
        else_branch = q () => (float[64,16] c) { c = MatMul(a, w) }>(loud) }"""
    path = save(build(text, w=normal(16, 16), nine=9.0), tmp_path)
    result = onnxscan.precision(path, dtype="int8", sample=SAMPLE, tolerance="5%", write=tmp_path / "out.onnx")
    checked(result.written)
    assert real_error(path, result.written, {"x": 10 * SAMPLE["x"]}) < 0.05
