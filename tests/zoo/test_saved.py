"""Files that users keep. Those under saved/ are never regenerated: every release must read them as they are."""

import json
import subprocess
import sys

import jsonschema
import pytest

import onnxscan
from onnxscan.stored.reports import read_saved
from tests.support import MODELS, ROOT, build, cli, one, save

SAVED = ROOT / "tests" / "zoo" / "saved"
SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())
BUNDLED = sorted(MODELS.glob("*.onnx"))


def test_the_schema_is_that_of_the_dataclasses():
    assert json.loads(subprocess.check_output([sys.executable, ROOT / "docs" / "make_schema.py"])) == SCHEMA


def test_output_and_saved_files_fit_the_schema(tmp_path):
    partial = save(build("(float[2] x) => (float[] y) { y = my.Odd(x) }"), tmp_path)
    (tmp_path / "broken.onnx").touch()
    everything = "--receptive-field", "--sparsity", "--measure", "--device", "cpu"
    runs = [partial], [partial, *everything], [MODELS / "lstm.mxnet.onnx", *everything], ["audit", tmp_path, BUNDLED[0]]
    texts = [cli(*arguments, "--format", "json").stdout for arguments in runs]
    for text in (*texts, *(path.read_text() for path in SAVED.glob("*.json"))):
        jsonschema.validate(json.loads(text), SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**json.loads(texts[0]), "totals": {"macs": "many"}}, SCHEMA)


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return all(map(holds, new, old)) and len(new) == len(old) if isinstance(old, list) else new == old


@pytest.mark.parametrize("name", ["scan-v1.json", "scan-0.3.0.json"])
def test_a_saved_report_opens_whole(name):
    document = json.loads((SAVED / name).read_text())
    document["memory"]["peak_tensors"] += document["memory"].pop("other_peak_tensors", [])
    assert holds(read_saved(SAVED / name).to_dict(), document)


@pytest.mark.parametrize(("name", "passed"), [("audit-v1.json", True), ("audit-0.3.0.json", False)])
def test_a_saved_audit_opens_whole_and_keeps_its_verdict(name, passed):
    audit = read_saved(SAVED / name)
    assert holds(audit.to_dict(), json.loads((SAVED / name).read_text()))
    assert audit.passed is passed


@pytest.mark.parametrize(
    ("name", "model", "macs"),
    [("scan-v1.json", "unet3d.ts.onnx", 168_558_592), ("scan-0.3.0.json", "lstm.mxnet.onnx", 12_600)],
)
def test_a_saved_report_can_be_diffed(name, model, macs):
    result = json.loads(cli("diff", SAVED / name, MODELS / model, "--format", "json").stdout)
    assert result["totals"]["macs"] == {"a": macs, "b": macs, "change": 0}


def test_the_files_of_0_3_0_gate_an_audit_together():
    files = {"baseline": "audit-0.3.0.json", "config": "budgets-0.3.0.toml", "target": "target-0.3.0.toml"}
    audit = onnxscan.audit(BUNDLED, **{option: SAVED / name for option, name in files.items()})
    assert [(row.status, row.findings) for row in audit] == [("ok", ())] * len(BUNDLED)
    rows = {row.path: row for row in audit.result.models}
    assert rows["transformer.ts.onnx"].inputs[0].shape == (2, 16)
    assert {row.predicted.capacity_bytes for row in rows.values()} == {7_500_000_000}


def test_a_version_1_audit_is_a_baseline(tmp_path):
    assert {row.status for row in onnxscan.audit(BUNDLED, baseline=SAVED / "audit-v1.json")} == {"ok"}
    document = json.loads((SAVED / "audit-v1.json").read_text())
    document["models"][0]["totals"]["macs"] //= 2
    (tmp_path / "halved.json").write_text(json.dumps(document))
    rows = onnxscan.audit(BUNDLED, baseline=tmp_path / "halved.json", max_increase="50%")
    assert [row.path for row in rows if row.status == "over_budget"] == [document["models"][0]["path"]]


def test_a_baseline_made_at_other_sizes_says_so_and_is_no_regression():
    rows = list(onnxscan.audit(BUNDLED, baseline=SAVED / "audit-v1.json", dims={"batch": 2}))
    assert {row.status for row in rows} == {"ok"}
    told = [row.path for row in rows if "other_sizes" in [finding.code for finding in row.findings]]
    assert told == [path.name for path in BUNDLED if "mxnet" not in path.name]
    arguments = "audit", MODELS / "unet3d.ts.onnx", "--baseline", SAVED / "audit-v1.json", "--dim", "batch=2"
    assert cli(*arguments, "--strict").exit_code == 0


def test_a_version_1_budget_file():
    rows = {row.path: row for row in onnxscan.audit(BUNDLED, config=SAVED / "budgets-v1.toml")}
    assert (rows["unet3d.mxnet.onnx"].totals.macs, rows["transformer.dynamo.onnx"].inputs[0].shape) == (
        168_558_592 // 64,
        (2, 128),
    )
    assert {row.status for row in rows.values()} == {"ok"}


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "new.json").write_text('{"schema_version": 2}')
    assert "Upgrade onnxscan" in cli("diff", tmp_path / "new.json", tmp_path / "new.json").stderr


def test_a_version_1_target_file():
    """The matmul takes 2 + 8 µs to start, and its 2 × 1,000³ FLOPs 20 ms. Moving 12 MB at 20 GB/s takes 0.6 ms."""
    model = one("MatMul(x, w)", (1000, 1000), w=(1000, 1000))
    predicted = onnxscan.scan(model, target=SAVED / "target-v1.toml").predicted
    assert (predicted.target, predicted.capacity_bytes) == ("target-v1", 16_500_000_000)
    assert (predicted.latency_ms, predicted.floor_ms) == pytest.approx((0.01 + (20**2 + 0.6**2) ** 0.5, 10))
