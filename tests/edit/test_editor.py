"""An edit changes only what its passes change."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnxscan.edit.editor import Editor
from onnxscan.edit.publish import write_edited
from onnxscan.graph.opening import open_model
from tests.ops.rows import ALL_ROWS
from tests.support import MODELS, build, save


def unusual():
    """It has float16, a subgraph, a function, a sparse weight, an unused one, and notes on all of them."""
    text = """(float16[batch,64] x, bool flag) => (float16[batch,?] y) {
        [first] a = MatMul(x, w) c = Constant<value=float16[1]{15360}>() b = my.Twice(a)
        y = If<then_branch = p () => (float16[] d) { d = Add(b, c) },
            else_branch = q () => (float16[] e) { e = Neg(b) }>(flag) }
        <domain: "my", opset_import: ["" : 20]> Twice (v) => (u) { u = Add(v, v) }"""
    model = build(text, w=np.ones((64, 64), np.float16), unused=(3,))
    values, places = numpy_helper.from_array(np.float16([1]), "sparse"), numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [4]))
    for owner in (model, model.graph, model.graph.node[0], model.graph.input[0], model.graph.initializer[0]):
        owner.doc_string = "a note"
        owner.metadata_props.add(key="key", value="value")
    return model


def without_a_pass(source, folder):
    assert write_edited(open_model(source), [], folder / "out.onnx", lambda _: None) is None
    return onnx.load(folder / "out.onnx")


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_an_export_stays_equal(path, tmp_path):
    assert without_a_pass(path, tmp_path) == onnx.load(path)


def test_the_model_of_each_operator_stays_equal(tmp_path):
    for row in ALL_ROWS:
        assert without_a_pass(save(row.model(), tmp_path), tmp_path) == row.model()


@pytest.mark.parametrize("form", ["in memory", "in one file", "with weights beside it"])
def test_an_unusual_model_stays_equal(form, tmp_path):
    path = save(unusual(), tmp_path, save_as_external_data=form == "with weights beside it")
    edited, original = without_a_pass(unusual() if form == "in memory" else path, tmp_path), onnx.load(path)
    for weight in (*edited.graph.initializer, *original.graph.initializer):
        weight.ClearField("data_location")
    assert edited == original


def test_a_draft_that_fails_its_proof_replaces_nothing(tmp_path):
    (tmp_path / "out.onnx").write_text("old")
    assert write_edited(open_model(unusual()), [], tmp_path / "out.onnx", lambda _: "it is wrong") == "it is wrong"
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.onnx", "old")]


def test_a_message_names_the_node_that_an_added_one_serves():
    editor = Editor(open_model(unusual()))
    assert editor.with_real_names(f"node {editor.new_name('first', 'Cast')} fails") == "node first fails"
