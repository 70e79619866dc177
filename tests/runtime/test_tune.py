import json

import numpy as np
import pytest

import onnxscan
from onnxscan.commands.tune.goals import least_time
from onnxscan.commands.tune.trials import Trials
from onnxscan.report.tuning import Trial
from onnxscan.runtime.device import Device
from onnxscan.runtime.provider import Provider
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.worker.settings import SETTINGS, python_lines, speed_settings
from onnxscan.support.progress import Progress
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
    exec("\n".join(python_lines(SETTINGS, str(save(MODEL, tmp_path, "it's.onnx")), Provider(threads=1))), names)
    feeds = {"x": np.ones((2, 2, 4, 4), np.float32)}
    assert names["session"].run(None, feeds)[0] == pytest.approx(session_of(MODEL).run(None, feeds)[0], rel=1e-5)
    assert not names["session"].get_session_options().enable_mem_reuse


def test_settings_with_other_outputs_are_never_the_best(tmp_path, monkeypatch):
    monkeypatch.setattr("onnxscan.commands.tune.trials._agree", lambda found, expected: False)
    text = cli("tune", save(MODEL, tmp_path), "--device", "cpu", columns=80).stdout
    assert text.count("differ") >= len(SETTINGS) and " agree" not in text.partition("\n2 ")[2]
    assert "No setting was seen to save memory" in text


def test_a_model_that_does_not_run(tmp_path):
    result = cli("tune", save(one("my.Odd(x)", (2,)), tmp_path), "--device", "cpu")
    assert result.exit_code == 1
    assert "onnxruntime cannot run the model" in result.stderr


def test_the_goal_speed_has_all_rows_and_python_that_runs(tmp_path):
    path = save(MODEL, tmp_path)
    result = json.loads(cli("tune", path, "--goal", "speed", "--device", "cpu", "--format", "json").stdout)
    agreeing = {trial["name"] for trial in result["settings"] if trial["agrees"]}
    assert agreeing >= {*SETTINGS, "denormals as zero", "fixed sizes for open dimensions", "basic optimisation level"}
    exec("\n".join(result["python"]), names := {})
    assert names["session"].run(None, {"x": np.ones((1, 2, 4, 4), np.float32)})[0].shape == (1, 5)


def test_the_python_for_speed_settings_sets_them(tmp_path):
    settings = speed_settings(Provider(), 8, {"n": 3})
    chosen = {
        name: settings[name] for name in ("2 threads", "fixed sizes for open dimensions", "basic optimisation level")
    }
    exec("\n".join(python_lines(chosen, str(save(MODEL, tmp_path)), Provider())), names := {})
    options = names["session"].get_session_options()
    assert (options.intra_op_num_threads, options.graph_optimization_level.name) == (2, "ORT_ENABLE_BASIC")
    assert names["session"].get_inputs()[0].shape == [3, 2, 4, 4]


@pytest.mark.parametrize(
    ("seconds", "agrees", "is_best"),
    [
        ([0.5] * 10 + [1.2], True, True),
        ([0.5] * 11, False, False),
        ([0.98] * 11, True, False),
        ([0.5, 1.1] * 6, True, False),
    ],
    ids=["a clear gain", "other outputs", "a small gain", "noise"],
)
def test_a_setting_is_recommended_only_for_a_gain_beyond_the_noise(seconds, agrees, is_best, tmp_path, monkeypatch):
    """The defaults always take 1 s."""
    turns = iter(seconds)
    monkeypatch.setattr(Runner, "run", lambda self, task, job: next(turns) if job["settings"] else 1)
    monkeypatch.setattr(Trials, "_measure", lambda self, names: Trial(name="any", latency_ms=1, agrees=agrees))
    trials = Trials(Runner(Device("cpu"), tmp_path), {}, False, Progress("", None))
    trials.settings = speed_settings(Provider(), 2, {})
    assert least_time(trials, ["1 thread"]) == ("1 thread",) * is_best


def test_random_operators_make_no_setting_differ():
    model = build("(float[64] x) => (float[64] y) { noise = RandomNormalLike(x) y = Add(x, noise) }")
    assert {trial.agrees for trial in onnxscan.tune(model, goal="speed", device="cpu", threads=1).settings[1:]} == {
        True
    }
