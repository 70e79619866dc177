"""Flags and other small inputs, and the branches that they decide."""

import json

import numpy as np
import onnxruntime
import pytest

import onnxscan
from onnxscan.support.notation import parse_values
from tests.support import build, cli, codes, save, session_of

BRANCHES = """<then_branch = a () => (float[] p) { p = MatMul(x, narrow) },
    else_branch = b () => (float[] q) { q = MatMul(x, wide) }>"""
WEIGHTS = {"narrow": (4, 2), "wide": (4, 9)}
FLAGGED = build(f"(float[1,4] x, bool[1] cached) => (float[] y) {{ y = If(cached) {BRANCHES} }}", **WEIGHTS)
RATED = build(
    f"""(float[1,4] x, int64 sr) => (float[] y) {{
        high = GreaterOrEqual(sr, rate) both = And(high, high) y = If(both) {BRANCHES} }}""",
    rate=16000,
    **WEIGHTS,
)
X = np.ones((1, 4), np.float32)


@pytest.mark.parametrize(
    ("model", "value", "macs"),
    [(FLAGGED, "cached=true", 8), (FLAGGED, "cached = False", 36), (RATED, "sr=16000", 8), (RATED, "sr=8e3", 36)],
)
@pytest.mark.parametrize("more", [[], ["--run"]])
def test_a_value_decides_the_branch(tmp_path, model, value, macs, more):
    report = json.loads(cli(save(model, tmp_path), "--value", value, *more, "--format", "json").stdout)
    assert (report["totals"]["macs"], report["totals"]["params"], report["diagnostics"]) == (macs, 44, [])


def test_values_decide_shapes_and_trip_counts():
    graph = """(float[12] x, int64[k] size, int64 n) => (float[] r, float[] t, float[] y) { r = Reshape(x, size)
        top = Unsqueeze(n, zero) t, i = TopK(x, top)
        y = Loop(n, "", x) <
        body = b (int64 j, bool c, float[12] v) => (bool d, float[12] w) { d = Identity(c) w = Neg(v) }> }"""
    report = onnxscan.scan(build(graph, zero=[0]), values={"size": [2, 3, 2], "n": 5})
    assert [output.shape for output in report.outputs] == [(2, 3, 2), (5,), (12,)]
    assert report.complete is True
    assert report.totals.flops == 12 * 3 + 5 * 12
    assert report.values["n"] == [5]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("sr", "as in sr=16000"),
        ("sr=fast", "cannot read 'fast'"),
        ("sr=16,000", "without one"),
        ("sr=1.5", "int64, which cannot hold 1.5"),
        ("sr=1,2", "2 values are given for sr"),
        ("rate=1", "Its inputs are: x, sr"),
    ],
)
def test_wrong_values(tmp_path, value, message):
    result = cli(save(RATED, tmp_path), "--value", value)
    assert result.exit_code == 2
    assert message in result.stderr


def test_values_as_people_type_them():
    assert parse_values(["a=1,b=[2, 3]", "c:0=TRUE"]) == {"a": [1], "b": [2, 3], "c:0": [True]}


@pytest.mark.parametrize("options", [{"run": True}, {"sample": {"x": X}}, {"measure": True, "device": "cpu"}])
def test_a_run_says_which_value_it_seeded(options):
    report = onnxscan.scan(RATED, **options)
    (note,) = [note.message for note in report.diagnostics if note.code == "seeded_value"]
    assert report.totals.macs == 8
    assert report.other_branches["macs"] == 36
    assert "sr" in note
    assert "as 16000" in note


def test_a_sample_may_hold_only_the_flag():
    report = onnxscan.scan(FLAGGED, sample={"cached": [True]})
    assert (report.totals.macs, codes(report)) == (8, ["from_run"])


def test_compare_says_which_value_it_seeded():
    assert "cached decides If node y, and was seeded as false" in onnxscan.compare(FLAGGED, FLAGGED).notes[0]
    given = onnxscan.compare(FLAGGED, FLAGGED, values={"cached": True})
    assert (given.notes, given.outputs[0].shape) == ((), (1, 2))


def test_the_meter_follows_the_flag_that_it_is_fed():
    meter = onnxscan.FlopMeter(FLAGGED)
    session = meter.wrap(session_of(FLAGGED))
    for flag in (True, True, False):
        session.run(None, {"x": X, "cached": np.array([flag])})
    as_value = onnxruntime.OrtValue.ortvalue_from_numpy
    session.run_with_ort_values(["y"], {"x": as_value(X), "cached": as_value(np.array([True]))})
    meter.add(values={"cached": True}, passes=10)
    assert (meter.passes, meter.totals.macs) == (14, 13 * 8 + 36)


HEAVY_WITHOUT_MACS = build(
    """(float[1,4] x, bool c) => (float[] y) { y = If(c) <
        then_branch = a () => (float[] p) { p = MatMul(x, w) },
        else_branch = b () => (float[] q) { e = Expand(x, many) r = Exp(e) q = ReduceMax<axes=[0]>(r) }> }""",
    opset=17,
    w=(4, 4),
    many=[1000, 4],
)


def test_the_report_gives_what_another_branch_exceeds(tmp_path):
    report = onnxscan.scan(HEAVY_WITHOUT_MACS)
    assert (report.totals.flops, report.other_branches["flops"]) == (32, 4000 + 4000 - 4)
    assert report.other_branches["peak_activation_bytes"] == 16 + 1 + 2 * 16_000
    assert "macs" not in report.other_branches
    assert "can cost more: FLOPs up to 8.00 k" in cli(save(HEAVY_WITHOUT_MACS, tmp_path)).stdout


@pytest.mark.parametrize(
    ("budget", "status"),
    [
        ("flops = 1000", "over_budget"),
        ("sparse_flops = 1000", "over_budget"),
        ('peak_activation_bytes = "1 kB"', "over_budget"),
        ("flops = 8000\nmacs = 16", "ok"),
        ("flops = 1000\nvalues = { c = true }", "ok"),
        ('flops = 1000\nvalues = { c = "true" }', "ok"),
    ],
)
def test_a_budget_holds_for_every_branch(tmp_path, budget, status):
    (tmp_path / "b.toml").write_text(f'[models."*"]\n{budget}')
    (row,) = onnxscan.audit(save(HEAVY_WITHOUT_MACS, tmp_path), config=tmp_path / "b.toml")
    assert row.status == status


def test_with_too_many_choices_only_the_macs_are_known():
    ifs = " ".join(f"y{i} = If(c) {BRANCHES}" for i in range(7))
    report = onnxscan.scan(build(f"(float[1,4] x, bool c) => (float[] y6) {{ {ifs} }}", **WEIGHTS))
    assert report.totals.macs == 7 * 36
    assert "macs" not in report.other_branches
    assert report.other_branches["flops"] is None


def test_a_long_loop_is_counted_without_recording_each_pass():
    graph = """(float[2] x, int64 n) => (float[] y) { y = Loop(n, "", x) <
        body = b (int64 j, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c) w = Neg(v) }> }"""
    report = onnxscan.scan(build(graph), sample={"n": 300_000})
    assert report.complete is True
    assert report.totals.flops == 600_000
    assert codes(report) == ["from_run"]
    assert "only the numbers of passes" in report.diagnostics[0].message


def test_a_failed_run_does_not_advise_a_run():
    report = onnxscan.scan(build("(float[2] x) => (float[] y) { y = my.Odd(x) }"), run=True)
    assert "run_failed" in codes(report)
    assert not any("--run" in note.message for note in report.diagnostics)
