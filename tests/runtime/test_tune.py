import json

import numpy as np
import pytest

from onnxscan.runtime.provider import Provider
from onnxscan.runtime.worker.settings import SETTINGS, python_lines
from tests.support import build, cli, one, save, session_of

BODY = "a = Conv(x, w) b = Relu(a) c = Flatten(b) y = MatMul(c, v)"
MODEL = build(f"(float[n,2,4,4] x) => (float[] y) {{ {BODY} }}", w=(3, 2, 1, 1), v=(48, 5))


def test_each_setting_is_measured_and_the_best_is_no_worse(tmp_path):
    result = json.loads(cli("tune", save(MODEL, tmp_path), "--device", "cpu", "--format", "json").stdout)
    trials = {trial["name"]: trial for trial in result["settings"]}
    assert list(trials)[: 1 + len(SETTINGS)] == ["defaults", *SETTINGS]
    assert all(trial["agrees"] and trial["peak_bytes"] > 0 and trial["latency_ms"] > 0 for trial in trials.values())
    assert trials[result["best"]]["peak_bytes"] <= trials["defaults"]["peak_bytes"]
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_the_lines_of_python_start_the_same_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(python_lines(list(SETTINGS), str(save(MODEL, tmp_path, "it's.onnx")), Provider(threads=1))), names)
    feeds = {"x": np.ones((2, 2, 4, 4), np.float32)}
    assert names["session"].run(None, feeds)[0] == pytest.approx(session_of(MODEL).run(None, feeds)[0], rel=1e-5)
    assert not names["session"].get_session_options().enable_mem_reuse


def test_settings_with_other_outputs_are_never_the_best(tmp_path, monkeypatch):
    monkeypatch.setattr("onnxscan.tools.tuning._agree", lambda found, expected: False)
    text = cli("tune", save(MODEL, tmp_path), "--device", "cpu", columns=80).stdout
    assert text.count("differ") == len(SETTINGS)
    assert "No setting was seen to save memory" in text


def test_a_model_that_does_not_run(tmp_path):
    result = cli("tune", save(one("my.Odd(x)", (2,)), tmp_path), "--device", "cpu")
    assert result.exit_code == 1
    assert "onnxruntime cannot run the model" in result.stderr
