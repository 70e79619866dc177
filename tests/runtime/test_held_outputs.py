"""A plain loop still holds the last output while the next is made."""

import json

import pytest

import onnxscan
from tests.predict.made_up import MIB
from tests.support import cli, one, save

LARGE_OUTPUT = one("Tile(x, times)", ("n", 1024), times=[1, 256])
"""Each sample gives 1 MiB."""


def test_the_range_and_the_measurement_cover_a_second_output():
    report = onnxscan.scan(LARGE_OUTPUT, dims={"n": 200}, target="cpu", measure=True, device="cpu")
    measured = report.measured
    assert measured.loop_peak_bytes - measured.peak_bytes == pytest.approx(200 * MIB, rel=0.05)
    assert measured.loop_peak_bytes < report.predicted.peak_range_bytes[1]
    assert report.predicted.peak_bytes == pytest.approx(measured.peak_bytes, rel=0.1)


def test_the_size_that_fit_gives_keeps_to_the_limit_in_that_loop():
    result = onnxscan.fit(LARGE_OUTPUT, "n", memory="400MB", verify=True)
    assert result.verified
    assert 300e6 < result.measured.loop_peak_bytes < 400e6


def test_tune_says_what_dropping_or_binding_the_outputs_saves(tmp_path):
    result = cli("tune", save(LARGE_OUTPUT, tmp_path), "--dim", "n=20", "--device", "cpu", "--format", "json")
    dropping, binding = json.loads(result.stdout)["notes"]
    saved = [float(note.split("saves ")[1].split()[0]) for note in (dropping, binding)]
    assert saved == pytest.approx([20, 20], abs=8), "one output, and neither none nor two. A peak varies by a few MiB"
