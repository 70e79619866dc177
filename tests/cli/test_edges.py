"""Arguments and files as people really give them."""

import csv
import json

import numpy as np
import pytest

import onnxscan
from tests.support import MODELS, build, cli, one, save

MODEL = one("Neg(x)", ("n", 4))


@pytest.mark.parametrize(("name", "heading"), [("@SUM(A1)", "'@SUM(A1)"), ("macs", "dim_macs"), ("fits", "dim_fits")])
def test_a_dimension_is_a_plain_heading_of_its_own_in_csv(name, heading, tmp_path):
    model = one("Neg(x)", ("n", 4))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    path, options = save(model, tmp_path), ["--target", "t4", "--format", "csv"]
    swept = next(csv.reader(cli("sweep", path, *options).stdout.splitlines()))
    fitted = next(csv.reader(cli("fit", path, "--vary", name, *options).stdout.splitlines()))
    assert swept[0] == heading
    assert fitted[0] == (name if name == "macs" else heading)
    assert (len(set(swept)), len(set(fitted))) == (len(swept), len(fitted))


def test_numpy_integers_and_arrays_work_as_sizes(tmp_path):
    assert onnxscan.scan(MODEL, np.array([3, 4]), threads=np.int64(1)).totals.flops == 12
    swept = json.loads(json.dumps(onnxscan.sweep(MODEL, dims={"n": np.array([2, 5])}).to_dict()))
    assert [row["totals"]["flops"] for row in swept["rows"]] == [8, 20]
    (row,) = onnxscan.audit(save(MODEL, tmp_path), dims={"n": np.int32(2)}, cache=False)
    assert row.totals.flops == 8


@pytest.mark.parametrize(
    "call",
    [
        lambda: onnxscan.sweep(MODEL, dims={"n": range(1, 10**30)}),
        lambda: onnxscan.sweep(MODEL, dims=["n"]),
        lambda: onnxscan.scan(MODEL, dims={"n": np.array([1, 2])}),
        lambda: onnxscan.scan(MODEL, target=4),
        lambda: onnxscan.scan(MODEL, timeout="soon"),
        lambda: onnxscan.scan(MODEL, sample=[1]),
        lambda: onnxscan.fit(MODEL, 3),
        lambda: onnxscan.compare(MODEL, MODEL, seed=-1),
        lambda: onnxscan.audit([3]),
    ],
)
def test_an_argument_of_the_wrong_kind_raises_usage_error(call):
    with pytest.raises(onnxscan.UsageError):
        call()


def test_a_bad_target_file_is_named_and_the_rest_are_listed(own_targets):
    own_targets.mkdir(parents=True, exist_ok=True)
    (own_targets / "broken.toml").write_text("memory_gb = lots")
    result = cli("targets")
    assert result.exit_code == 0
    assert "broken.toml" in result.stderr and "rtx-4090" in result.stdout


def test_an_absurd_memory_is_named_as_the_cause(tmp_path):
    result = cli("fit", save(MODEL, tmp_path), "--vary", "n", "--memory", "1e30GB")
    assert result.exit_code == 2 and "1e30GB is beyond any device" in result.stderr


def test_a_read_only_folder_for_targets_is_named_before_the_calibration(monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)
    result = cli("calibrate", "--device", "cpu")
    assert result.exit_code == 2 and "is read-only. Write the calibration elsewhere" in result.stderr


def test_only_a_command_that_has_run_advises_it(tmp_path):
    path = save(build("(float[n] x) => (int64[1,m] y) { a = NonZero(x) y = Neg(a) }"), tmp_path)
    assert "--run" in cli(path).stdout
    for arguments in (["sweep", path], ["fit", path, "--vary", "n", "--target", "t4"], ["diff", path, path]):
        text = cli(*arguments).stdout
        assert "unknown_shape" in text and "--run" not in text


@pytest.mark.parametrize(("target", "is_compared"), [("t4", False), ("cpu", True)])
def test_a_measurement_is_held_only_against_a_prediction_for_its_device(target, is_compared):
    text = cli(MODELS / "unet3d.ts.onnx", "-i", "1x1x8x8x8", "--measure", "--device", "cpu", "--target", target).stdout
    assert ("Predicted, measured" in text, "Not compared" in text) == (is_compared, not is_compared)
    assert "Furthest" not in text


def test_help_groups_the_commands_by_question_with_whole_summaries():
    text = cli("--help", columns=80).stdout
    places = [text.index(word) for word in ("cost?", "run?", "fit?", "How fast", "float16?")]
    assert places == sorted(places)
    assert "..." not in text.partition("Options:")[2]
