import json
import os
import subprocess

import pytest

import onnxscan
from onnxscan.support.notation import parse_dims, parse_inputs
from tests.support import MODELS, build, cli, command, in_process, save

UNET = MODELS / "unet3d.ts.onnx"


def test_json_is_the_reports_dict():
    document = json.loads(cli("--format", "json", UNET, "-i", "2x1x8x8x8").stdout)
    assert document == onnxscan.scan(UNET, {"input": (2, 1, 8, 8, 8)}).to_dict()
    assert document["schema_version"] == 1
    assert document["outputs"] == [{"name": "output", "shape": [2, 2, 8, 8, 8], "dtype": "float32"}]


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("1x3x8", {"": (1, 3, 8)}),
        ("in:0:1,3", {"in:0": (1, 3)}),
        ("x=[1, 3]", {"x": (1, 3)}),
        ("x: 1 × 3", {"x": (1, 3)}),
        ("x:(5,)", {"x": (5,)}),
        ("x:[]", {"x": ()}),
    ],
)
def test_shapes_as_people_type_them(text, parsed):
    assert parse_inputs([text]) == parsed


def test_dimensions_as_people_type_them():
    assert parse_dims(["a=1,b=2", "past + 1 = 9"]) == {"a": 1, "b": 2, "past + 1": 9}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([UNET, "-i", "1xNx3"], "as in 1x3x224x224"),
        ([UNET, "--dim", "batch"], "as in batch=8"),
        ([UNET, "--max-depth", "-1"], "--max-depth"),
        ([UNET, "-o", "report.xyz"], "Add --format"),
        ([UNET, "-o", "no/folder/report.json"], "folder that exists"),
        ([UNET, "-o", UNET, "--format", "json"], "would overwrite"),
        ([UNET, "--device", "gpu"], "auto, cpu, cuda or cuda:N"),
        (["scna", UNET], "Did you mean scan?"),
        (["ops", "nothing-like-it"], "lists them all"),
    ],
)
def test_wrong_usage(arguments, message):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_strict(tmp_path):
    path = save(build("(float[2] x) => (float y) { y = my.Odd(x) }"), tmp_path)
    assert [cli(*arguments).exit_code for arguments in ([path], [path, "--strict"], [UNET, "--strict"])] == [0, 1, 0]


def test_output_takes_its_format_from_the_extension_and_is_whole_or_untouched(tmp_path, monkeypatch):
    target = tmp_path / "report.json"
    assert cli(UNET, "-o", target).stdout == ""
    written = target.read_text()
    assert json.loads(written)["complete"]

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full_disk)
    assert "No space left" in cli(UNET, "--dim", "batch=2", "-o", target).stderr
    assert (target.read_text(), list(tmp_path.iterdir())) == (written, [target])


def test_version():
    assert in_process("--version").stdout == f"onnxscan {onnxscan.__version__}\n"


def test_a_closed_pipe_is_no_error():
    with subprocess.Popen(command(UNET), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_pipe_without_unicode():
    assert "─" in in_process(UNET, env={**os.environ, "PYTHONIOENCODING": "cp1252"}).stdout
