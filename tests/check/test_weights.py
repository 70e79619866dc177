"""Harmful weights."""

import csv

import numpy as np
import pytest

import onnxscan
from tests.support import cli, one, save


def with_denormals(count, dtype=np.float32, value=1e-40):
    weights = np.ones(1000, dtype)
    weights[:count], weights[-500:] = value, 0
    name = "float" if dtype is np.float32 else "float16"
    return one("MatMul(x, w)", (1, 100), dtype=name, w=weights.reshape(100, 10))


@pytest.mark.parametrize(
    ("model", "is_found"),
    [
        (with_denormals(10), True),
        (with_denormals(10, value=-1e-45), True),
        (with_denormals(9), False),
        (with_denormals(500, value=1.2e-38), False),
        (with_denormals(500, np.float16, 1e-6), False),
    ],
)
def test_one_denormal_weight_in_a_hundred_is_a_finding(model, is_found):
    found = onnxscan.check(model).findings
    assert [(each.code, each.nodes) for each in found] == [("denormal_weights", ("y",))] * is_found
    assert all("session.set_denormal_as_zero" in each.fix for each in found)


def test_without_the_weights_the_rest_is_checked(tmp_path):
    path = save(with_denormals(500), tmp_path, save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    result = onnxscan.check(path)
    assert (result.failed_on, result.loads["1.20"]) == (("weights_missing",), True)
    assert "weights is not beside the model" in result.notes[0]


def test_names_stay_text_in_every_format(tmp_path):
    model = with_denormals(500)
    model.graph.node[0].name = "=cmd|\x1b[31m<b>"
    path = save(model, tmp_path)
    assert "\x1b" not in cli("check", path).stdout
    assert "<b>" not in cli("check", path, "--format", "markdown").stdout.replace("\\<", "")
    [row] = csv.DictReader(cli("check", path, "--format", "csv").stdout.splitlines())
    assert row["nodes"].startswith("'=cmd")
