import subprocess
import sys

import pytest

import onnxscan
from onnxscan.cost.registry import RULES, USER_RULES
from onnxscan.graph.shapes.registry import SHAPE_RULES
from tests.support import MODELS, build


def test_public_names():
    promised = """AuditRow Comparison Cost DeviceError FlopMeter ModelError OnnxScanError Op Report RunError UsageError
        assert_agree audit compare rule scan summary"""
    assert sorted(onnxscan.__all__) == sorted(promised.split())
    assert all(getattr(onnxscan, name).__name__ == name for name in onnxscan.__all__)


def test_help_imports_neither_numpy_nor_onnx():
    script = "import sys, onnxscan.cli as c; c.main(['scan', '-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "click" in loaded
    assert not {"numpy", "onnx", "rich"} & set(loaded)


def test_summary_prints_and_returns(capsys):
    report = onnxscan.summary(MODELS / "unet3d.ts.onnx", max_depth=1)
    printed = capsys.readouterr().out
    assert f"{report.totals.macs:,}" in printed
    assert "\nencoder " in printed
    assert "encoder.0" not in printed


@pytest.fixture
def own_operator():
    yield build("(float[2,4] x) => (float y) { h = my.Repeat<times=3>(x) y = Relu(h) }")
    RULES.pop("my.Repeat", None)
    USER_RULES.clear()
    SHAPE_RULES.pop("my.Repeat", None)


def test_a_users_rule(own_operator):
    report = onnxscan.scan(own_operator)
    assert (report.complete, report.nodes[0].macs, report.modules[0].macs) == (False, None, None)

    @onnxscan.rule("Repeat", domain="my", shapes=lambda op: [(op.attributes["times"], *op.inputs[0].shape)])
    def repeat(op):
        return onnxscan.Cost(macs=op.output.size)

    report = onnxscan.scan(own_operator)
    assert (report.complete, report.totals.macs, report.totals.flops) == (True, 24, 48 + 24)
    assert report.nodes[0].dmas == 8 + 24
    with pytest.raises(onnxscan.UsageError, match="already has a cost rule"):
        onnxscan.rule("Conv")(repeat)
