import csv
import io
import json
import os
import re

import pytest
from onnx import helper
from rich.cells import cell_len

from onnxscan.render.text import scaled
from tests.support import MODELS, ROOT, build, cli, from_nodes, save

UNET, TRANSFORMER = MODELS / "unet3d.dynamo.onnx", MODELS / "transformer.ts.onnx"


@pytest.mark.parametrize(
    ("name", "arguments", "columns"),
    [
        ("unet-80.txt", [UNET], 80),
        ("transformer-160.txt", [TRANSFORMER], 160),
        ("transformer-by-op.txt", [TRANSFORMER, "--by", "op"], 100),
        ("unet.md", [UNET, "--max-depth", 1, "--format", "markdown"], None),
    ],
)
def test_golden(name, arguments, columns):
    """Renew the files with UPDATE_GOLDEN=1."""
    golden, text = ROOT / "tests" / "render" / "golden" / name, cli(*arguments, columns=columns).stdout
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(text, "utf-8")
    assert text == golden.read_text("utf-8")


@pytest.mark.parametrize("view", [[], ["--by", "op"], ["--by", "node"], ["--max-depth", 0], ["--max-depth", 2]])
def test_rows_add_up_in_every_view(view):
    totals = json.loads(cli(TRANSFORMER, "--format", "json").stdout)["totals"]
    rows = list(csv.DictReader(io.StringIO(cli(TRANSFORMER, "--format", "csv", *view).stdout)))
    for name in ("params", "macs", "flops", "dmas", "bytes_moved"):
        assert sum(int(row[name]) for row in rows) == totals[name]


def chain(folder, names, shape=(1, 4)):
    nodes = [
        helper.make_node("Relu", [f"t{i - 1}" if i else "x"], [f"t{i}"], name=name) for i, name in enumerate(names)
    ]
    return save(from_nodes(nodes, shape), folder)


@pytest.mark.parametrize("columns", [60, 80, 120])
@pytest.mark.parametrize("view", ["module", "node"])
def test_long_names_give_way_to_numbers(tmp_path, columns, view):
    path = chain(tmp_path, ["/" + "畳み込み" * 30 + "/" + "long" * 40 + "/Relu"], (1000, 1000, 1234))
    text = cli(path, "--by", view, columns=columns).stdout
    assert max(map(cell_len, text.splitlines())) <= columns
    assert re.search(r" 1\.23G +2\.47G +100\.0%", text)


def test_a_big_model_is_folded_and_says_so(tmp_path):
    text = cli(chain(tmp_path, [f"/b{i // 20}x/n{i}x/Relu" for i in range(400)])).stdout
    assert "--max-depth shows more" in text
    assert 60 < len(text.splitlines()) < 100
    assert "Grouped by operator" in cli(chain(tmp_path, [f"n{i}" for i in range(400)])).stdout


def test_names_stay_text(tmp_path):
    path = chain(tmp_path, ["\x1b[31mred\nline", "[bold]x[bold]", "=cmd|' C'!A0", "<b>*a*|", "\u202egnp"])
    table = cli(path, "--by", "node").stdout
    assert all(name in table for name in (r"\x1b[31mred\nline", "[bold]x[bold]", r"\u202egnp"))
    rows = list(csv.reader(io.StringIO(cli(path, "--by", "node", "--format", "csv").stdout)))
    assert rows[3][0] == "'=cmd|' C'!A0"
    assert r"| &lt;b&gt;\*a\*\| |" in cli(path, "--by", "node", "--format", "markdown").stdout


def test_an_unknown_is_never_shown_as_zero(tmp_path):
    path = save(build("(float[2,4] x) => (float[] y) { a = MatMul(x, w) y = my.Odd(a) }", w=(4, 3)), tmp_path)
    table = cli(path).stdout
    assert re.search(r"Odd +\? +0 +\? +\? +\? +\?\n", table)
    assert re.search(r"MACs: +≥ 24 MACs", table)
    assert cli(path, "--format", "csv").stdout.splitlines()[-1] == "y,Odd,?,0,0,0,,,,,56,false,false"


@pytest.mark.parametrize(
    ("count", "text"), [(0, "0"), (999, "999"), (1000, "1.00 k"), (999_999, "1.00 M"), (10**30, "1.00e+30")]
)
def test_scaled(count, text):
    assert scaled(count) == text
