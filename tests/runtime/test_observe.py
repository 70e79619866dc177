from dataclasses import replace

import numpy as np
import pytest

import onnxscan
from onnxscan.graph.ir import TensorType
from onnxscan.ops.entry import OPERATORS
from tests.support import MODELS, build, cli, codes, one, save, shapes

SELECT = build(
    "(float[n] x) => (float y) { i = NonZero(x) t = Transpose(i) f = Cast<to=1>(t) y = MatMul(f, w) }", w=(1, 500)
)


def test_a_sample_settles_data_dependent_shapes(tmp_path):
    path = save(SELECT, tmp_path)
    np.savez(tmp_path / "sample.npz", np.array([1.0, 0, 2, 0, 3]))
    before = sorted(tmp_path.iterdir())
    report = onnxscan.scan(path, sample=tmp_path / "sample.npz")
    assert report.complete is True
    assert report.totals.macs == 3 * 500
    assert report.inputs[0].shape == (5,)
    assert (codes(report), sorted(tmp_path.iterdir())) == (["from_run"], before)


def test_seeded_ids_masks_and_lengths_are_valid():
    graph = """(int64[2,50] ids, int64[2,50] attention_mask, int64[1] lengths) => (float e, int64 n, float y) {
        e = Gather(table, ids) n = NonZero(attention_mask) y = ConstantOfShape(lengths) }"""
    report = onnxscan.scan(build(graph, table=(3, 4)), run=True)
    assert [output.shape for output in report.outputs] == [(2, 50, 4), (2, 100), (50,)]


def test_a_run_works_over_a_size_that_the_file_fixes():
    report = onnxscan.scan(MODELS / "unet3d.mxnet.onnx", (2, 1, 4, 4, 4), run=True)
    assert (report.outputs[0].shape, codes(report)) == ((2, 2, 4, 4, 4), [])


def test_a_contradiction_is_reported_and_the_real_shape_wins(monkeypatch):
    monkeypatch.setitem(OPERATORS, "Relu", replace(OPERATORS["Relu"], shape=lambda op: [TensorType(1, (7,))]))
    report = onnxscan.scan(one("Relu(x)", (3,)), run=True)
    assert (codes(report), report.totals.flops) == (["shape_contradiction"], 3)


def test_a_failed_run_leaves_the_static_report(tmp_path):
    model = build("(int64[1] x) => (float y) { [lookup] y = Gather(table, x) }", table=(3, 4))
    np.savez(tmp_path / "s.npz", x=[99])
    result = cli(save(model, tmp_path), "--sample", tmp_path / "s.npz")
    assert result.exit_code == 1
    assert "Total params:        12" in result.stdout
    assert "lookup" in result.stderr


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"a": [1], "b": [2]}, "no array for x. It holds: a, b"),
        ({"x": [[1]]}, "has rank 1"),
        (MODELS / "lstm.mxnet.onnx", "not an .npz"),
    ],
)
def test_wrong_samples(sample, message):
    with pytest.raises(onnxscan.UsageError, match=message):
        onnxscan.scan(SELECT, sample=sample)


def test_the_seeded_lengths_of_a_cached_attention_are_those_of_a_full_cache():
    graph = """(float[1,1,64] x, float[1,2,6,8] k, float[1,2,6,8] v, int32[1] last, int32 total) => (float[] y) {
        y, k2, v2 = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(x, "", "", k, v, last, total)
        n = Cast<to=7>(last) e = ConstantOfShape(n) }"""
    report = onnxscan.scan(build(graph), run=True)
    assert (shapes(report)["k2"], shapes(report)["e"], report.totals.macs) == ((1, 2, 7, 8), (6,), 4 * 7 * 16)
    assert "shape_contradiction" not in codes(report)
