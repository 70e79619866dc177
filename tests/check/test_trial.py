"""`check` asks the installed onnxruntime."""

import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import onnxscan
from onnxscan.backends.onnxruntime import provider, support
from onnxscan.backends.onnxruntime.attribute_limits import Limit
from onnxscan.backends.onnxruntime.releases.installed import release_named
from onnxscan.checks.trial import budget
from onnxscan.runtime import tasks
from tests.support import build, check_by_tables, cli, one, save

INSTALLED = release_named(None).name
DENSE = build("(float[batch,32] x) => (float[batch,32] y) { y = MatMul(x, w) }", w=(32, 32))
AS_INDEX = f"i = Cast<to={TensorProto.INT64}>(a) y = Gather(w, i)"
FAR_INDEX = build(f"(float[4] x) => (float[4] y) {{ a = Add(x, far) {AS_INDEX} }}", far=100.0, w=(8,))
NO_WINDOW = "LRN<size=-1>(a)"
"""Its kernel refuses that, and no table knows."""


def codes(result):
    return [finding.code for finding in result.findings]


def without_its_weights(model, folder, **options):
    copy = onnx.load_from_string(model.SerializeToString())
    path = save(copy, folder, save_as_external_data=True, location="w.data", **options)
    (folder / "w.data").unlink()
    return path


def test_the_first_line_says_what_was_tried(tmp_path):
    path = save(DENSE, tmp_path)
    first, second = cli("check", path).stdout.splitlines()[:2]
    assert first == f"Loads and runs in onnxruntime {INSTALLED} (tried at batch 1 and 2)."
    assert second.startswith("Other releases: loads in 1.18 to")
    assert cli("check", path, "--no-run").stdout.startswith(
        f"Loads in onnxruntime {INSTALLED}, going by its tables. It is not known to run."
    )
    assert (check_by_tables(path).ran, check_by_tables(path).tried) == ((), None)


def test_a_gpu_that_is_not_there_is_not_said_to_have_run_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    first = cli("check", save(DENSE, tmp_path), "--target", "t4").stdout.splitlines()[0]
    assert first.endswith("with CUDA, going by its tables. It runs on the CPU (tried at batch 1 and 2).")


def test_each_open_dimension_gets_a_second_size_of_its_own_beside_the_users():
    model = build("(float[n,1,h,w] x) => (float[] y) { y = SpaceToDepth<blocksize=32>(x) }")
    first, second = onnxscan.check(model, dims={"n": 3}).ran
    assert first == {"n": 3, "h": 224, "w": 224}
    assert all(second[name] != first[name] for name in first)
    assert (second["h"] % 32, second["w"] % 32, second["h"] == second["w"]) == (0, 0, False)


def test_a_refusal_that_the_tables_lack_names_its_node_and_leaves_other_releases_unknown():
    model = build(f"(float[1,4,2,2] x) => (float[] y) {{ a = Relu(x) b = {NO_WINDOW} y = Neg(b) }}")
    result = onnxscan.check(model)
    assert check_by_tables(model).passed
    assert [(finding.code, finding.nodes) for finding in result.findings] == [("does_not_load", ("b",))]
    assert (result.loads[INSTALLED], True in result.loads.values(), result.loads["1.19"]) == (False, False, None)
    assert "onnxruntime_src" not in result.findings[0].message
    assert onnxscan.check(model, runtime="1.19").failed_on == ("not_checked",)


def test_a_session_that_starts_overrules_the_tables(monkeypatch):
    mistaken = Limit(("MatMul",), lambda op: True, "at all", "")
    monkeypatch.setattr(support, "refused_by", lambda provider, op: mistaken)
    result = onnxscan.check(DENSE)
    assert not check_by_tables(DENSE).passed
    assert (result.passed, result.loads[INSTALLED], result.loads["1.19"]) == (True, True, None)


@pytest.mark.parametrize("place", ["plain", "function", "branch"])
def test_a_failed_run_names_the_users_node_and_not_the_optimisers(monkeypatch, place):
    monkeypatch.setattr(provider.Onnxruntime, "failures", lambda self, graph: ())
    nodes = 'a = Conv(x, w) wide = Conv<auto_pad="SAME_UPPER", dilations=[2,2]>(a, w) y = Relu(wide)'
    branches = f"then_branch = p () => (float[] y) {{ {nodes} }}, else_branch = q () => (float[] z) {{ z = Neg(x) }}"
    body = {"plain": f"{nodes} r = Neg(y)", "function": "r = my.Block(x, w)", "branch": f"r = If<{branches}>(flag)"}
    model = build(f"(float[1,16,9,9] x, bool flag) => (float[] r) {{ {body[place]} }}", w=(16, 16, 3, 3))
    function = f'<domain: "my", opset_import: ["" : 20]> Block (x, w) => (y) {{ {nodes} }}'
    model.functions.append(onnx.parser.parse_function(function))
    [finding] = onnxscan.check(model).findings
    assert (finding.code, finding.node.rpartition("/")[2], bool(finding.fix)) == ("does_not_run", "wide", True)
    assert ("with flag=true" in finding.message) is (place == "branch")


def test_a_batch_that_is_baked_in_behind_a_shape_from_the_data_shows_in_the_second_run():
    text = "(float[batch,4] x) => (int64[] y) { a = Exp(x) where = NonZero(a) y = Reshape(where, s) }"
    result = onnxscan.check(build(text, s=[2, 4]))
    assert (result.failed_on, result.ran) == (("does_not_run",), ({"batch": 1},))
    assert "at batch 2" in result.findings[0].message


def test_a_step_that_only_a_run_shows_is_no_fault():
    """There are two indices for each position, so 128 and 256 positions fill the rows, and 64 do not."""
    text = "(float[1,length] x) => (int64[] y) { a = Exp(x) where = NonZero(a) y = Reshape(where, s) }"
    result = onnxscan.check(build(text, s=[-1, 256]), dims={"length": 128})
    assert (result.passed, codes(result), result.ran) == (True, ["not_run"], ({"length": 128}, {"length": 256}))


def test_other_values_are_tried_where_the_seeded_ones_fail():
    model = build(f"(float[64] x) => (float[64] y) {{ a = Mul(x, many) {AS_INDEX} }}", many=1000.0, w=(8,))
    result = onnxscan.check(model)
    assert (result.findings, result.ran) == ((), ({},))


def test_where_the_values_may_be_at_fault_a_sample_is_asked_for_and_settles_it():
    [finding] = onnxscan.check(FAR_INDEX).findings
    assert (finding.code, finding.nodes, "--sample" in finding.fix) == ("not_checked", ("y",), True)
    assert onnxscan.check(FAR_INDEX, sample={"x": np.full(4, -98.0)}).passed
    assert onnxscan.check(FAR_INDEX, sample={"x": np.zeros(4)}).failed_on == ("does_not_run",)


def test_a_loop_is_not_said_to_run_for_a_count_that_skips_its_fault():
    body = "b (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] o) { d = Identity(c) o = MatMul(a, w) }"
    text = f"(float[2,4] x, int64 n) => (float[] y) {{ y = Loop<body={body}>(n, go, x) }}"
    assert not onnxscan.check(build(text, go=True, w=(4, 3))).passed
    assert onnxscan.check(build(text, go=True, w=(4, 4))).passed


def test_values_that_avoid_a_broken_branch_do_not_excuse_it():
    branches = "then_branch=p () => (float[] a) { a = Reshape(x, s) }, else_branch=q () => (float[] b) { b = Neg(x) }"
    nodes = f"m = ReduceMax<keepdims=0>(x) c = Greater(m, zero) y = If<{branches}>(c)"
    model = build(f"(float[2,4] x) => (float[] y) {{ {nodes} }}", s=[1, 4], zero=0.0)
    assert onnxscan.check(model).failed_on == ("does_not_run",)


def test_a_detector_that_finds_nothing_in_noise_passes_and_is_not_said_to_run():
    text = "(float[9] x) => (float[] y) { kept = Greater(x, high) left = Compress(x, kept) y, at = TopK(left, k) }"
    result = onnxscan.check(build(text, high=50.0, k=[2]))
    assert (result.passed, codes(result), result.ran) == (True, ["not_run", "fails_on_some_data"], ())


def test_absent_weights_stand_as_zeros(tmp_path):
    result = onnxscan.check(without_its_weights(DENSE, tmp_path))
    assert (codes(result), result.loads[INSTALLED], len(result.ran)) == (["weights_missing"], True, 2)
    assert not result.tried.has_weights
    broken = build(f"(float[1,4,2,32] x) => (float[] y) {{ a = MatMul(x, w) y = {NO_WINDOW} }}", w=(32, 32))
    assert codes(onnxscan.check(without_its_weights(broken, tmp_path))) == ["does_not_load", "weights_missing"]


def test_zeros_never_stand_for_a_shape(tmp_path):
    path = without_its_weights(one("Reshape(x, s)", (6,), s=[2, 3]), tmp_path, size_threshold=0)
    assert codes(onnxscan.check(path)) == ["weights_missing", "not_run"]


def test_a_model_of_30_gb_is_loaded_without_its_weights_being_read_and_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "free_memory", lambda: 8 << 30)
    layers = " ".join(f"h{n + 1} = MatMul(h{n}, w{n})" for n in range(30))
    model = build(f"(float[1,16384] h0) => (float[] h30) {{ {layers} }}")
    for number in range(30):
        weight = model.graph.initializer.add(name=f"w{number}", data_type=TensorProto.FLOAT, dims=[16384, 16384])
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="absent.data")
    result = onnxscan.check(save(model, tmp_path), ignore="weights_missing")
    assert (result.passed, result.tried.loads, result.ran) == (True, True, ())
    assert "more than this machine can spare" in result.findings[-1].message


def test_sizes_that_cannot_be_afforded_are_left_out_and_smaller_ones_are_run(monkeypatch):
    monkeypatch.setattr(budget, "free_memory", lambda: 1 << 30)
    result = onnxscan.check(DENSE, dims={"batch": 1 << 34}, fail_on="not_run")
    assert (result.failed_on, f"not run at batch {1 << 34}" in result.findings[0].message) == (("not_run",), True)
    assert 0 < max(dims["batch"] for dims in result.ran) < 1 << 22


def test_a_child_that_outgrows_the_machine_is_stopped(monkeypatch):
    """The size comes from the data, so no prediction has it. It would be 4 GB."""
    monkeypatch.setattr(budget, "free_memory", lambda: 600 << 20)
    text = f"""(float[1] x) => (float y) {{ a = Add(x, many) n = Cast<to={TensorProto.INT64}>(a)
        big = Expand(x, n) y = ReduceSum<keepdims=0>(big) }}"""
    [finding] = onnxscan.check(build(text, many=1e9)).findings
    assert (finding.code, "this machine can spare" in finding.message) == ("not_checked", True)


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [("time.sleep(60)", "not_checked", "2 s"), ("os.kill(os.getpid(), signal.SIGSEGV)", "does_not_run", "SIGSEGV")],
)
def test_a_child_that_hangs_or_crashes_never_passes(tmp_path, monkeypatch, fault, code, said):
    source = f"import os, signal, time\ndef attempt(job, context):\n    if job['feeds']: {fault}"
    (tmp_path / "faulty_worker.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(tasks, "TRY", tasks.Task("faulty_worker", "attempt"))
    [finding] = onnxscan.check(DENSE, timeout=2).findings
    assert (finding.code, said in finding.message) == (code, True)


def test_an_input_that_cannot_be_fed_is_said_not_to_have_run():
    result = onnxscan.check(build("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }"))
    assert (result.passed, codes(result), result.tried.loads, result.ran) == (True, ["not_run"], True, ())


def test_an_audit_tries_its_models_unless_it_is_told_not_to(tmp_path):
    save(build(f"(float[1,4,2,2] a) => (float[] y) {{ y = {NO_WINDOW} }}"), tmp_path, "bad.onnx")
    save(DENSE, tmp_path, "good.onnx")
    bad, good = onnxscan.audit(tmp_path)
    assert (bad.failed_on, bad.oldest_runtime, good.ran) == (("does_not_load",), None, ({"batch": 1}, {"batch": 2}))
    assert cli("audit", tmp_path, "--no-run").exit_code == 0
    assert cli("audit", tmp_path, "--no-run", "--fail-on", "not_run").exit_code == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers see the patch")
def test_an_audit_tries_a_model_alone_that_is_too_large_for_a_share_of_the_memory(tmp_path, monkeypatch):
    """With 1 GiB free, one process plans with 512 MiB, and each of two with 256. Input and output fill those."""
    monkeypatch.setattr(budget, "free_memory", lambda: 1 << 30)
    save(one("Neg(x)", (1 << 25,)), tmp_path, "large.onnx")
    save(DENSE, tmp_path, "small.onnx")
    assert [(row.findings, len(row.ran)) for row in onnxscan.audit(tmp_path, jobs=2)] == [((), 1), ((), 2)]
