"""Which nodes leave a GPU, and what that costs."""

import json

import numpy as np
import pytest

import onnxscan
from tests.check.fixes import CASES, POOL, around
from tests.llm.decoders import genai_folder
from tests.predict.made_up import target_file
from tests.support import MODELS, build, check_by_tables, cli, save

NEWEST = {"runtime": "1.32", "target": "t4"}
FALLING = around(POOL, "1,4,65,65", opset=22)
INTO, OUT_OF = 4 * 4 * 65 * 65, 4 * 4 * 64 * 64
"""The bytes that go into its pool, and out of it."""


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_cause_has_a_fix_that_removes_it(case):
    found = check_by_tables(case.before, **NEWEST).findings
    assert {finding.code for finding in found} == {"cpu_fallback"}
    assert any(case.fix in finding.fix for finding in found)
    assert check_by_tables(case.after, **NEWEST).findings == ()


def test_the_work_and_the_copies_of_a_fallback():
    """A pool of 2×2 takes 3 comparisons for each result."""
    placement = check_by_tables(FALLING, **NEWEST).placement
    assert (placement.cpu_nodes, placement.copies, placement.copied_bytes) == (1, 2, INTO + OUT_OF)
    assert placement.cpu_flops_share == 3 * 64**2 / (65**2 + 3 * 64**2 + 64**2)


@pytest.mark.parametrize("body", ["p = Det(a) b = {}(x)", "p = {}(a) b = Det(x)"])
def test_the_fallback_with_the_most_work_comes_first_wherever_it_stands(body):
    """The pool of 8×8 makes 63 comparisons for each of 10² results. The determinant of 17×17 takes about 3,300."""
    pool = "MaxPool<kernel_shape=[8,8]>"
    model = build(f"(float[1,1,17,17] x) => (float[] p, float[] b) {{ a = Neg(x) {body.format(pool)} }}", 22)
    found = check_by_tables(model, **NEWEST).findings
    assert [("MaxPool" in each.message, "Det" in each.message) for each in found] == [(True, False), (False, True)]


def test_a_tensor_is_copied_once_and_never_between_two_nodes_on_the_cpu():
    body = "p = Det(a) q = Det(a) r = Det(p) s = Identity(r) b = Add(s, q)"
    placement = check_by_tables(around(body, "3,3,3,3"), **NEWEST).placement
    assert (placement.cpu_nodes, placement.copies, placement.copied_bytes) == (3, 3, 4 * (81 + 1 + 9))


def test_a_fallback_in_a_loop_copies_in_every_pass():
    body = """b = Loop<body = pass (int64 i, bool c, float[2,2] s) => (bool d, float[2,2] t) {
        d = Identity(c) n = Neg(s) v = Det(n) t = Mul(n, v) }>(count, "", a)"""
    assert check_by_tables(around(body, "2,2", count=np.int64(5)), **NEWEST).placement.copies == 2 * 5


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.name)
def test_real_exports_have_no_finding_although_they_compute_shapes_on_the_cpu(path):
    result = check_by_tables(path, **NEWEST)
    assert result.findings == ()
    assert result.placement.copies == 0


def test_each_node_of_a_scan_has_its_device():
    body = "s = Shape(a) t = Mul(s, one) i = Identity(a) p = Det(i) k = Neg(w) c = Add(p, k) b = Expand(c, t)"
    report = onnxscan.scan(around(body, "n,2,2", one=[1], w=(1,)), target="t4")
    devices = {node.name: node.device for node in report.nodes}
    assert devices == {**dict.fromkeys("ascby", "gpu"), "t": "cpu", "p": "cpu", "i": None, "k": None}


def test_a_fallback_is_priced_on_the_host_with_its_copies(tmp_path):
    host = tmp_path / "host.toml"
    rates = "launch_us = 1\npool_gelements_s = 0.1\nreading_gb_s = 1e9\nstreaming_gb_s = 1e9\ncache_gb_s = 1e9"
    host.write_text(f'kind = "cpu"\nbandwidth_gb_s = 1\nfp32_tflops = 1\n[measured]\n{rates}')
    gpu = target_file(tmp_path, bandwidth_gb_s=1e9, fp32_tflops=1e9, link_gb_s=2)
    predicted = onnxscan.scan(FALLING, target=gpu, host=host).predicted
    launches, pool, copies = 2 * 9, 1 + 3 * 4 * 64**2 / 100, 2 * 20 + (INTO + OUT_OF) / 2000
    assert predicted.latency_ms == pytest.approx((launches + pool + copies) / 1000, rel=1e-4)
    assert predicted.bounds["fallback"] == pytest.approx(1 - launches / (launches + pool + copies), abs=1e-4)
    assumed = onnxscan.scan(FALLING, target=gpu).predicted
    assert assumed.latency_range_ms[1] / assumed.latency_ms > 3 > predicted.latency_range_ms[1] / predicted.latency_ms
    assert "priced on an ordinary host" in assumed.notes[-1]
    assert "The fallback limits this model" in cli(save(FALLING, tmp_path), "--target", gpu).stdout


def test_the_memory_of_a_fallback_leaves_the_gpu_unless_the_memory_is_shared(tmp_path):
    model = build("(uint8[64,256] x) => (int32[64,8] y) { y = MatMulInteger(x, w) }", w=np.ones((256, 8), np.uint8))

    def held(**options):
        causes = onnxscan.scan(model, **options).predicted.causes
        return causes["weights"], causes["inputs"], causes["activations"]

    assert held(target="t4") == (0, 0, 0)
    assert (
        held(target="jetson-orin-nano-8gb") == held(target="t4", engine="compiled") == (256 * 8, 64 * 256, 4 * 64 * 8)
    )


def test_placement_follows_the_type_and_a_compiler_has_no_fallback(tmp_path):
    def placement(**options):
        return onnxscan.llm(genai_folder(tmp_path), 4, 4, target="t4", **options).predicted.placement

    assert placement().cpu_nodes == 2
    assert placement(dtype="float16") is None
    assert placement(engine="compiled") is None
    assert "2 nodes run on the CPU" in cli("llm", tmp_path, "--target", "t4").stdout


def test_a_release_without_a_cuda_table_gives_no_guess(tmp_path):
    result = cli("check", save(around(POOL), tmp_path), "--target", "t4", "--runtime", "1.20", "--format", "json")
    found = json.loads(result.stdout)
    assert (found["loads"]["1.20"], found["placement"], found["failed_on"]) == (None, None, ["not_checked"])
    assert found["loads"]["1.32"] is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "t4", "host": "cpu"}, "has no rates"),
        ({"target": "t4", "host": "a10"}, "the CPU beside a GPU"),
        ({"host": "cpu"}, "Add --target"),
    ],
)
def test_a_host_must_be_a_cpu_with_rates(options, message):
    with pytest.raises(onnxscan.UsageError, match=message):
        onnxscan.scan(FALLING, **options)
