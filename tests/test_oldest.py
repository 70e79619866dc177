"""Each command once, with fixtures that old releases of onnx can make. `tox -e oldest` runs this on those."""

import json

import numpy as np
import onnx
import pytest

import onnxscan
from tests.support import MODELS, cli, one, save

UNET = MODELS / "unet3d.ts.onnx"


@pytest.mark.parametrize("exporter", ["ts", "dynamo", "mxnet"])
def test_a_scan_with_all_analyses(exporter):
    options = {"sparsity": True, "receptive_field": True, "measure": True, "device": "cpu", "target": "cpu"}
    report = onnxscan.scan(MODELS / f"unet3d.{exporter}.onnx", **options)
    assert (report.totals.macs, report.diagnostics) == (168_558_592, ())
    assert report.predicted.peak_bytes == pytest.approx(report.measured.peak_bytes, rel=0.3)


def test_external_weights_are_read_and_run(tmp_path):
    pruned = np.tile(np.float32([1, 0, 0, 2]), (64, 16))
    model = one("Gemm<transB=1>(x, w)", (1, 64), w=pruned)
    path = save(model, tmp_path, save_as_external_data=True, location="weights")
    report = onnxscan.scan(path, sparsity=True, measure=True, device="cpu")
    assert report.totals.sparsity == 0.5
    assert report.nodes[0].weight_structure.two_of_four is True
    assert report.diagnostics == ()


def test_a_type_that_numpy_lacks_is_read_rightly_or_not_at_all():
    model = one("MatMul(x, w)", (1, 2), dtype="bfloat16")
    minus_zero_and_one = np.uint16([0x8000, 0x3F80]).tobytes()
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.BFLOAT16, dims=[2, 1], raw_data=minus_zero_and_one)
    is_old = onnx.__version__.startswith(("1.17.", "1.18."))
    assert onnxscan.scan(model, sparsity=True).totals.sparsity == (None if is_old else 0.5)


@pytest.mark.parametrize(
    ("arguments", "key", "value"),
    [
        (["sweep", UNET, "--dim", "batch=1,2"], "schema_version", 1),
        (["fit", UNET, "--vary", "batch", "--memory", "200MB", "--verify"], "verified", True),
        (["compare", UNET, MODELS / "unet3d.dynamo.onnx"], "agree", True),
        (["check", UNET], "schema_version", 1),
        (["precision", UNET, "--dtype", "int8", "--tolerance", "20%"], "safe", True),
        (["diff", UNET, UNET], "complete", True),
        (["audit", UNET], "schema_version", 1),
        ([MODELS / "transformer.ts.onnx", "--run"], "complete", True),
    ],
)
def test_a_command(arguments, key, value):
    result = cli(*arguments, "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)[key]) == (0, value)
