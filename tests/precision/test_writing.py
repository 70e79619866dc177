"""The converted model, held against onnx's checker and its reference evaluator."""

import errno

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import onnxscan
from onnxscan.analyses.prepared import PreparedModel
from onnxscan.commands.precision.reference_runs import ReferenceRuns
from onnxscan.commands.precision.writing import Writer
from onnxscan.edit.save import save_whole
from onnxscan.graph.opening import open_model
from onnxscan.runtime.distance import Distance
from onnxscan.runtime.rebuild import flattened
from onnxscan.support.arguments import Request
from tests.precision.cases import (
    between_matmuls,
    checked,
    named,
    nodes_of,
    normal,
    rms_norm,
    true_error,
    with_peak,
)
from tests.support import MODELS, build, cli, one, save

OVERFLOW = "big = Mul({0}, up) {1} = Div(big, up)"
IN_A_BRANCH = f"""b = If(flag) <
    then_branch = one () => (float[4,8] same) {{ {OVERFLOW.format("a", "same")} }},
    else_branch = other () => (float[4,8] minus) {{ minus = Neg(a) }}>"""
IN_A_LOOP = f"""b = Loop(three, flag, a) <body = body (int64 i, bool go, float[4,8] old) => (bool on, float[4,8] new) {{
    on = Identity(go) {OVERFLOW.format("old", "new")} }}>"""


def test_the_written_model_has_narrow_weights_and_is_right_in_real_float16(tmp_path):
    model, sample = rms_norm(), with_peak(1000)
    result = onnxscan.precision(model, sample=sample, write=tmp_path / "out.onnx")
    written = checked(result.written)
    assert true_error(model, written, sample) == pytest.approx(result.kept_error, rel=0.05)
    assert {x.data_type for x in written.graph.initializer} == {TensorProto.FLOAT16, TensorProto.INT64}
    assert (written.graph.input, written.graph.output) == (model.graph.input, model.graph.output)
    assert [path.name for path in tmp_path.iterdir()] == ["out.onnx"]


def test_no_cast_stands_between_two_kept_nodes(tmp_path):
    written = checked(onnxscan.precision(rms_norm(), sample=with_peak(1000), write=tmp_path / "out.onnx").written)
    nodes = {node.name: node for node in written.graph.node}
    assert nodes["mean"].input[0] == nodes["square"].output[0]
    assert nodes["root"].input[0] == nodes["mean"].output[0]


@pytest.mark.parametrize("text", [IN_A_BRANCH, IN_A_LOOP], ids=["If", "Loop"])
def test_an_overflow_in_a_subgraph_is_found_and_cured(text, tmp_path):
    model = between_matmuls(text, ", bool flag", up=60_000.0, three=3)
    sample = {**with_peak(5), "flag": np.array(True)}
    result = onnxscan.precision(model, sample=sample, write=tmp_path / "out.onnx")
    assert [(cause.node, cause.magnitude) for cause in result.causes] == [("big", 300_000)]
    assert true_error(model, checked(result.written), sample) < 0.001


def test_an_overflow_in_a_local_function_is_found_and_cured(tmp_path):
    model = between_matmuls("b = my.Scale(a, up)", up=60_000.0)
    text = f'<domain: "my", opset_import: ["" : 20]> Scale (v, up) => (same) {{ {OVERFLOW.format("v", "same")} }}'
    model.functions.append(onnx.parser.parse_function(text))
    result = onnxscan.precision(model, sample=with_peak(5), write=tmp_path / "out.onnx")
    assert [cause.op_type for cause in result.causes] == ["Mul"]
    assert true_error(model, checked(result.written), with_peak(5)) < 0.001


@pytest.mark.parametrize(
    "name", ["unet3d.dynamo", "unet3d.mxnet", "transformer.ts", "transformer.dynamo", "lstm.mxnet"]
)
def test_a_real_export_is_converted(name, tmp_path):
    result = onnxscan.precision(MODELS / f"{name}.onnx", write=tmp_path / "out.onnx")
    checked(result.written)
    before, after = onnxscan.scan(MODELS / f"{name}.onnx"), onnxscan.scan(result.written)
    assert after.totals.macs == before.totals.macs
    assert {node.outputs[0].dtype for node in after.nodes if node.macs} == {"float16"}


@pytest.mark.parametrize("name", ["unet3d.mxnet", "transformer.dynamo", "lstm.mxnet"])
def test_a_working_copy_passes_the_checker(name, tmp_path):
    flat = flattened(PreparedModel(open_model(MODELS / f"{name}.onnx")).choose(Request()).graph)
    save_whole(flat.proto, flat.weights, tmp_path / "copy.onnx")
    assert len(checked(tmp_path / "copy.onnx").graph.node) >= 3


def test_a_model_beyond_protobufs_limit_gets_its_weights_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr("onnxscan.edit.publish.LARGEST_FILE", 1000)
    model, sample = one("MatMul(x, w)", (4, 64), w=normal(64, 64)), {"x": normal(4, 64)}
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    path = save(copy, tmp_path, save_as_external_data=True, location="weights")
    result = onnxscan.precision(path, sample=sample, write=tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").stat().st_size == 64 * 64 * 2
    assert true_error(model, checked(result.written), sample) < 0.001


@pytest.mark.skipif(onnx.__version__.startswith(("1.17.", "1.18.")), reason="it cannot read bfloat16")
def test_bfloat16_is_written_where_the_opset_has_it(tmp_path):
    result = onnxscan.precision(rms_norm(), dtype="bfloat16", write=tmp_path / "out.onnx")
    onnx.checker.check_model(result.written, full_check=True)
    assert onnx.load(result.written).graph.initializer[-1].data_type == TensorProto.BFLOAT16


def test_if_no_set_is_enough_nothing_is_written(tmp_path):
    path = save(one("MatMul(x, w)", (4, 8), w=np.full((8, 8), 1e6, np.float32)), tmp_path)
    result = cli("precision", path, "--write", tmp_path / "out.onnx")
    assert result.exit_code == 1
    assert "No set of nodes is enough" in result.stdout
    assert list(tmp_path.iterdir()) == [path]


def test_a_written_model_that_is_off_is_not_published(tmp_path, monkeypatch):
    monkeypatch.setattr(Writer, "_distance_as_on_a_gpu", lambda *_: Distance(0.5))
    result = onnxscan.precision(rms_norm(), write=tmp_path / "out.onnx")
    assert (result.written, result.kept_error, list(tmp_path.iterdir())) == (None, 0.5, [])


def test_a_classifier_whose_scores_are_maps_is_converted(tmp_path):
    text = """(float[4,8] x) => (seq(map(int64, float)) y) {
        a = MatMul(x, w) y = ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>(a) }"""
    model = build(text, w=(8, 2))
    assert checked(onnxscan.precision(model, write=tmp_path / "out.onnx").written).graph.output == model.graph.output


def test_a_transpose_that_would_crash_onnxruntimes_optimiser_stays_wide(tmp_path):
    text = "(float[3,n,8] x) => (float[n,3,8] y) { a = Reshape(x, s) b = Transpose<perm=[1,0,2]>(a) y = MatMul(b, w) }"
    result = onnxscan.precision(build(text, w=(8, 8), s=[0, 0, -1]), write=tmp_path / "out.onnx")
    assert onnxscan.scan(result.written, measure=True, device="cpu").measured.latency_ms > 0


def test_a_written_model_that_does_not_load_is_not_published(tmp_path, monkeypatch):
    def spoil_the_draft(bench, editor):
        for draft in tmp_path.rglob("out.onnx"):
            draft.write_text("?")
        return Distance(0)

    monkeypatch.setattr(ReferenceRuns, "distance_of", spoil_the_draft)
    result = onnxscan.precision(rms_norm(), write=tmp_path / "out.onnx")
    assert (result.written, list(tmp_path.iterdir())) == (None, [])
    assert "did not load" in result.notes[-1]


def test_a_target_gives_the_time_and_memory_before_and_after():
    result = onnxscan.precision(MODELS / "unet3d.dynamo.onnx", dims={"batch": 8}, target="t4")
    assert result.narrow_predicted.latency_ms < result.predicted.latency_ms
    assert result.narrow_predicted.peak_bytes < result.predicted.peak_bytes


def test_arithmetic_on_sizes_stays_in_float32(tmp_path):
    """2,049 is no float16."""
    text = """(float[n] x) => (float[m] y) {
        size = Shape(x) wide = Cast<to=1>(size) same = Mul(wide, unit) end = Cast<to=7>(same)
        positive = Relu(x) y = Slice(positive, zero, end) }"""
    result = onnxscan.precision(named(build(text, unit=1.0, zero=[0])), (2049,), write=tmp_path / "out.onnx")
    assert result.safe
    assert next(node for node in nodes_of(checked(result.written).graph) if node.name == "same").input[0] == "wide"


def test_names_and_metadata_survive(tmp_path):
    model = named(build("(float[batch,8] x) => (float[batch,8] y) { a = MatMul(x, w) y = Relu(a) }", w=(8, 8)))
    model.metadata_props.add(key="classes", value="cat")
    model.graph.node[1].metadata_props.add(key="namespace", value="head")
    written = checked(onnxscan.precision(model, write=tmp_path / "out.onnx").written)
    own = [node for node in written.graph.node if node.op_type != "Cast"]
    assert [(node.name, list(node.metadata_props)) for node in own] == [
        (node.name, list(node.metadata_props)) for node in model.graph.node
    ]
    assert (written.metadata_props, written.graph.input) == (model.metadata_props, model.graph.input)


def test_narrow_io_leaves_no_cast_at_the_ends(tmp_path):
    result = cli("precision", save(rms_norm(), tmp_path), "--narrow-io", "--write", tmp_path / "out.onnx")
    graph = checked(tmp_path / "out.onnx").graph
    assert {end.type.tensor_type.elem_type for end in (*graph.input, *graph.output)} == {TensorProto.FLOAT16}
    assert (result.exit_code, "Cast" in [node.op_type for node in graph.node]) == (0, False)


def test_a_file_with_under_a_tenth_of_its_macs_narrow_is_not_written(tmp_path):
    """The first layer has 8 × 8 MACs for a row, and the second, which overflows, 8 × 100."""
    text = "(float[4,8] x) => (float[4,100] y) { a = MatMul(x, u) y = MatMul(a, v) }"
    model = build(text, u=(8, 8), v=normal(8, 100, scale=1e6))
    result = onnxscan.precision(model, write=tmp_path / "out.onnx")
    assert (result.passed, result.narrow_macs_share, list(tmp_path.iterdir())) == (False, 8 / 108, [])
    assert "only 7.4% of the MACs" in result.notes[-1]


def test_what_decides_a_length_stays_wide(tmp_path):
    """1,000.3 is 1,000.5 in float16, which gives another length when it is doubled."""
    text = """(float[1] x) => (float[n,8] y) { twice = Mul(x, two) length = Cast<to=7>(twice)
        shape = Concat<axis=0>(length, eight) frames = Expand(frame, shape) y = MatMul(frames, w) }"""
    model, sample = named(build(text, two=2.0, eight=[8], frame=(8,), w=(8, 8))), {"x": np.float32([1000.3])}
    result = onnxscan.precision(model, sample=sample, write=tmp_path / "out.onnx")
    assert (result.reason, result.narrow_macs_share) == ("the output y is 2001x8 in place of 2000x8", 1)
    assert true_error(model, checked(result.written), sample) < 0.002


def test_a_full_disk_exits_2(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("onnxscan.runtime.edited.save_beside", no_room)
    result = cli("precision", save(rms_norm(), tmp_path))
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)
