"""The size that `fit` chooses, and the measurement that checks it."""

import json

import pytest

import onnxscan
from tests.predict.made_up import ROUND, target_file
from tests.support import MODELS, build, cli, one, save

NEGATION = one("Neg(x)", ("n", 262144))
"""The input and the output each take 1 MiB a sample."""


def test_a_size_that_takes_more_memory_than_predicted_is_not_verified(tmp_path):
    """Python and onnxruntime alone take more than 30 MB. No CPU has blocks of 4, so no session finds that out."""
    target = target_file(tmp_path, kind="cpu", channel_block=4, memory_gb=0.03, overhead_mb=0.001)
    result = cli("fit", save(NEGATION, tmp_path), "--vary", "n", "--target", target, "--verify", "--format", "json")
    found = json.loads(result.stdout)
    assert found["measured"]["peak_bytes"] > 30_000_000
    assert found["verified"] is False
    assert result.exit_code == 1


def test_a_size_that_takes_longer_than_predicted_is_not_verified(tmp_path):
    """At 100 TB/s some 50 MB move in a microsecond, which no real CPU comes near."""
    target = target_file(tmp_path, kind="cpu", bandwidth_gb_s=1e5, fp32_tflops=1e9, measured={"launch_us": 1e-6})
    options = "--target", target, "--latency", "0.001ms", "--verify"
    result = cli("fit", save(NEGATION, tmp_path), "--vary", "n", *options)
    assert "NOT within the limits" in result.stdout
    assert result.exit_code == 1


def test_a_model_that_cannot_be_run_is_not_verified(tmp_path):
    model = save(one("Add(x, w)", ("n", 262144), w=(262144,)), tmp_path, save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    result = onnxscan.fit(model, "n", memory="300MiB", verify=True)
    assert result.verified is False
    assert "measure_failed" in [note.code for note in result.diagnostics]


def test_the_top_of_the_times_range_keeps_to_the_limit(tmp_path):
    """A sample moves 2 MiB at 83 GB/s, in 0.025267 ms. With the launch, (10 / 1.7 − 0.005) / 0.025267 = 232.6."""
    target = target_file(tmp_path, **ROUND | {"fp32_tflops": 1e9})
    result = onnxscan.fit(NEGATION, "n", target=target, latency="10ms")
    assert result.dims == {"n": 232}
    assert result.limited_by == "latency"


def test_a_table_in_the_model_can_be_the_limit():
    body = "length = Shape(x) places = Slice(table, zero, length) y = Add(x, places)"
    result = onnxscan.fit(build(f"(float[n] x) => (float[] y) {{ {body} }}", table=(100,), zero=[0]), "n", target="t4")
    assert result.dims == {"n": 100}
    assert result.limited_by == "model"


def test_nothing_fits_where_the_overhead_alone_may_not(tmp_path):
    """CUDA may take 900 MiB, although the likely 450 MiB would leave room."""
    options = "--target", "t4", "--memory", "800MiB", "--format", "json"
    result = cli("fit", save(NEGATION, tmp_path), "--vary", "n", *options)
    found = json.loads(result.stdout)
    assert found["dims"] is None
    assert found["predicted_at"] == {"n": 1}
    assert found["limited_by"] == "memory"
    assert result.exit_code == 1


@pytest.mark.parametrize("memory_gb", [1.3, 1.9, 2.6])
def test_every_size_up_to_the_answer_fits(tmp_path, memory_gb):
    path, target = MODELS / "unet3d.dynamo.onnx", target_file(tmp_path, memory_gb=memory_gb)
    rows = onnxscan.sweep(path, dims={"batch": range(1, 110)}, target=target).rows
    fitting = [row.predicted.fits is True for row in rows]
    assert onnxscan.fit(path, "batch", target=target).dims == {"batch": fitting.index(False)}


def test_a_larger_size_that_fits_again_is_not_the_answer(tmp_path):
    path, target = MODELS / "unet3d.dynamo.onnx", target_file(tmp_path, memory_gb=10.5)
    rows = onnxscan.sweep(path, dims={"batch": [394, 395, 468]}, target=target).rows
    assert [row.predicted.fits is True for row in rows] == [True, False, True]
    text = cli("fit", path, "--vary", "batch", "--target", target).stdout
    assert text.startswith("batch=394 is the largest size up to which every size fits")


def test_a_limit_on_a_gpu_comes_with_the_setting_that_keeps_to_it(tmp_path):
    path, arguments = save(NEGATION, tmp_path), ["--vary", "n", "--target", "t4"]
    for_the_arena = 4_000_000_000 - 900 * 2**20
    assert f"gpu_mem_limit={for_the_arena}" in cli("fit", path, *arguments, "--memory", "4GB").stdout
    assert onnxscan.fit(path, "n", target="t4", memory="4GB").to_dict()["gpu_mem_limit"] == for_the_arena
    assert "gpu_mem_limit" not in cli("fit", path, *arguments).stdout


@pytest.mark.parametrize("frame", [[1500], [30, 50]])
def test_a_length_that_must_be_a_multiple_of_1500(frame):
    model = build("(float[1,length] x) => (float y) { a = Reshape(x, frames) y = Relu(a) }", frames=[-1, *frame])
    model.graph.output[0].type.tensor_type.ClearField("shape")
    length = onnxscan.fit(model, "length", target="t4", memory="2GB").dims["length"]
    assert length % 1500 == 0 and length > 50_000_000
