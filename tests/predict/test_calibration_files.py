"""Calibrations as users have stored them, and as they may have damaged them."""

import json
import tomllib

import pytest

import onnxscan
from tests.support import MODELS, ROOT, cli, one

SAVED = ROOT / "tests" / "zoo" / "saved"
PEAKS = 'kind = "cpu"\nbandwidth_gb_s = 1\nfp32_tflops = 1\n'
RATES = "[measured]\nlaunch_us = 1\nreading_gb_s = 1\nmatmul_gflops = 20\n"
MATMUL = one("MatMul(x, w)", (100, 100), w=(100, 100))
"""Its 2 million FLOPs take 100 µs at those rates, and its 120,000 bytes 120 µs."""


def predicted_by(tmp_path, text, model=MATMUL):
    (tmp_path / "own.toml").write_text(PEAKS + text)
    return onnxscan.scan(model, target=tmp_path / "own.toml", dtype="float32").predicted


def listed(own_targets, text):
    own_targets.mkdir()
    (own_targets / "own.toml").write_text(text)
    return next(
        each for each in json.loads(cli("targets", "--format", "json").stdout)["targets"] if each["name"] == "own"
    )


@pytest.mark.parametrize(
    ("name", "version"),
    [("calibration-first", 1), ("calibration-0.2.0", 1), ("calibration-0.2.1", 2), ("calibration-0.3.0", 2)],
)
def test_every_format_opens_whole_and_gives_times(own_targets, name, version):
    text = (SAVED / f"{name}.toml").read_text()
    target, stored = listed(own_targets, text), tomllib.loads(text)
    assert target["calibration"]["version"] == version
    without_a_figure = {*target["calibration"].get("negligible", ()), "cache_mb", "bandwidth_gb_s"}
    assert target["measured"] == {key: rate for key, rate in stored["measured"].items() if key not in without_a_figure}
    assert onnxscan.scan(MODELS / "unet3d.ts.onnx", target="own", dtype="float32").predicted.latency_ms > 0


@pytest.mark.parametrize(("version", "microseconds"), [(1, 1 + (100**2 + 120**2) ** 0.5), (2, 1 + 100 + 120)])
@pytest.mark.parametrize("further", ["", "cache_gb_s = 5"])
def test_the_version_chooses_the_formula_whatever_the_keys(tmp_path, version, microseconds, further):
    predicted = predicted_by(tmp_path, f"[calibration]\nversion = {version}\n{RATES}{further}")
    assert predicted.latency_ms == pytest.approx(microseconds / 1000, rel=1e-5)


def test_the_old_figure_for_a_cost_that_did_not_show_is_read_as_negligible(own_targets):
    target = listed(own_targets, f"{PEAKS}{RATES}clip_gelements_s = 999900.0")
    assert target["calibration"]["negligible"] == ["clip_gelements_s"]
    assert "clip_gelements_s" not in target["measured"]


def test_a_negligible_cost_takes_no_time_and_a_failed_one_is_estimated(tmp_path):
    rates = RATES.replace("matmul_gflops = 20\n", "")
    negligible = predicted_by(tmp_path, f'[calibration]\nversion = 2\nnegligible = ["matmul_gflops"]\n{rates}')
    failed = predicted_by(tmp_path, f'[calibration]\nversion = 2\nfailed = ["matmul_gflops"]\n{rates}')
    assert negligible.latency_ms == pytest.approx(0.121, abs=1e-5)
    assert failed.latency_ms == pytest.approx(0.121 + 0.002 / 0.86, abs=1e-5)
    assert "could not be measured in the calibration, and are estimated: matmul_gflops" in failed.notes[0]


def test_a_noisy_calibration_warns_wherever_it_is_used(tmp_path):
    steady, noisy = (
        predicted_by(tmp_path, f"[calibration]\nversion = 2\nspeed_spread = {spread}\n{RATES}") for spread in (1.2, 1.4)
    )
    assert steady.notes == ()
    assert "varied by 40% during its calibration" in noisy.notes[0]
    assert "varied by 40%" in cli("audit", MODELS / "unet3d.ts.onnx", "--target", tmp_path / "own.toml").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{RATES}conv_gflop = 3", "no key measured.conv_gflop. Did you mean conv_gflops?"),
        (f"{RATES}softmax_gflops = 3", "no key measured.softmax_gflops"),
        (f"[calibration]\nversion = 2\nspread = 1.1\n{RATES}", "no key calibration.spread"),
        (f'[calibration]\nversion = 2\nfailed = ["conv"]\n{RATES}', "no key conv"),
        (f'[calibration]\nversion = 2\nfailed = "conv_gflops"\n{RATES}', "calibration.failed must be a list"),
        (f"[calibration]\n{RATES}", "calibration.version must be a whole number"),
        (f"[calibration]\nversion = 3\nnew = 1\n{RATES}", "Upgrade onnxscan"),
        ("[calibration]\nversion = 2", "no table [measured]"),
    ],
)
def test_a_damaged_calibration_exits_2_and_names_the_key(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(PEAKS + text)
    result = cli(MODELS / "unet3d.ts.onnx", "--target", tmp_path / "own.toml")
    assert result.exit_code == 2
    assert message in result.stderr
