import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import onnxscan
from tests.support import MODELS, build, cli, codes, command, in_process, one, save

DECONV = one("ConvTranspose<strides=[2,2,2], pads=[1,1,1,1,1,1]>(x, w)", (1, 8, 16, 16, 16), w=(8, 16, 4, 4, 4))
ENDLESS = build(
    """(float[1] x) => (float[] y) { y = Loop<body = b (int64 i, bool go, float[1] s) => (bool on, float[1] next) {
        on = Identity(go) next = Neg(s) }>(n, "", x) }""",
    n=10**15,
)


def test_a_measurement_on_the_cpu(tmp_path):
    path = save(DECONV, tmp_path, save_as_external_data=True, location="weights")
    report = onnxscan.scan(path, measure=True, device="cpu")
    measured, (node,) = report.measured, report.nodes
    column, output = 4 * 16 * 4**3 * 16**3, 4 * 16 * 32**3
    assert (node.workspace_bytes, node.live_bytes, node.provider) == (column, output, "CPUExecutionProvider")
    assert measured.peak_bytes - measured.overhead_bytes >= column + output
    assert measured.arena_held_bytes >= measured.arena_in_use_bytes >= measured.activation_peak_bytes >= column + output
    assert 0 < measured.latency_ms <= measured.latency_p95_ms
    assert node.gflops_per_s == pytest.approx(node.flops / node.time_ms / 1e6, rel=1e-3)
    assert (measured.device, codes(report), sorted(os.listdir(tmp_path))) == ("cpu", [], ["model.onnx", "weights"])


def test_a_peak_from_loading_is_not_taken_for_activations():
    equal = dict.fromkeys("uvw", np.ones((1024, 1024), np.float32))
    model = build("(float[1,1024] x) => (float[] y) { a = MatMul(x, u) b = MatMul(a, v) y = MatMul(b, w) }", **equal)
    assert onnxscan.scan(model, measure=True, device="cpu").measured.activation_peak_bytes is None


def test_a_script_without_a_main_guard_and_a_big_parent(tmp_path):
    (tmp_path / "script.py").write_text(
        "import onnx, onnxscan\n"
        "ballast = b'x' * (600 << 20)\n"
        f"report = onnxscan.scan(onnx.load({str(MODELS / 'lstm.mxnet.onnx')!r}), measure=True, device='cpu')\n"
        "print(report.measured.peak_bytes >> 20, [m.path for m in report.modules if m.time_ms])"
    )
    peak, timed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True).split(" ", 1)
    assert int(peak) < 600
    assert timed.strip() == "['', 'lstm0', 'dense0']"


def test_a_branch_is_timed_once_and_added_nodes_keep_a_row():
    graph = """(float16[2,2] x, bool c) => (float16[] y) { y = If<then_branch = a () => (float16[] t) { t = Neg(x) },
        else_branch = b () => (float16[] e) { e = Softsign(x) }>(c) }"""
    report = onnxscan.scan(build(graph), measure=True, device="cpu")
    assert report.modules[0].time_ms == pytest.approx(sum(node.time_ms or 0 for node in report.nodes))
    assert report.measured.added_nodes  # The CPU has no float16 Softsign, so the runtime casts or expands it.


NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


def test_cuda_never_falls_back_silently():
    refused = in_process(MODELS / "lstm.mxnet.onnx", "--measure", "--device", "cuda", env=NO_GPU)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "NVIDIA driver" in refused.stderr
    table = in_process(MODELS / "lstm.mxnet.onnx", "--measure", env={**NO_GPU, "COLUMNS": "80"}).stdout
    assert "Measured on the CPU, since CUDA cannot be used" in table
    assert max(map(len, table.splitlines())) <= 80


def test_a_time_out_leaves_the_static_report(tmp_path):
    result = cli(save(ENDLESS, tmp_path), "--measure", "--device", "cpu", "--timeout", 0.5, "--format", "json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["measured"], document["totals"]["flops"]) == (1, None, 10**15)
    assert "timed out after 0.5 s" in result.stderr


def test_running_out_of_memory():
    graph = "(float[1] x) => (float[] y) { e = Expand(x, huge) y = ReduceSum(e) }"
    report = onnxscan.scan(build(graph, huge=[1 << 50]), measure=True, device="cpu")
    assert (report.measured, codes(report)) == (None, ["measure_failed"])
    assert "ran out of memory on cpu" in report.diagnostics[0].message


@pytest.fixture
def measuring(tmp_path):
    """The command, its running child, and its folder for temporary files."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    arguments = command(save(ENDLESS, tmp_path), "--measure", "--device", "cpu")
    # A test runner in the background ignores SIGINT, and one under nohup SIGHUP. So would its children.
    options = {
        "preexec_fn": lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
        "stdout": subprocess.PIPE,
        "text": True,
    }
    with subprocess.Popen(
        arguments, env={**os.environ, "TMPDIR": str(temporary)}, stderr=subprocess.PIPE, **options
    ) as parent:
        while not (children := [c for c in psutil.Process(parent.pid).children() if c.num_threads() > 1]):
            assert parent.poll() is None
            time.sleep(0.05)
        yield parent, children[0], Path(temporary)
        parent.kill()


@pytest.mark.parametrize(("sent", "cause"), [(signal.SIGKILL, "was killed"), (signal.SIGSEGV, "crashed (SIGSEGV)")])
def test_a_killed_child_leaves_the_static_report(measuring, sent, cause):
    parent, child, _ = measuring
    child.send_signal(sent)
    table, errors = parent.communicate(timeout=60)
    assert parent.returncode == 1
    assert "FLOPs:" in table
    assert cause in errors


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_no_process_or_file(measuring, sent):
    parent, child, temporary = measuring
    parent.send_signal(sent)
    assert "Traceback" not in parent.communicate(timeout=60)[1]
    assert parent.returncode == 128 + sent
    assert child.is_running() is False
    assert list(temporary.iterdir()) == []
