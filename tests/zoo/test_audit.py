import csv
import io
import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnxscan
from tests.support import MODELS, build, cli, one, save


def dense(outputs):
    """4 × outputs MACs for each sample."""
    return one("MatMul(x, w)", ("n", 4), w=(4, outputs))


PARTIAL = build("(float[1,4] x) => (float[] y) { a = MatMul(x, w) y = my.Odd(a) }", w=(4, 2))


@pytest.fixture
def zoo(tmp_path):
    folder = tmp_path / "zoo"
    for name in ("deep/er", ".venv"):
        (folder / name).mkdir(parents=True)
    for name, model in (("small.onnx", dense(25)), ("deep/er/big.onnx", dense(250)), (".venv/hidden.onnx", dense(1))):
        save(model, folder, name)
    return folder


def audit(*arguments):
    result = cli("audit", *arguments, "--format", "json")
    return result.exit_code, {row["path"]: row for row in json.loads(result.stdout)["models"]}


def statuses(*arguments):
    code, rows = audit(*arguments)
    return code, [row["status"] for row in rows.values()]


def test_rows_are_relative_sorted_and_the_same_for_scripts(zoo):
    save(PARTIAL, zoo, "partial.onnx")
    (zoo / "broken.onnx").write_text("<html>")
    code, rows = audit(zoo)
    assert [(path, row["status"], row["totals"] and row["totals"]["macs"]) for path, row in rows.items()] == [
        ("broken.onnx", "failed", None),
        ("deep/er/big.onnx", "ok", 1000),
        ("partial.onnx", "failed", 8),
        ("small.onnx", "ok", 100),
    ]
    assert code == 1
    assert rows["broken.onnx"]["error"].startswith("broken.onnx is an HTML page")
    assert [row.to_dict() for row in onnxscan.audit(zoo, cache=False)] == list(rows.values())
    assert list(audit(zoo, "--sort", "macs")[1]) == ["deep/er/big.onnx", "small.onnx", "partial.onnx", "broken.onnx"]
    lines = list(csv.DictReader(io.StringIO(cli("audit", zoo, "--format", "csv").stdout)))
    assert [(line["macs"], line["findings"]) for line in lines[::2]] == [
        ("", "scan_failed"),
        ("8", "does_not_load no_cost_rule unknown_shape"),
    ]
    table = cli("audit", zoo, "--sparsity", "--receptive-field", "--ignore", "does_not_load", columns=80).stdout
    assert max(map(len, table.splitlines())) <= 80
    assert "4 models: 2 ok, 1 partial, 1 failed." in table


def test_files_globs_and_clashing_names(zoo):
    def paths(*given):
        return [row.path for row in onnxscan.audit(given)]

    assert paths(zoo / "small.onnx", zoo / "small.onnx") == ["small.onnx"]
    assert paths(zoo / "**" / "b*.onnx") == ["deep/er/big.onnx"]
    assert paths(zoo / "deep", shutil.copytree(zoo / "deep", zoo / "copy")) == ["copy/er/big.onnx", "deep/er/big.onnx"]
    with pytest.raises(onnxscan.UsageError, match="does not exist"):
        paths(zoo, zoo / "typo")


def stale():
    model = build("(float[1,4] x) => (float[1,4] y) { a = Relu(x) y = Neg(a) }")
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, [1, 9]))
    return model


TWO = "(float[1,20] x) => (float[] y) { a = MatMul(x, v) y = MatMul(a, w) }"
ALMOST = np.ones((20, 20), np.float32)
ALMOST[-1, -1] = 2


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (stale(), ["stale_shapes"]),
        (one("Relu(x)", (2,), spare=(3,)), ["unused_initializers"]),
        (build(TWO, v=ALMOST, w=ALMOST), ["duplicate_weights"]),
        (build(TWO, v=ALMOST, w=np.ones_like(ALMOST)), []),
        (one("Neg(x)", (2,), dtype="double"), ["float64_tensors"]),
        (one("Relu<slope=1>(x)", (2,)), ["does_not_load"]),
        (one("MatMul(x, w)", (2, 3), w=(4, 5)), ["does_not_load", "shape_mismatch"]),
        (build("(float[2] x) => (float[] y) { y = Neg(a) a = Relu(x) }"), ["invalid_graph"]),
    ],
)
def test_findings(tmp_path, model, expected):
    (row,) = onnxscan.audit(save(model, tmp_path))
    assert [finding.code for finding in row.findings] == expected


def test_real_exports_have_no_findings():
    assert {row.path: row.findings for row in onnxscan.audit(MODELS / "*.onnx") if row.findings} == {}


def config(folder, text):
    (folder / "budgets.toml").write_text(text, "utf-8-sig")
    return "--config", folder / "budgets.toml"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[models."*"]\nmacs = "1k"', (0, ["ok", "ok"])),
        ('[models."*"]\nmacs = 999', (1, ["over_budget", "ok"])),
        ('[models."*"]\nmacs = 1\n[models."deep/"]\nmacs = 1e3', (1, ["ok", "over_budget"])),
        ('[models.small]\nmacs = "0.2 kMACs"\ninputs = "3x4"', (1, ["ok", "over_budget"])),
        ('[models."big.onnx"]\nweight_bytes = "4 kB"', (0, ["ok", "ok"])),
        ('[models."**/big.onnx"]\nweight_bytes = "3.9 KiB"', (1, ["over_budget", "ok"])),
        ('[models."*"]\nsparse_macs = 100\ndims = { n = 1 }', (1, ["over_budget", "ok"])),
    ],
)
def test_budgets(zoo, text, expected):
    assert statuses(zoo, *config(zoo, text)) == expected


def test_a_lower_bound_never_passes_a_budget(tmp_path):
    path = save(PARTIAL, tmp_path)
    assert statuses(path, "--ignore", "does_not_load") == (0, ["partial"])
    assert statuses(path, "--ignore", "does_not_load", *config(tmp_path, '[models."*"]\nmacs = "1T"')) == (
        1,
        ["over_budget"],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[models."*"]\nmac = 5', "no key mac. Did you mean macs?"),
        ('[model."*"]\nmacs = 5', "Did you mean models?"),
        ("[models.small.onnx]\nmacs = 5", "needs quotes"),
        ("[models]\nmacs = 5", "outside any pattern"),
        ('[models."*"]\nmacs = 4.2G', "need quotes"),
        ('[models."*"]\nmacs = "4,2G"', "cannot read '4,2G' as macs"),
        ("", "sets nothing"),
    ],
)
def test_wrong_budget_files(zoo, text, message):
    result = cli("audit", zoo, *config(zoo, text))
    assert result.exit_code == 2
    assert result.stdout == ""
    assert message in result.stderr


def test_settings_that_touch_nothing_are_pointed_out(zoo):
    said = cli("audit", zoo, "--dim", "batch=2", *config(zoo, '[models."resent*"]\nmacs = 1')).stderr
    assert "'resent*'" in said
    assert "named 'batch'" in said


def test_a_baseline_travels_and_catches_regressions(zoo, tmp_path):
    cli("audit", zoo, "-o", tmp_path / "old.json")
    moved = shutil.copytree(zoo, tmp_path / "elsewhere")
    save(dense(26), moved, "small.onnx")
    save(dense(1), moved, "new.onnx")
    against = moved, "--baseline", tmp_path / "old.json", "--max-increase"
    assert statuses(*against, "4%") == (0, ["ok", "ok", "ok"])
    assert statuses(*against, "3.9%") == (1, ["ok", "ok", "over_budget"])
    assert audit(*against, "4%")[1]["new.onnx"]["findings"][0]["code"] == "not_in_baseline"
    save(PARTIAL, moved, "small.onnx")
    assert "regression" in audit(*against, "4%")[1]["small.onnx"]["failed_on"]


@pytest.mark.parametrize(("share", "passed"), [(0.05, True), ("0.05", True), ("5%", True), (0.03, False), (0, False)])
def test_an_increase_is_a_share_like_a_tolerance(zoo, tmp_path, share, passed):
    cli("audit", zoo, "-o", tmp_path / "old.json")
    save(dense(26), zoo, "small.onnx")
    assert onnxscan.audit(zoo, baseline=tmp_path / "old.json", max_increase=share).passed is passed
    with pytest.raises(onnxscan.UsageError, match=r"such as 5% or 0\.05"):
        onnxscan.audit(zoo, baseline=tmp_path / "old.json", max_increase=5)
