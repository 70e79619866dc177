"""Nothing is written unless it is proven, and the file keeps all that was not changed."""

import json

import numpy as np
import onnx
import pytest

import onnxscan
from onnxscan.edit.passes import cures
from onnxscan.edit.passes.batch import indexing
from onnxscan.edit.passes.opsets import writing_out
from tests.fix.drafts import assert_close, noise, run
from tests.support import build, cli, save

NORM = "(float[n,6] x) => (float[n,6] y) { a = Relu(x) [norm] b = LayerNormalization(a, s) y = Neg(b) }"


def refused(model, folder, **options):
    result = onnxscan.fix(model, write=folder / "out.onnx", **options)
    assert (result.passed, result.written, list(folder.iterdir())) == (False, None, [])
    return result.failures[0]


@pytest.fixture
def wrong_norm(monkeypatch):
    monkeypatch.setitem(writing_out._FORMULAS, "LayerNormalization", lambda build, op, x, s: [build("Mul", x, s)])


def test_a_wrong_pass_is_caught_at_its_node_and_leaves_no_file(tmp_path, wrong_norm):
    failure = refused(build(NORM, s=(6,)), tmp_path, opset=13)
    assert (failure.code, failure.nodes) == ("outputs_differ", ("norm",))


def test_a_wrong_pass_is_caught_in_a_branch_that_no_input_takes(tmp_path, wrong_norm):
    text = """(float[2,6] x) => (float[2,6] y) { m = ReduceMax<keepdims=0>(x) c = Greater(m, huge) y = If(c) <
        then_branch = a () => (float[2,6] p) { p = LayerNormalization(x, s) },
        else_branch = b () => (float[2,6] q) { q = Neg(x) }> }"""
    assert refused(build(text, s=(6,), huge=1e6), tmp_path, opset=13).code == "outputs_differ"


def test_a_mask_that_serves_the_whole_batch_is_caught(tmp_path, monkeypatch):
    text = """(float[1,8] x, int64[1,8] mask) => (float[1,8] y) {
        g = GatherND(mask, i) c = Cast<to=1>(g) y = Mul(x, c) }"""
    model = build(text, i=[[[0, place] for place in range(8)]])
    assert onnxscan.fix(model, open="batch").compared_at == ({"batch": 3}, {"batch": 1})
    monkeypatch.setattr(indexing, "_moved_on", lambda node, *_: node.step.proto.input[1])
    assert refused(model, tmp_path, open="batch").code == "outputs_differ"


def test_a_wrong_cure_of_a_model_that_does_not_run_is_caught(tmp_path, monkeypatch):
    text = '(float[1,1,6] x) => (float[1,1,6] y) { y = Conv<auto_pad="SAME_UPPER", dilations=[3]>(x, w) }'
    monkeypatch.setattr(cures, "_pads_of", lambda windows: [windows[0].after, windows[0].before])
    assert refused(build(text, w=(1, 1, 2)), tmp_path).code == "outputs_differ"


@pytest.mark.parametrize("last", ["Mul(x, zero)", "Add(b, one)"])
def test_outputs_that_show_nothing_prove_no_batch(tmp_path, last):
    model = build(f"(float[1,4] x) => (float[1,4] y) {{ b = Mul(x, zero) y = {last} }}", zero=0.0, one=1.0)
    assert refused(model, tmp_path, open="batch").code == "not_compared"


def test_a_finding_without_a_cure_is_listed_and_can_be_ignored(tmp_path):
    model = build("(float[1,64] x) => (float[1,64] y) { y = Dropout(x, r, t) }", r=0.5, t=True)
    assert refused(model, tmp_path).code == "training_mode"
    assert onnxscan.fix(model, ignore="training_mode", runtime="1.16").passed
    with pytest.raises(onnxscan.UsageError, match="cannot be skipped"):
        onnxscan.fix(model, ignore="outputs_differ")


def test_a_refusal_gives_the_lowest_opset_that_can_be_had(tmp_path):
    model = build("(float[1,1,4,4] x) => (float[] y) { [warp] y = GridSample(x, g) }", g=(1, 2, 2, 2))
    failure = refused(model, tmp_path, opset=13)
    assert failure.nodes == ("warp",)
    assert "The lowest opset that can be had is 16" in failure.message


def test_a_run_past_the_timeout_proves_nothing(tmp_path):
    assert refused(build(NORM, s=(6,)), tmp_path, opset=13, timeout=0.001).code in ("not_checked", "not_compared")


def test_the_file_keeps_its_names_metadata_and_external_weights(tmp_path):
    text = "(float[1,32] x) => (float[1,32] y) { [dense] a = MatMul(x, w) [act] b = Gelu(a) y = Mul(b, c) }"
    model = build(text, w=(32, 32), c=(32,))
    onnx.helper.set_model_props(model, {"licence": "MIT"})
    model.graph.node[1].metadata_props.add(key="namespace", value="block")
    x = noise(3, 32)
    expected = np.concatenate([run(model, x=row[None])[0] for row in x])
    source = save(model, tmp_path, save_as_external_data=True, location="weights.bin")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    np.savez(tmp_path / "sample.npz", x=x)
    options = "--runtime", "1.16", "--open", "batch", "--sample", tmp_path / "sample.npz", "--format", "json"
    done = cli("fix", source, *options, "--write", tmp_path / "out.onnx")
    assert (done.exit_code, json.loads(done.stdout)["written"]) == (0, str(tmp_path / "out.onnx"))
    written = onnx.load(tmp_path / "out.onnx", load_external_data=False)
    assert (written.ir_version, written.opset_import[0].version, written.metadata_props) == (
        9,
        19,
        model.metadata_props,
    )
    assert [tensor.data_location for tensor in written.graph.initializer] == [onnx.TensorProto.EXTERNAL, 0]
    assert {node.name: [each.value for each in node.metadata_props] for node in written.graph.node}["act"] == ["block"]
    assert {path: path.read_bytes() for path in before} == before
    assert_close(run(tmp_path / "out.onnx", x=x), [expected])


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--write", "model.onnx"], "model.onnx"), (["--opset", "9"], "lowest opset"), (["--write", "a.json"], "binary")],
)
def test_bad_options_exit_2(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    done = cli("fix", save(build(NORM, s=(6,)), tmp_path), *options)
    assert (done.exit_code, cause in done.stderr) == (2, True)
