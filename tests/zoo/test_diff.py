import json

import pytest

from tests.support import build, cli, save


def net(width, last="Relu"):
    graph = f"""(float[n,4] x) => (float[] y) {{ ["/body/up/MatMul"] a = MatMul(x, up)
        ["/body/down/MatMul"] b = MatMul(a, down) ["/head/Last"] y = {last}(b) }}"""
    return build(graph, up=(4, width), down=(width, 2))


def test_changes_come_biggest_first_from_models_or_reports(tmp_path):
    old, new = save(net(10), tmp_path, "old.onnx"), save(net(15, "Neg"), tmp_path, "new.onnx")
    (tmp_path / "old.json").write_text(cli(old, "--format", "json").stdout, "utf-16")  # As PowerShell's > writes it.
    for a in (old, tmp_path / "old.json"):
        result = json.loads(cli("diff", a, new, "--format", "json").stdout)
        assert result["totals"]["macs"] == {"a": 60, "b": 90, "change": 30}
        assert [(row["name"], row["macs"]["change"]) for row in result["modules"]] == [
            ("body.up", 20),
            ("body.down", 10),
            ("head", 0),
        ]
        assert [(row["name"], row["status"]) for row in result["operators"]] == [
            ("MatMul", "changed"),
            ("Neg", "added"),
            ("Relu", "removed"),
        ]
    markdown = cli("diff", old, new, "--format", "markdown", "--max-depth", 1).stdout
    assert "| MACs | 60 | 90 | +30 | +50.0% |" in markdown
    assert "| body | changed | +30 | +60 | +30 |" in markdown
    assert "The inputs differ: 1x4 in A, and 3x4 in B" in cli("diff", tmp_path / "old.json", new, "--dim", "n=3").stdout
    assert "No operator or module changed" in cli("diff", old, old).stdout


def test_an_uncounted_node_is_no_saving(tmp_path):
    paths = save(net(10), tmp_path, "old.onnx"), save(net(10, "my.Odd"), tmp_path, "new.onnx")
    result = json.loads(cli("diff", *paths, "--format", "json").stdout)
    assert result["complete"] is False
    assert result["modules"][0]["flops"] == {"a": 2, "b": None, "change": None}
    assert (result["totals"]["flops"], result["totals"]["params"]["change"]) == (
        {"a": 122, "b": 120, "change": None},
        0,
    )
    assert "| FLOPs | 122 | ≥120 | ? |" in cli("diff", *paths, "--format", "markdown").stdout
    assert result["notes"][-1].startswith("B: [no_cost_rule]")
    assert "The totals of B are lower bounds" in cli("diff", *paths).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ('{"schema_version": 1}', "not a whole report"),
        ('{"schema_version": 1, "models": []}', "--baseline"),
    ],
)
def test_wrong_reports(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    result = cli("diff", tmp_path / "a.json", save(net(1), tmp_path))
    assert result.exit_code == 2
    assert message in result.stderr
