"""The peak on a GPU, by hand. The arena's regions start at 1 MiB and double, and CUDA takes 250, 450 or 900 MiB."""

import pytest

import onnxscan
from tests.predict.made_up import MIB, target_file
from tests.support import build, cli, one, save

NEGATION = one("Neg(x)", (64, 262144))
"""The input and the output each take a region of 64 MiB."""
CONVOLUTION = one("Conv(x, w)", (1, 512, 32, 16), w=(512, 512, 1, 1))
"""The weights, the input and the output each take 1 MiB."""
FIVE_TERMS = build(
    "(float[262144] x) => (float[262144] y) "
    "{ a = Exp(x) b = Abs(x) c = Neg(x) d = Floor(x) e = Ceil(x) y = Sum(a, b, c, d, e) }"
)
"""Seven tensors of 1 MiB, which fill the regions of 1, 2 and 4 MiB."""


@pytest.fixture
def predict(tmp_path):
    def predict(model, dtype=None, **keys):
        return onnxscan.scan(model, target=target_file(tmp_path, **{"memory_gb": 8} | keys), dtype=dtype).predicted

    return predict


@pytest.mark.parametrize(("memory_gb", "fits"), [(0.234, False), (0.235, None), (1, True)])
def test_a_model_fits_if_its_range_does_and_does_not_if_its_figure_does_not(predict, memory_gb, fits):
    predicted = predict(NEGATION, memory_gb=memory_gb, overhead_mb=100)
    assert predicted.peak_bytes == 100_000_000 + 2 * 64 * MIB  # 0.2342 GB
    assert predicted.fits is fits


def test_a_convolutions_workspace_is_as_large_as_its_tensors(predict):
    predicted = predict(CONVOLUTION)
    assert predicted.causes["workspace"] == 3 * MIB
    assert predicted.peak_bytes == (450 + 1 + 2 + 4) * MIB


def test_the_range_goes_from_no_workspace_to_twice_as_much(predict):
    low, high = predict(CONVOLUTION).peak_range_bytes
    assert low == (250 + 1 + 2) * MIB
    assert high == (900 + 1 + 2 + 8 + 8) * MIB, "a region for 6 MiB of workspace, and one for a tenth more activations"


def test_an_attention_takes_room_for_its_scores_only_with_a_padding_mask(predict):
    attention = (
        "(float[1,1024,512] x, int32[1,1024] m) => (float[] y) { y = com.microsoft.MultiHeadAttention<num_heads=8>"
    )
    fused, masked = (predict(build(f"{attention}({inputs}) }}"), "float16") for inputs in ("x, x, x", 'x, x, x, "", m'))
    assert (fused.causes["workspace"], masked.causes["workspace"]) == (0, (3 * 1024 * 512 + 2 * 8 * 1024 * 1024) * 2)


def test_tensorrt_is_said_to_have_dropped_the_v100():
    for target, count in (("v100-pcie", 1), ("t4", 0)):
        notes = onnxscan.scan(NEGATION, target=target, engine="tensorrt").predicted.notes
        assert sum("TensorRT 10.5" in note for note in notes) == count


def test_a_sweep_names_the_kernel_that_fails_at_a_size(tmp_path):
    path = save(build("(float[batch,8388608] x) => (float[] y) { [join] y = Concat<axis=1>(x, x) }"), tmp_path)
    said = cli("sweep", path, "--dim", "batch=127,128,129", "--target", "h200", columns=300).stdout
    assert ("At batch 128" in said, said.count("Concat node join")) == (True, 1)


def test_unified_memory_also_holds_the_hosts_process(predict):
    assert predict(NEGATION, unified_memory=True).peak_bytes == (450 + 600 + 2 * 64) * MIB


def test_the_second_run_asks_for_its_activations_in_one_block(predict):
    assert predict(FIVE_TERMS).peak_bytes == (450 + 1 + 2 + 4 + 8) * MIB, "no region of the first run holds 5 MiB"


def test_a_nearly_full_gpu_does_without_that_block(predict):
    assert predict(FIVE_TERMS, memory_gb=0.108, overhead_mb=100).peak_bytes == 100_000_000 + (1 + 2 + 4) * MIB
