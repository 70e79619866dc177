"""The terminal leads with the answer, leaves out what says nothing, and concludes only what is known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

import onnxscan
from onnxscan.render.analyses.measure import conclusions
from tests.support import MODELS, build, cli, from_nodes, one, save

UNET = MODELS / "unet3d.ts.onnx"


@pytest.mark.parametrize("engine", ["onnxruntime", "tensorrt", "compiled"])
def test_a_gpu_prediction_ends_in_one_line_that_points_to_the_docs(engine):
    (line,) = cli(UNET, "--target", "t4", "--engine", engine, columns=80).stdout.split("\n\n")[-1].splitlines()
    assert "docs/predictions.md" in line


def test_parameters_take_three_lines_only_if_some_are_not_trained():
    assert re.findall(r"(?m)^(.*) params:", cli(UNET).stdout) == ["Total"]
    with_statistics = cli(MODELS / "unet3d.mxnet.onnx").stdout
    assert re.findall(r"(?m)^(.*) params:", with_statistics) == ["Trainable", "Non-trainable", "Total"]


@pytest.mark.parametrize(("factor", "is_shown"), [(1.0, False), (1000.0, True)])
def test_headroom_is_shown_only_where_it_is_under_a_hundredfold(tmp_path, factor, is_shown):
    model = save(one("Mul(x, w)", (64,), w=factor), tmp_path)
    assert ("Headroom" in cli("precision", model).stdout) == is_shown


def test_a_measurement_leads_with_time_and_memory_and_ends_with_the_next_step():
    text = cli(UNET, "--measure", "--device", "cpu", "-i", "1x1x16x16x16").stdout
    assert re.match(r"A run takes [\d.]+ ms and [\d.]+ MiB, measured on cpu", text)
    labels = re.findall(r"(?m)^(Latency|Total memory|Overhead|Time goes to|Next step):", text)
    assert labels == ["Latency", "Total memory", "Overhead", "Time goes to", "Next step"]


def test_the_next_step_fits_what_was_measured():
    report = onnxscan.scan(one("MatMul(x, w)", (64, 64), w=(64, 64)), measure=True, device="cpu")

    def step(report, **changes):
        return dict(conclusions(replace(report, measured=replace(report.measured, **changes))))["Next step"]

    assert "precision --dtype int8" in step(report)
    assert "precision --dtype float16" in step(report, device="cuda:0")
    assert step(report, device="cuda:0", cpu_fallbacks=("y",)).startswith("onnxscan fix")
    assert step(report, peak_bytes=1 << 30).startswith("onnxscan tune may save")
    assert "tune --goal speed" in step(onnxscan.scan(one("Relu(x)", (64,)), measure=True, device="cpu"))


def test_no_limit_is_named_while_a_part_is_uncounted(tmp_path):
    whole, partly = (
        cli(save(build(f"(float[64] x) => (float[64] y) {{ a = Relu(x) y = {last}(a) }}"), tmp_path), "--target", "t4")
        for last in ("Neg", "my.Odd")
    )
    assert ("limits this model" in whole.stdout, "limits this model" in partly.stdout) == (True, False)


def test_a_tensor_of_unknown_size_is_listed_at_the_peak(tmp_path):
    model = build("(float[256] x) => (int64[] n, float[] y) { n = NonZero(x) y = Concat<axis=0>(x, x) }")
    assert [(x.name, x.bytes) for x in onnxscan.scan(model).memory.peak_tensors] == [
        ("y", 2048),
        ("x", 1024),
        ("n", None),
    ]
    assert "n (unknown)" in cli(save(model, tmp_path)).stdout


def test_an_audit_gives_the_table_of_a_paper(tmp_path):
    weight = np.ones((2, 1, 3, 3), np.float32)
    save(one("Conv(x, w)", (1, 1, 5, 5), w=weight), tmp_path, "dense.onnx")
    weight[:, :, 0] = 0
    save(one("Conv(x, w)", (1, 1, 5, 5), w=weight), tmp_path, "pruned_33%.onnx")
    options = "audit", tmp_path, "--sparsity", "--receptive-field", "--no-run"
    lines = cli(*options, "--format", "latex").stdout.splitlines()
    head, _, pruned = ([cell.strip(" \\") for cell in line.split(" & ")] for line in lines if " & " in line)
    row = dict(zip(head, pruned, strict=True))
    wanted = {"Params": "18", "Non-zero": "12", "MACs": "162", "Sparse MACs": "108", "Field": "3"}
    assert {name: row[name] for name in wanted} == wanted
    assert (row["Model"], lines[-2]) == (r"pruned\_33\%.onnx", r"\bottomrule")
    assert {*wanted, "DMAs"} <= set(re.findall(r"Sparse MACs|\S+", cli(*options, columns=80).stdout))


def test_a_name_stays_text_in_latex(tmp_path):
    name = "[a]\\input{b}\n$c^^M~#&--"
    model = save(from_nodes([helper.make_node("Relu", ["x"], ["y"], name=name)], ["n"]), tmp_path)
    cli(model, "--by", "node", "-o", tmp_path / "a.tex")
    row = next(line for line in (tmp_path / "a.tex").read_text().splitlines() if "Relu" in line)
    assert row.split(" & ")[0] == (
        r"{[}a]\textbackslash{}input\{b\}\textbackslash{}n\$c\textasciicircum{}\textasciicircum{}M"
        r"\textasciitilde{}\#\&-{}-"
    )
    assert cli("sweep", model, "--dim", "n=1,2", "--format", "latex").stdout.count(r" \\") == 3
