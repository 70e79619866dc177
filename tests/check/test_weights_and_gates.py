"""Harmful weights, and findings as gates of an audit."""

import csv
import json

import numpy as np
import pytest

import onnxscan
from tests.check.fixes import POOL, around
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
    assert (result.findings, result.loads["1.20"]) == ((), True)
    assert "weights are not checked" in result.notes[0]


def test_an_audit_reads_the_weights_for_this_only_if_it_reads_them_anyway_or_is_to_fail_on_it(tmp_path):
    path = save(with_denormals(500), tmp_path)

    def found(**options):
        return [finding.code for row in onnxscan.audit(path, **options) for finding in row.findings]

    assert found() == []
    assert found(sparsity=True) == found(fail_on="denormal_weights") == ["denormal_weights"]


def test_an_audit_gives_the_findings_of_check_and_fails_only_on_those_that_are_named(tmp_path):
    path = save(around(POOL, opset=22), tmp_path)
    [expected] = onnxscan.check(path, target="t4").to_dict()["findings"]
    result = cli("audit", path, "--target", "t4", "--strict", "--format", "json")
    [row] = json.loads(result.stdout)["models"]
    assert (result.exit_code, row["status"], row["findings"]) == (0, "ok", [{**expected, "node": "b"}])
    assert cli("audit", path, "--target", "t4", "--fail-on", "baked_size").exit_code == 0
    gated = cli("audit", path, "--target", "t4", "--fail-on", "baked_size,cpu_fallback")
    assert gated.exit_code == 1
    assert "first model.onnx: cpu_fallback" in gated.stderr


def test_a_model_that_does_not_load_passes_strict_as_it_did(tmp_path):
    model = one("Relu(x)", (2,))
    model.ir_version = 99
    path = save(model, tmp_path)
    assert cli("audit", path, "--target", "t4", "--strict").exit_code == 0
    assert cli("audit", path, "--fail-on", "does_not_load").exit_code == 1


@pytest.mark.parametrize(
    ("code", "message"), [("cpu_falback", "Did you mean cpu_fallback?"), ("cpu_fallback", "needs a --target")]
)
def test_a_gate_that_could_never_fail_exits_2(tmp_path, code, message):
    result = cli("audit", save(one("Relu(x)", (2,)), tmp_path), "--fail-on", code)
    assert result.exit_code == 2
    assert message in result.stderr


def test_names_stay_text_in_every_format(tmp_path):
    model = with_denormals(500)
    model.graph.node[0].name = "=cmd|\x1b[31m<b>"
    path = save(model, tmp_path)
    assert "\x1b" not in cli("check", path).stdout
    assert "<b>" not in cli("check", path, "--format", "markdown").stdout.replace("\\<", "")
    [row] = csv.DictReader(cli("check", path, "--format", "csv").stdout.splitlines())
    assert row["nodes"].startswith("'=cmd")
