"""No output lands on a file that the command reads, or on another of its outputs."""

import os

import numpy as np
import onnx
import pytest

import onnxscan
from tests.predict.made_up import ROUND, target_file
from tests.support import cli, one, save

MODEL = one("MatMul(x, w)", ("n", 32), w=(32, 32))


def with_external_weights(name, location):
    model = onnx.ModelProto()
    model.CopyFrom(MODEL)
    onnx.save(model, name, save_as_external_data=True, location=location)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_external_weights("m.onnx", "m.onnx.data")
    save(MODEL, tmp_path, "other.onnx")
    onnx.save(MODEL, "text.json")
    np.savez("sample.npz", x=np.ones((1, 32), np.float32))
    target_file(tmp_path, memory_gb=8, **ROUND)
    (tmp_path / "budgets.toml").write_text('[models."*"]\nsample = "sample.npz"')
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "zoo").mkdir()
    save(MODEL, tmp_path, "blob", format="protobuf")
    (tmp_path / "zoo" / "linked.onnx").symlink_to(tmp_path / "blob")
    (tmp_path / "alias").symlink_to("m.onnx.data")
    (tmp_path / "twin").hardlink_to("other.onnx")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, typed, cause="which this command reads"):
    before = contents(folder)
    result = cli(*typed.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    "command",
    [
        "scan m.onnx",
        "check m.onnx",
        "precision m.onnx",
        "audit m.onnx",
        "audit .",
        "audit other.onnx --against m.onnx",
        "sweep m.onnx",
        "fit m.onnx --vary n --target t4",
        "tune m.onnx",
        "compare other.onnx m.onnx",
        "diff other.onnx m.onnx",
        "training-cost other.onnx:5 m.onnx:5",
        "check-deconv m.onnx",
    ],
)
def test_no_command_writes_over_the_weights_of_a_model(folder, command):
    assert_refused(folder, f"{command} --format json -o m.onnx.data")


@pytest.mark.parametrize(
    "typed",
    [
        "audit text.json -o text.json",
        "scan text.json -o text.json",
        "audit zoo --format json -o blob",
        "audit m.onnx --config budgets.toml --format json -o sample.npz",
        "audit m.onnx --config budgets.toml --format json -o budgets.toml",
        "scan m.onnx --sample sample.npz --format json -o sample.npz",
        "scan m.onnx --target made-up.toml --format json -o made-up.toml",
        "scan m.onnx -o config.json",
        "scan m.onnx --format json -o alias",
        "scan other.onnx --format json -o twin",
        "scan m.onnx --format json -o zoo/../m.onnx.data",
        "precision m.onnx --write m.onnx",
        "precision m.onnx --write alias",
        "precision m.onnx --target made-up.toml --write made-up.toml",
        "precision m.onnx --sample sample.npz --write sample.npz",
    ],
)
def test_no_other_input_is_written_over(folder, typed):
    assert_refused(folder, typed)


def test_the_weights_of_a_damaged_model_and_the_sample_of_an_idle_pattern_are_kept(folder):
    (folder / "m.onnx").write_bytes((folder / "m.onnx").read_bytes()[:40])
    assert_refused(folder, "audit m.onnx --format json -o m.onnx.data")
    (folder / "budgets.toml").write_text('[models.absent]\nsample = "sample.npz"')
    assert_refused(folder, "audit other.onnx --config budgets.toml --format json -o sample.npz")


def test_a_row_from_the_cache_guards_its_files_too(folder):
    assert cli("audit", "m.onnx").exit_code == 0
    assert_refused(folder, "audit m.onnx --format json -o m.onnx.data")


def test_a_baseline_is_not_replaced_by_the_audit_that_is_held_to_it(folder):
    cli("audit", "m.onnx", "-o", "baseline.json")
    assert_refused(folder, "audit m.onnx --baseline baseline.json -o baseline.json")


def test_the_weights_of_a_written_model_do_not_land_on_those_of_its_source(folder):
    with_external_weights("source.onnx", "half.onnx.data")
    assert_refused(folder, "precision source.onnx --write half.onnx")
    with pytest.raises(onnxscan.UsageError, match=r"would overwrite .*half\.onnx\.data"):
        onnxscan.precision("source.onnx", write="half.onnx")


@pytest.mark.parametrize("output", ["half", "half.data", "zoo/../half"])
def test_the_report_does_not_land_on_the_written_model(folder, output):
    assert_refused(folder, f"precision m.onnx --write half --format json -o {output}", "would both write")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_a_written_model_does_not_replace_a_pipe(folder):
    os.mkfifo("pipe")
    assert_refused(folder, "precision m.onnx --write pipe", "a pipe or a device")
    assert (folder / "pipe").is_fifo()


def test_a_file_that_is_not_read_is_replaced(folder):
    for name in ("report.json", "half.onnx"):
        (folder / name).write_text("old")
    assert cli("precision", "m.onnx", "--write", "half.onnx", "-o", "report.json").exit_code == 0
    assert '"safe": true' in (folder / "report.json").read_text()
    assert onnxscan.scan("half.onnx").totals.weight_bytes == 2 * 32 * 32
