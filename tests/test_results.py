"""Every command but `ops` has a function, whose result is of an exported type and fits the schema."""

import json

import pytest

import onnxscan
from onnxscan.cli import main
from tests.llm.decoders import genai_folder
from tests.support import assert_fits_the_schema, one, save

MODEL = one("Conv(x, w)", ("n", 2, "height", "width"), w=(4, 2, 3, 3))
SMALL = {"dims": {"height": 8, "width": 8}}

CALLS = {
    "scan": lambda folder: onnxscan.scan(MODEL, target="t4", sparsity=True, volume=64, tile=16),
    "sweep": lambda folder: onnxscan.sweep(MODEL, dims={"height": [1, 8]}, target="t4"),
    "llm": lambda folder: onnxscan.llm(genai_folder(folder), 4, 4, target="t4"),
    "training_cost": lambda folder: onnxscan.training_cost({save(MODEL, folder): "1k"}),
    "check": lambda folder: onnxscan.check(one("Det(x)", (2, 2)), target="t4"),
    "fix": lambda folder: onnxscan.fix(MODEL, **SMALL, opset=13),
    "fit": lambda folder: onnxscan.fit(MODEL, "n", target="t4"),
    "targets": lambda folder: onnxscan.targets(),
    "tune": lambda folder: onnxscan.tune(MODEL, **SMALL, goal="memory", device="cpu", threads=1),
    "precision": lambda folder: onnxscan.precision(MODEL, **SMALL, tolerance=1e-9),
    "compare": lambda folder: onnxscan.compare(one("Relu(x)", (4,)), one("Neg(x)", (4,))),
    "check_deconv": lambda folder: onnxscan.check_deconv(MODEL),
    "diff": lambda folder: onnxscan.diff(onnxscan.scan(MODEL), one("Relu(x)", (4,))),
    "audit": lambda folder: onnxscan.audit(save(MODEL, folder)).result,
}
"""The result of `calibrate` takes a minute, and is held to the schema in its own test."""


def test_every_command_but_ops_has_a_function():
    commands = {name.replace("-", "_") for name in main.list_commands(None)} - {"ops"}
    assert commands == {*CALLS, "calibrate"} <= set(onnxscan.__all__)


@pytest.mark.parametrize("command", CALLS)
def test_a_result_is_exported_and_fits_the_schema(tmp_path, command):
    result = CALLS[command](tmp_path)
    assert getattr(onnxscan, type(result).__name__) is type(result)
    assert_fits_the_schema(json.loads(json.dumps(result.to_dict(), allow_nan=False)), type(result).__name__)


def test_the_keys_of_a_result_do_not_depend_on_what_was_found(tmp_path):
    save(MODEL, tmp_path, "whole.onnx")
    (tmp_path / "empty.onnx").touch()
    empty, whole = onnxscan.audit(tmp_path).to_dict()["models"]
    assert list(empty) == list(whole)
    counted, partial = (onnxscan.scan(model).to_dict() for model in (MODEL, one("my.Odd(x)", (2,))))
    assert (list(counted), list(counted["nodes"][0])) == (list(partial), list(partial["nodes"][0]))
