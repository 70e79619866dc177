import json

import pytest

import onnxscan
from tests.support import MODELS, assert_fits_the_schema, cli, one

RELU = one("Relu(x)", (4,))


@pytest.mark.parametrize(
    ("typed", "name"),
    [("T4", "t4"), ("NVIDIA GeForce RTX 4090", "rtx-4090"), ("rtx4090", "rtx-4090"), ("a100", "a100-40gb")],
)
def test_names_as_people_type_them(typed, name):
    predicted = onnxscan.scan(RELU, target=typed).predicted
    assert predicted.target == name
    assert any("is taken for a100-40gb" in note for note in predicted.notes) == (typed == "a100")


def test_the_list_has_sources_and_the_users_own_targets(own_targets):
    own_targets.mkdir()
    (own_targets / "Rack.toml").write_text("memory_gb = 3")
    targets = {each["name"]: each for each in json.loads(cli("targets", "--format", "json").stdout)["targets"]}
    assert (targets["t4"]["memory_gb"], targets["rack"]["memory_gb"], targets["cpu"]["kind"]) == (16, 3, "cpu")
    assert [name for name, each in targets.items() if not each["source"]] == ["rack"]
    predicted = onnxscan.scan(RELU, target="rack").predicted
    assert (predicted.capacity_bytes, predicted.latency_ms) == (3 * 10**9, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("memory = 24", "there is no key memory"),
        ('memory_gb = "24"', "memory_gb must be a number above 0"),
        ("memory_gb = 24GB", "in: memory_gb = 24GB"),
        ("memory_gb = 1\nbandwidth_gb_s = 0", "bandwidth_gb_s must be a number above 0"),
        ("memory_gb = 1\n[measured]\nconv_gflops = nan", "measured.conv_gflops must be"),
        ('memory_gb = 1\nkind = "npu"', "kind must be"),
        ("", "memory_gb is missing"),
        ("version = 2", "Upgrade onnxscan"),
    ],
)
def test_a_bad_file_names_its_key(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    result = cli(MODELS / "unet3d.ts.onnx", "--target", tmp_path / "own.toml")
    assert result.exit_code == 2
    assert message in result.stderr


def test_options_that_need_a_target_and_a_name_that_is_none():
    for options, message in [({"dtype": "float16"}, "Add --target"), ({"target": "a1000"}, "no target named")]:
        with pytest.raises(onnxscan.UsageError, match=message):
            onnxscan.scan(RELU, **options)


def test_a_calibration_is_stored_and_gives_times(tmp_path, monkeypatch, own_targets):
    monkeypatch.setattr("onnxscan.commands.calibrate.calibrate._ROUNDS", 1)
    before = onnxscan.scan(RELU, target="cpu").predicted
    assert before.latency_ms is None
    assert "onnxscan calibrate" in before.notes[0]
    result = cli("calibrate", "--device", "cpu", "-o", tmp_path / "here.toml", "--format", "json")
    assert result.exit_code == 0
    assert "could not be measured" not in result.stdout
    assert_fits_the_schema(json.loads(result.stdout), "Calibrated")
    assert (tmp_path / "here.toml").read_text() == (own_targets / "cpu.toml").read_text()
    after = onnxscan.scan(MODELS / "unet3d.ts.onnx", target="cpu").predicted
    assert 0 < after.floor_ms <= after.latency_range_ms[0] < after.latency_ms < after.latency_range_ms[1]


@pytest.mark.parametrize(
    ("target", "gib"), [("t4", 14.56), ("l4", 22.03), ("jetson-orin-nano-8gb", (7620 - 1536) / 1024)]
)
def test_the_capacity_is_what_the_driver_and_the_system_leave(target, gib):
    predicted = onnxscan.scan(one("Neg(x)", (1,)), target=target).predicted
    assert predicted.capacity_bytes / 2**30 == pytest.approx(gib, abs=0.005)


@pytest.mark.parametrize(
    ("target", "engine", "has_note"),
    [("v100-pcie", None, True), ("b200", None, True), ("b200", "tensorrt", False), ("rtx-5090", None, False)],
)
def test_a_gpu_that_the_wheel_has_no_code_for_gets_a_note(target, engine, has_note):
    predicted = onnxscan.scan(one("Neg(x)", (1,)), target=target, engine=engine).predicted
    assert any("wheel has no code" in note for note in predicted.notes) == has_note
    assert predicted.fits
