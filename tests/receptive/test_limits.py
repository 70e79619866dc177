"""Large cases either have a result, or a diagnostic that names the limit."""

import numpy as np

import onnxscan
from tests.support import build

RESIZE = 'Resize<mode="linear", coordinate_transformation_mode="align_corners">'


def upsampled_twice(length):
    graph = f'(float[1,1,{length}] x) => (float[] y) {{ [up] a = {RESIZE}(x, "", s) y = {RESIZE}(a, "", s) }}'
    return onnxscan.scan(build(graph, s=[1.0, 1.0, 2.0]), receptive_field=True)


def test_periods_that_are_longer_than_the_map_are_not_spelled_out():
    # Two neighbours lie less than one input apart, so together they blend 3 at most.
    report = upsampled_twice(4096)
    assert (report.receptive_field.size, report.nodes[0].remaining_field) == ((3,), (3,))
    assert report.receptive_field.box([4 * 4096 - 1]) == ((4095, 4096),)


def test_a_window_of_too_many_phases():
    report = upsampled_twice(100_000)
    [note] = report.diagnostics
    assert (report.receptive_field, note.code, note.node) == (None, "unknown_receptive_field", "up")
    assert "more than 65,536 phases" in note.message


def test_too_many_inputs():
    names = [f"x{number}" for number in range(130)]
    inputs = ", ".join(f"float[1,1,8] {name}" for name in names)
    model = build(f"({inputs}) => (float[] y) {{ s = Sum({', '.join(names)}) y = Conv(s, w) }}", w=(1, 1, 3))
    report = onnxscan.scan(model, receptive_field=True)
    assert [(field.input, field.size) for field in report.receptive_fields] == [(name, (3,)) for name in names[:128]]
    [note] = report.diagnostics
    assert "Only 128 inputs" in note.message
    assert "x128" in note.message


def test_a_weight_of_too_many_steps():
    steps = " ".join(f"w{n + 1} = Transpose(w{n})" for n in range(201))
    graph = f"(float[1,2] x) => (float[] y) {{ {steps} [near] a = MatMul(x, w200) [far] y = MatMul(a, w201) }}"
    report = onnxscan.scan(build(graph, w0=np.eye(2, dtype=np.float32)), sparsity=True)
    [note] = [note for note in report.diagnostics if note.code == "unknown_sparsity"]
    assert note.node == "far"
    assert "more than 200 steps" in note.message
