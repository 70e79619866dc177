"""Which rows the table shows, and in which order."""

import json
import re

import numpy as np
import pytest
from onnx import helper

import onnxscan
from tests.support import MODELS, cli, from_nodes, save

UNET = MODELS / "unet3d.dynamo.onnx"


def products(folder, widths):
    """A chain of MatMuls, by their names and the widths of their results."""
    nodes, stored, before = [], {}, 20
    for place, (name, width) in enumerate(widths.items()):
        inputs = [f"t{place - 1}" if place else "x", f"w{place}"]
        nodes.append(helper.make_node("MatMul", inputs, [f"t{place}"], name=f"{name}/MatMul"))
        stored[f"w{place}"], before = np.ones((before, width), np.float32), width
    return save(from_nodes(nodes, [1, 20], stored), folder)


def rows(text):
    """The name and the parameters of each row."""
    body = text.split("─\n")[1].split("\n\n")[0]
    return [re.match(r" *(.*?)  .*? ([\d,]+) ", line).groups() for line in body.splitlines()]


def test_repeats_are_folded_with_a_typical_one_opened_and_the_prefix_is_dropped(tmp_path):
    widths = {}
    for block, inner in enumerate([41, 40, 40, 40, 80]):
        widths |= {f"/net/layers.{block}/up": inner, f"/net/layers.{block}/down": 20}
    path = products(tmp_path, widths | {"/net/head": 2})
    assert rows(cli(path).stdout) == [
        ("layers", "9,640"),
        ("layers.0–3 ×4", "6,440"),
        ("layers.1", "1,600"),
        ("layers.1.up", "800"),
        ("layers.1.down", "800"),
        ("layers.4", "3,200"),
        ("layers.4.up", "1,600"),
        ("layers.4.down", "1,600"),
        ("head", "40"),
    ]
    assert onnxscan.scan(path).nodes[0].module == "net.layers.0.up"
    assert len(rows(cli(path, "--max-depth", 3).stdout)) == 1 + 2 + 5


def test_blocks_of_one_cost_but_other_parts_are_not_folded(tmp_path):
    path = products(tmp_path, dict.fromkeys(["/b.0/own/q", "/b.0/own/k", "/b.1/cross/q", "/b.1/cross/k"], 20))
    assert "×2" not in cli(path).stdout


def test_of_too_many_layers_the_largest_are_shown_and_the_rest_summed(tmp_path):
    path = products(tmp_path, {f"/net/layer{place}x": 100 if place == 150 else 20 for place in range(200)})
    shown = dict(rows(cli(path).stdout))
    assert (shown["layer150x"], shown["layer151x"], shown["(137 smaller)"]) == ("2,000", "2,000", f"{137 * 400:,}")


def test_a_long_list_of_inputs_is_summarised(tmp_path):
    model = from_nodes([helper.make_node("Sum", ["x", *(f"past.{n}" for n in range(30))], ["y"])], [2])
    model.graph.input.extend(helper.make_tensor_value_info(f"past.{n}", 1, [2]) for n in range(30))
    model.graph.node.extend(helper.make_node("Neg", [f"past.{n}"], [f"present.{n}"]) for n in range(30))
    model.graph.output.extend(helper.make_tensor_value_info(f"present.{n}", 1, [2]) for n in range(30))
    path = save(model, tmp_path)
    assert "Inputs: x 2 float32, past.* 2 float32 ×30\n" in cli(path).stdout
    assert "Of the other 23, 0 differ" in cli("compare", path, path).stdout


def test_rows_are_ranked_and_the_share_is_of_that_figure(capsys):
    onnxscan.summary(UNET, sort="params", top=2)
    text = capsys.readouterr().out
    assert rows(text) == [("up", "8,200"), ("middle.0", "3,472"), ("(8 more)", "3,706")]
    assert "% Params" in text
    assert f"{8200 / 15378:.1%}" in text
    lines = cli(UNET, "--by", "op", "--top", 1, "--format", "csv").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["name", "Conv"]


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        (["--sort", "predicted", "--target", "t4"], 0, "% Predicted"),
        (["--sort", "time", "--measure", "--device", "cpu"], 0, "% Time"),
        (["--sort", "bytes-moved"], 0, "% Bytes moved"),
        (["--sort", "time"], 2, "needs --measure"),
        (["--sort", "predicted", "--target", "cpu"], 2, "onnxscan calibrate"),
        (["--sort", "speed"], 2, "The figures are params"),
    ],
)
def test_any_figure_ranks(options, code, text):
    result = cli(UNET, *options)
    assert result.exit_code == code
    assert text in result.output


def test_viewers_get_figures_by_node_and_no_zero_for_an_unknown(tmp_path):
    nodes = [helper.make_node("Neg", ["x"], ["a"], name="first"), helper.make_node("Odd", ["a"], ["y"], name="odd")]
    path = save(from_nodes(nodes, [3, 5]), tmp_path)
    metrics = json.loads(cli(path, "--format", "netron").stdout)["metrics"]
    flops = {each["target"]: each["value"] for each in metrics if each["name"] == "FLOPs"}
    assert flops == {"": "at least 15", "first": 15, "odd": "unknown"}
    explorer = json.loads(cli(path, "--format", "model-explorer", "--sort", "dmas").stdout)
    assert explorer["graph"]["results"] == {"first": {"value": 30}}
