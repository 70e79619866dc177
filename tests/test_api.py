import inspect
import subprocess
import sys

import pytest

import onnxscan
from onnxscan.ops.entry import OPERATORS
from onnxscan.report.analyses import ANALYSES
from tests.support import MODELS, build


def test_public_names():
    promised = """Audit AuditRow AuditRun Calibrated Check Comparison Cost DeconvCheck DeviceError Diff Finding Fit Fix
        FlopMeter Generation ModelError OnnxScanError Op Precision Report RunError Sweep TargetList TrainingCost Tuning
        UsageError assert_agree audit calibrate check check_deconv compare diff fit fix llm precision rule scan summary
        sweep targets training_cost tune"""
    assert sorted(onnxscan.__all__) == sorted(promised.split())
    assert all(getattr(onnxscan, name).__name__ == name for name in onnxscan.__all__)


def test_help_imports_neither_numpy_nor_onnx():
    script = "import sys, onnxscan.cli as c; c.main(['scan', '-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "click" in loaded
    assert not {"numpy", "onnx", "rich"} & set(loaded)


def test_a_plain_scan_imports_nothing_of_the_back_ends():
    script = "import sys, onnxscan.cli as c; c.main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, MODELS / "unet3d.ts.onnx"], text=True).split()
    assert "onnxscan.infer.walk" in loaded
    assert not {"onnxscan.backends", "onnxscan.predict", "onnxscan.stored", "onnxruntime", "msgspec"} & set(loaded)


def test_summary_prints_and_returns(capsys):
    report = onnxscan.summary(MODELS / "unet3d.ts.onnx", max_depth=1)
    printed = capsys.readouterr().out
    assert f"{report.totals.macs:,}" in printed
    assert "\nencoder " in printed
    assert "encoder.0" not in printed


@pytest.fixture
def own_operator():
    yield build("(float[2,4] x) => (float y) { h = my.Repeat<times=3>(x) y = Relu(h) }")
    OPERATORS.pop("my.Repeat", None)


def test_a_users_rule(own_operator):
    report = onnxscan.scan(own_operator)
    assert report.complete is False
    assert report.nodes[0].macs is None
    assert report.modules[0].macs is None

    @onnxscan.rule("Repeat", domain="my", shapes=lambda op: [(op.attributes["times"], *op.inputs[0].shape)])
    def repeat(op):
        return onnxscan.Cost(macs=op.output.size)

    report = onnxscan.scan(own_operator)
    assert report.complete is True
    assert report.totals.macs == 24
    assert report.totals.flops == 48 + 24
    assert report.nodes[0].dmas == 8 + 24
    with pytest.raises(onnxscan.UsageError, match="already has a cost rule"):
        onnxscan.rule("Conv")(repeat)


def repeat_rule(cost, shapes=lambda op: [(3, 2, 4)]):
    onnxscan.rule("Repeat", domain="my", shapes=shapes)(cost)


def test_a_users_rule_is_replaced_by_the_next(own_operator):
    repeat_rule(lambda op: onnxscan.Cost(macs=1))
    repeat_rule(lambda op: onnxscan.Cost(macs=op.output.size), shapes=lambda op: [(5,)])
    assert onnxscan.scan(own_operator).totals.macs == 5


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            {"cost": lambda op: op.ouput},
            r"rule for my.Repeat raises AttributeError at line \d+ of .*test_api.py.*ouput",
        ),
        ({"cost": lambda op: op.attributes["time"]}, "rule for my.Repeat raises KeyError"),
        ({"cost": lambda op: onnxscan.Cost(mac=1)}, "rule for my.Repeat raises TypeError"),
        ({"cost": lambda op: 5}, "must return an onnxscan.Cost, not 5"),
        ({"cost": None, "shapes": lambda op: op.inputs[1]}, "shapes function for my.Repeat raises IndexError"),
    ],
)
def test_a_typo_in_a_users_rule_is_that_rules_error(own_operator, rule, message):
    repeat_rule(**rule)
    with pytest.raises(onnxscan.UsageError, match=message):
        onnxscan.scan(own_operator)


def test_a_users_rule_runs_for_each_node(own_operator):
    repeat_rule(lambda op: onnxscan.Cost(macs=len(op.output.name)))
    assert onnxscan.scan(build("(float[2] x) => (float y) { y = my.Repeat(x) four = my.Repeat(x) }")).totals.macs == 5


def test_every_analysis_is_a_keyword_of_scan_and_a_misspelt_one_is_refused():
    assert {analysis.name for analysis in ANALYSES if analysis.help} <= inspect.signature(
        onnxscan.scan
    ).parameters.keys()
    with pytest.raises(TypeError, match="sparse"):
        onnxscan.audit(MODELS, sparse=True)
