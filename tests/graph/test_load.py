import contextlib
import io
import os
import random
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import onnxscan
from onnxscan.graph import weights
from onnxscan.graph.opening import open_model
from onnxscan.render.rows import View
from onnxscan.render.scan import formats_for
from tests.support import MODELS, build, cli, codes, one, save

TYPES = ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "FLOAT8E4M3FN", "INT8", "UINT8", "INT4", "UINT4", "INT64", "UINT32")


@st.composite
def tensors(draw):
    dtype, size = getattr(TensorProto, draw(st.sampled_from(TYPES))), draw(st.sampled_from([0, 1, 7, 300, 2501]))
    values = np.random.default_rng(size).integers(-7, 8, size).astype(helper.tensor_dtype_to_np_dtype(dtype))
    return numpy_helper.from_array(values) if draw(st.booleans()) else helper.make_tensor("", dtype, [size], values)


@given(st.lists(tensors(), min_size=4, max_size=4))
def test_every_stored_tensor_reads_as_onnx_reads_it(tmp_path_factory, stored):
    for index, tensor in enumerate(stored):
        tensor.name = f"t{index}"
    inner = helper.make_graph([], "inner", [], [onnx.ValueInfoProto(name="t1")], [stored[1]])
    function = helper.make_function(
        "my", "F", [], ["t3"], [helper.make_node("Constant", [], ["t3"], value=stored[3])], []
    )
    nodes = [
        helper.make_node("Holder", [], ["a"], body=inner),
        helper.make_node("Constant", [], ["t2"], value=stored[2]),
        helper.make_node("F", [], ["b"], domain="my"),
    ]
    model = helper.make_model(helper.make_graph(nodes, "g", [], [], stored[:1]), functions=[function])
    path = save(model, tmp_path_factory.getbasetemp())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "CHUNK", 1000)
        found = {item.name: item.read() for item in open_model(path).stored()}
    assert sorted(found) == ["t0", "t1", "t2", "t3"]
    for tensor in stored:
        expected = numpy_helper.to_array(tensor)
        assert (found[tensor.name].dtype, found[tensor.name].tolist()) == (expected.dtype, expected.tolist())


def test_embedded_weights_are_not_loaded(tmp_path):
    path = save(one("MatMul(x, w)", (1, 2048), w=(2048, 2048)), tmp_path)
    onnxscan.scan(path)
    tracemalloc.start()
    report = onnxscan.scan(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.totals.weight_bytes == 16 << 20
    assert peak < 1 << 20


def external(folder):
    folder.mkdir(exist_ok=True)
    model = build("(float[2,6] x) => (float y) { r = Reshape(x, s) y = MatMul(r, w) }", s=[3, 4], w=(4, 500))
    return save(model, folder, save_as_external_data=True, location="data.bin", size_threshold=0)


def test_external_shape_constants_are_read(tmp_path):
    report = onnxscan.scan(external(tmp_path))
    assert (report.totals.macs, codes(report)) == (3 * 4 * 500, [])


def test_absent_weights_scan_with_a_note(tmp_path):
    path = save(one("MatMul(x, w)", (2, 40), w=(40, 50)), tmp_path, save_as_external_data=True, location="w.bin")
    (tmp_path / "w.bin").unlink()
    report = onnxscan.scan(path)
    assert report.complete is True
    assert report.totals.macs == 4000
    assert report.totals.params == 2000
    assert codes(report) == ["weights_missing"]


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_data_outside_the_folder_is_never_read(tmp_path, how):
    path = external(tmp_path / "model")
    outside = (tmp_path / "model" / "data.bin").rename(tmp_path / "data.bin")
    (tmp_path / "model" / "link.bin").symlink_to(outside)
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = {"relative": "../data.bin", "absolute": str(outside), "link": "link.bin"}[how]
    path.write_bytes(model.SerializeToString())
    report = onnxscan.scan(path)
    assert not report.complete
    assert "outside the model's folder" in report.diagnostics[0].message


def test_hugging_face_cache_links_work(tmp_path):
    external(tmp_path / "blobs")
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for name, blob in (("model.onnx", "aa11"), ("data.bin", "bb22")):
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    report = onnxscan.scan(snapshot / "model.onnx", run=True)
    assert (report.totals.macs, codes(report)) == (6000, [])


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("suffix", [".json", ".textproto", ".onnxtxt", ".pb"])
def test_text_formats(tmp_path, suffix):
    model = build("(float[2,4] x) => (float[2,3] y) { y = MatMul(x, w) }", w=(4, 3))
    assert onnxscan.scan(save(model, tmp_path, f"model{suffix}")).totals.macs == 24


def checkpoint():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("model/data.pkl", "x")
    return data.getvalue()


UNET = (MODELS / "unet3d.ts.onnx").read_bytes()
BAD_FILES = {
    "empty": b"",
    "truncated": UNET[:5000],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
    "HTML page": b"\n<!DOCTYPE html><html><body>404</body></html>",
    "torch.onnx.export": checkpoint(),
    "mxnet.onnx.export_model": b'{\n  "nodes": [\n    {\n      "op": "null", "name": "data"}]}',
    "safetensors": b'\x10\0\0\0\0\0\0\0{"a": {}}',
    "not an ONNX model": b"Entry not found",
    "names no opset": UNET[:-4],
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files_are_named(tmp_path, cause):
    (tmp_path / "m.onnx").write_bytes(BAD_FILES[cause])
    result = cli(tmp_path / "m.onnx")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr.replace(str(tmp_path), "")


def test_paths_that_are_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("gone.onnx", "No such file"), (".", "is a folder"), ("pipe", "is a pipe")):
        with pytest.raises(onnxscan.ModelError, match=cause):
            onnxscan.scan(tmp_path / name)


@pytest.mark.parametrize("name", ["transformer.ts", "unet3d.dynamo", "lstm.mxnet"])
def test_mutated_files_give_a_report_or_our_error(tmp_path, name):
    model = onnx.load(MODELS / f"{name}.onnx")
    path = save(model, tmp_path, save_as_external_data=True, size_threshold=200)
    original, chance, reports = path.read_bytes(), random.Random(name), 0
    for _ in range(150):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 127, 128, 255, chance.randrange(256)])
        path.write_bytes(data)
        with contextlib.suppress(onnxscan.OnnxScanError):
            report = onnxscan.scan(path)
            assert all(formats_for(View()).render(report, form, 80) for form in ("table", "json"))
            assert report.complete or report.diagnostics
            reports += 1
    assert reports > 20
