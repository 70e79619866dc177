"""What is unknown, left out or changed under our hands is said, and passes no gate."""

import os
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import onnxscan
from onnxscan.analyses import sparsity
from onnxscan.commands.audit import find
from tests.support import MODELS, build, cli, codes, command, one, save

PARTIAL = build(
    """(float[1,4] x) => (float[] y) { ["/known/MatMul"] a = MatMul(x, w) ["/odd/Relu"] b = Relu(a)
        ["/odd/Odd"] y = my.Odd(b) }""",
    w=(4, 6),
)


def audited(tmp_path, model, budget):
    (tmp_path / "b.toml").write_text(f'[models."*"]\n{budget}')
    return next(onnxscan.audit(save(model, tmp_path), config=tmp_path / "b.toml")).status


def test_shares_of_a_partly_counted_model_are_bounds_or_unknown(tmp_path):
    rows = {line.split()[0]: line.split()[-1] for line in cli(save(PARTIAL, tmp_path)).stdout.splitlines() if line}
    assert (rows["known"], rows["odd"]) == (f"≤{48 / 54:.1%}", "?")


def test_a_live_tensor_of_unknown_size_is_marked(tmp_path):
    model = build("(float[2] x, float[] other) => (float[] y) { y = Neg(x) }")
    report = onnxscan.scan(model)
    assert report.complete is True
    assert report.nodes[0].activation_bytes == 16
    assert {report.to_dict()[key][0]["activations_complete"] for key in ("nodes", "modules")} == {False}
    assert "Peak activations:    ≥ 16 B" in cli(save(model, tmp_path)).stdout
    assert audited(tmp_path, model, 'peak_activation_bytes = "1 MB"') == "over_budget"
    assert [node.activations_complete for node in onnxscan.scan(PARTIAL).nodes] == [True, True, False]


def test_exact_figures_of_a_partial_model_pass_and_strict_fails_it(tmp_path):
    assert audited(tmp_path, PARTIAL, 'params = 24\nweight_bytes = 96\nignore = ["does_not_load"]') == "partial"
    arguments = "audit", tmp_path, "--ignore", "does_not_load"
    assert (cli(*arguments).exit_code, cli(*arguments, "--strict").exit_code) == (0, 1)


def test_weights_that_the_file_lacks_are_named_and_pass_no_size_budget(tmp_path):
    filled = build("(float[1,4] x) => (float[] y) { w = ConstantOfShape(s) y = MatMul(x, w) }", s=[4, 6])
    fed = build("(float[1,1,4] x, float[2,1,3] w) => (float[] y) { y = Conv(x, w) }")
    assert codes(onnxscan.scan(filled)) == ["generated_weights"]
    assert "24 weights" in onnxscan.scan(filled).diagnostics[0].message
    assert [audited(tmp_path, model, "params = 5") for model in (filled, fed)] == ["over_budget"] * 2
    result = cli("training-cost", f"{save(fed, tmp_path)}:10")
    assert result.exit_code == 2
    assert "is a graph input" in result.stderr


def test_matmuls_on_constants_are_said_to_be_left_out():
    report = onnxscan.scan(
        build("(float[5,3] x) => (float[] y) { b = MatMul(t, w) y = Add(x, b) }", t=(5, 2), w=(2, 3))
    )
    assert (report.totals.macs, codes(report)) == (0, ["constant_products"])
    assert "30 MACs" in report.diagnostics[0].message


@pytest.mark.parametrize("replaced", ["model.onnx", "weights"])
def test_a_model_that_is_replaced_during_its_scan_is_refused(tmp_path, monkeypatch, replaced):
    path = save(one("MatMul(x, w)", (1, 40), w=(40, 40)), tmp_path, save_as_external_data=True, location="weights")
    real = sparsity.survey

    def replace_first(*arguments):
        (tmp_path / "new").write_bytes((tmp_path / replaced).read_bytes())
        os.replace(tmp_path / "new", tmp_path / replaced)
        return real(*arguments)

    monkeypatch.setattr(sparsity, "survey", replace_first)
    with pytest.raises(onnxscan.ModelError, match=f"{replaced} changed while it was being read"):
        onnxscan.scan(path, sparsity=True)


def test_the_audits_cache_ends_with_an_upgrade_of_onnxruntime(tmp_path, monkeypatch):
    arguments = "audit", save(one("Relu(x)", (1,)), tmp_path), "--cache", tmp_path / "cache"
    assert ["unchanged" in cli(*arguments).stderr for _ in range(2)] == [False, True]
    monkeypatch.setattr(metadata, "distributions", lambda name: [SimpleNamespace(name=name, version="99")])
    assert "unchanged" not in cli(*arguments).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a limit on file sizes")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("target", ["/dev/full", "short.json"])
def test_a_full_disk_is_exit_2_and_one_line(tmp_path, unbuffered, target):
    limited = ["bash", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-"]
    with open(tmp_path / target, "w") as stdout:
        done = subprocess.run(
            [*limited, *command(MODELS / "unet3d.ts.onnx", "--format", "json")],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
        )
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "cannot write to stdout" in done.stderr


def test_compare_claims_nothing_of_a_side_that_never_ran(tmp_path):
    result = cli("compare", save(PARTIAL, tmp_path), save(PARTIAL, tmp_path, "other.onnx"))
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "Nothing was compared.")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
@pytest.mark.parametrize("external", [False, True])
def test_a_model_under_a_latin_1_name_is_measured(tmp_path, external):
    (tmp_path / "plain").mkdir()
    save(one("MatMul(x, w)", (1, 40), w=(40, 40)), tmp_path / "plain", save_as_external_data=external, location="w")
    folder = (tmp_path / "plain").rename(tmp_path / os.fsdecode(b"mod\xe8les"))
    path = (folder / "model.onnx").rename(folder / os.fsdecode(b"caf\xe9.onnx"))
    assert onnxscan.scan(path, measure=True, device="cpu").measured.runs >= 5


@pytest.mark.parametrize("depth", [30, 31, 32, 40])
def test_the_limit_on_nesting_holds_for_small_files_and_protos(tmp_path, depth):
    model = build("(bool x) => (bool y) { y = Not(x) }")
    graph = model.graph
    for _ in range(depth):
        graph = graph.node.add(op_type="If", input=["x"]).attribute.add(name="g", type="GRAPH").g
    for source in (model, save(model, tmp_path)):
        if depth == 30:
            assert codes(onnxscan.scan(source)) == ["invalid_graph"]
        else:
            with pytest.raises(onnxscan.ModelError, match="deeper than the limit of 30"):
                onnxscan.scan(source)


def test_models_on_two_drives_keep_their_whole_paths(tmp_path, monkeypatch):
    def on_two_drives(paths):
        raise ValueError("Paths don't have the same drive")

    for drive in "cd":
        (tmp_path / drive).mkdir()
        (tmp_path / drive / "m.onnx").touch()
    monkeypatch.setattr(os.path, "commonpath", on_two_drives)
    whole = [(tmp_path / drive / "m.onnx").as_posix() for drive in "cd"]
    assert list(find.find_models(whole)) == list(find.find_models([tmp_path / "c", tmp_path / "d"])) == whole


def test_external_data_of_length_0_is_read_as_onnxruntime_reads_it(tmp_path):
    weight = np.eye(40, dtype=np.float32)
    path = save(one("MatMul(x, w)", (1, 40), w=weight), tmp_path, save_as_external_data=True, location="w")
    model = onnx.load(path, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == "length").value = "0"
    path.write_bytes(model.SerializeToString())
    report = onnxscan.scan(path, sparsity=True, run=True)
    assert (report.totals.zeroed_params, codes(report)) == (40 * 39, [])
