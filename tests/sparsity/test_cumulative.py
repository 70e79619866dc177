import copy
import json

import numpy as np
import pytest

import onnxscan
from onnxscan.analyses.prepared import PreparedModel
from onnxscan.support.notation import parse_count
from tests.support import build, cli, save, session_of


def checkpoint(zeros, batch="n"):
    """Per sample: 24 dense FLOPs in fc, less 2 for each zero, and 3 in act."""
    weight = (np.arange(12) >= zeros).astype(np.float32).reshape(4, 3)
    graph = f'(float[{batch},4] x) => (float[] y) {{ ["/fc/MatMul"] a = MatMul(x, w) ["/act/Relu"] y = Relu(a) }}'
    return build(graph, w=weight)


def test_the_meter_follows_shapes_switches_and_checkpoints(tmp_path):
    path = save(checkpoint(0), tmp_path)
    meter = onnxscan.FlopMeter(path)
    save(checkpoint(9), tmp_path)
    meter.add((2, 4), passes=5)
    meter.enabled = False
    meter.add((100, 4))
    meter.enabled = True
    meter.load_weights(path)
    meter.add(dims={"n": 3})
    assert (meter.passes, meter.totals.flops, meter.totals.sparse_flops) == (6, 13 * 27, 10 * 27 + 3 * 9)
    assert meter.modules["fc"].sparse_macs == 120 + 9
    assert meter.modules["act"].flops == 39
    assert meter.complete is True
    meter.reset()
    assert (meter.passes, meter.totals.flops) == (0, 0)


def test_a_wrapped_session_is_counted_and_a_known_shape_is_not_inferred_again(monkeypatch):
    meter = onnxscan.FlopMeter(checkpoint(6))
    session = meter.wrap(session_of(checkpoint(6)))
    for batch in (1, 4):
        assert session.run(None, {"x": np.ones((batch, 4), np.float32)})[0].shape == (batch, 3)
    monkeypatch.delattr(PreparedModel, "graph_at")
    session.run(None, {session.get_inputs()[0].name: np.ones((4, 4), np.float32)})
    assert (meter.totals.flops, meter.totals.sparse_flops) == (9 * 27, 9 * 15)


def test_the_meter_admits_what_it_cannot_count():
    meter = onnxscan.FlopMeter(build("(float[2] x) => (float[] y) { a = Relu(x) y = my.Odd(a) }"))
    meter.add()
    assert meter.complete is False
    assert meter.totals.flops == 2


@pytest.mark.parametrize("batch", ["n", 8])
def test_training_cost(tmp_path, batch):
    dense, sparse = (save(checkpoint(zeros, batch), tmp_path, f"{zeros}.onnx") for zeros in (0, 9))
    arguments = "training-cost", f"{dense}:1k", f"{sparse}:3,000"
    result = json.loads(cli(*arguments, "--format", "json").stdout)
    assert result["totals"] == {
        "samples": 4000,
        "flops": 3 * (27_000 + 27_000),
        "dense_flops": 3 * 108_000,
        "ratio": 0.5,
    }
    assert {module["path"]: module["flops"] for module in result["modules"]}["act"] == 3 * 3 * 4000
    assert "8.1e+04 FLOPs over 4,000 samples, 0.500× dense" in cli(*arguments, "--backward-factor", 0.5).stdout


def test_training_cost_refuses_what_it_cannot_know(tmp_path):
    path = save(checkpoint(0), tmp_path, save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "w.bin").unlink()
    for argument, message in (
        (path, "no number of samples"),
        (f"{path}:lots", "1.2M"),
        (f"{path}:5", "w.bin is not beside"),
    ):
        result = cli("training-cost", argument)
        assert result.exit_code == 2
        assert message in result.stderr


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("1_000", 1000),
        ("1,281,167", 1281167),
        ("1.3e6", 1_300_000),
        (4.2e9, 42 * 10**8),
        ("4.2 GMACs", 42 * 10**8),
        ("7B", 7 * 10**9),
        ("5 MACs", 5),
    ],
)
def test_counts(text, count):
    assert parse_count(text, "a count") == count


@pytest.mark.parametrize("text", ["4,2G", "4,200G", "1.5", "-1", "", "3 MiB", True, "nan"])
def test_counts_that_are_refused(text):
    with pytest.raises(onnxscan.UsageError, match="a count"):
        parse_count(text, "a count")


def test_the_meter_takes_shapes_and_its_session_can_be_copied():
    model = build("(float[n,4] x) => (float[] y) { y = MatMul(x, w) }", w=(4, 3))
    meter, feeds = onnxscan.FlopMeter(model), {"x": np.ones((2, 4), np.float32)}
    with pytest.raises(onnxscan.UsageError, match="not arrays"):
        meter.add(feeds)
    copy.copy(meter.wrap(session_of(model))).run(None, feeds)
    assert meter.totals.macs == 24


@pytest.mark.parametrize(("text", "what"), [("1 GFLOPs", "macs"), ("2 GMACs", "sparse_flops"), ("3M params", "dmas")])
def test_a_count_in_another_figures_unit_is_refused(text, what):
    with pytest.raises(onnxscan.UsageError, match="another figure"):
        parse_count(text, what)
