"""On a real NVIDIA GPU: `tox -e gpu`."""

import pytest

import onnxscan
from tests.check.fixes import CASES
from tests.support import MODELS, build, cli, one

pytestmark = pytest.mark.gpu

MATMUL = one("MatMul(x, w)", (64, 4096), w=(4096, 4096))


@pytest.fixture(scope="module", autouse=True)
def needs_cuda():
    try:
        onnxscan.scan(one("Relu(x)", (1,)), run=True, device="cuda")
    except onnxscan.DeviceError as reason:
        pytest.skip(str(reason))


def test_memory_adds_up():
    measured = onnxscan.scan(MATMUL, measure=True, device="cuda").measured
    assert measured.device == "cuda:0"
    assert measured.peak_bytes > measured.arena_held_bytes >= measured.arena_in_use_bytes >= 64 << 20
    assert measured.overhead_bytes > 0
    assert measured.compute_ms > 0


def test_a_memory_limit_is_passed_on():
    report = onnxscan.scan(MATMUL, measure=True, device="cuda", provider_options={"gpu_mem_limit": 16 << 20})
    assert "ran out of memory on cuda:0" in report.diagnostics[-1].message


def test_a_node_without_a_cuda_kernel_is_listed():
    model = build("(float[4,2,2] x) => (float[] y) { a = Relu(x) [det] y = Det(a) }")
    assert onnxscan.scan(model, measure=True, device="cuda").measured.cpu_fallbacks == ("det",)


def test_convolutions_run_in_cudnn():
    report = onnxscan.scan(MODELS / "unet3d.ts.onnx", measure=True, device="cuda")
    assert {node.provider for node in report.nodes if "Conv" in node.op_type} == {"CUDAExecutionProvider"}


def test_the_cpu_and_cuda_agree():
    assert onnxscan.compare(MODELS / "unet3d.ts.onnx", devices=("cpu", "cuda")).agree


def test_a_3d_transposed_convolution_agrees():
    assert cli("check-deconv", "--rank", 3, "--stride", 2, "--require", "onnxruntime-cuda").exit_code == 0


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_fix_of_a_fallback_keeps_the_model_on_the_gpu(case):
    before, after = (onnxscan.scan(each, measure=True, device="cuda").measured for each in (case.before, case.after))
    assert before.cpu_fallbacks != ()
    assert after.cpu_fallbacks == ()
