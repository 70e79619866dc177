"""The predicted times and memory of a request, on GPUs whose made-up rates let one cost show at a time."""

import numpy as np
import onnx
import pytest
import torch

import onnxscan
from onnxscan.backends.allocator import SessionMemory
from onnxscan.commands.llm.memory import _together
from onnxscan.predict.memory import Memory
from tests.llm.decoders import Decoder, Encoder, genai_folder, optimum_folder
from tests.predict.made_up import MIB, ONLY_LAUNCHES, target_file
from tests.support import torch_macs

KERNELS = 3 + 1 + 2 * 8 + 1
"""Of one pass: three for the lengths, the embedding, two layers of eight, and the head."""
ONLY_ARITHMETIC = {"bandwidth_gb_s": 1e9, "fp32_tflops": 0.001}
"""At the peak, a million FLOPs take a millisecond."""


def predict(folder, keys, **request):
    return onnxscan.llm(folder, target=target_file(folder, **keys), dtype="float16", **request).predicted


@pytest.mark.parametrize("generate", [1, 2, 30])
def test_a_request_takes_the_prefill_and_a_step_for_each_further_token(tmp_path, generate):
    predicted = predict(genai_folder(tmp_path), ONLY_LAUNCHES, prompt=10, generate=generate)
    assert predicted.first_token_ms == pytest.approx(KERNELS)
    assert predicted.request_ms == pytest.approx(KERNELS + (generate - 1) * KERNELS)


def test_tokens_a_second_are_those_of_the_whole_batch(tmp_path):
    predicted = predict(genai_folder(tmp_path), ONLY_LAUNCHES, prompt=10, generate=5, batch=3)
    rate = 3 * 1000 / KERNELS
    assert predicted.tokens_per_s == pytest.approx(rate, rel=1e-4)
    assert predicted.tokens_per_s_range == pytest.approx((rate / (1.7 * 1.5), rate / (0.65 / 2)), rel=1e-4)


def test_the_floor_of_a_step_is_the_mean_over_the_steps(tmp_path):
    predicted = predict(genai_folder(tmp_path), ONLY_ARITHMETIC, prompt=10, generate=5)
    keys = (11 + 12 + 13 + 14) / 4
    layer = 64 * (128 + 64) + 2 * 64 * keys + 2 * 64 * 24
    assert predicted.step_floor_ms == pytest.approx(2 * (2 * layer + 64 * 50) / 1e6, rel=1e-4)


@pytest.fixture(scope="module")
def with_an_encoder(tmp_path_factory):
    return optimum_folder(tmp_path_factory.mktemp("optimum"), Decoder(), Encoder())


def test_the_first_token_waits_for_the_encoder(with_an_encoder):
    source = torch.zeros(1, 9, dtype=torch.int64)
    start, encoded = source[:, :1], Encoder()(source)
    macs = torch_macs(Encoder(), source) + torch_macs(Decoder(), start, start, None, None, None, None, encoded)
    predicted = predict(with_an_encoder, ONLY_ARITHMETIC, prompt=9, generate=3)
    assert predicted.first_token_floor_ms == pytest.approx(2 * macs / 1e6, rel=1e-3)


def test_three_sessions_share_the_overhead_of_one_process(with_an_encoder):
    predicted = predict(with_an_encoder, {"memory_gb": 8}, prompt=9, generate=3)
    arenas, caches = 3 * MIB, (2 + 9) * 2 * 16 * 2  # The last step reads the keys and values of 2 + 9 tokens.
    assert predicted.peak_bytes == 450 * MIB + arenas + caches
    assert predicted.peak_range_bytes == (250 * MIB + arenas + caches, 900 * MIB + arenas + caches)


def test_the_longest_context_counts_the_prompt_and_the_generated_tokens(tmp_path):
    folder, keys, request = genai_folder(tmp_path), {"memory_gb": 1.2}, {"generate": 20, "batch": 1024}
    longest = predict(folder, keys, prompt=10, **request).max_context
    assert predict(folder, keys, prompt=longest - 20, **request).fits is True
    assert predict(folder, keys, prompt=longest - 20 + 1, **request).fits is None


def test_logits_that_set_the_peak_are_pointed_out(tmp_path):
    """With 8,000 words they take 64 × 250 × 8,000 × 2 bytes = 256 MB, and the cache takes 4 MB."""
    path, request = genai_folder(tmp_path) / "model.onnx", {"prompt": 250, "generate": 1, "batch": 64}
    assert predict(tmp_path, {"memory_gb": 8}, **request).peak_set_by is None
    model = onnx.load(path)
    [head] = [tensor for tensor in model.graph.initializer if tensor.name == "head"]
    head.CopyFrom(onnx.numpy_helper.from_array(np.ones((64, 8000), np.float32), "head"))
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_value = 8000
    onnx.save(model, path)
    assert predict(tmp_path, {"memory_gb": 8}, **request).peak_set_by == "logits"


def test_what_loading_a_decoder_takes_has_passed_when_the_encoder_runs():
    """They load with 100 + 500 at most, and run with 250 + 320."""

    def session(loading, loaded, running):
        peak = max(loading, running)
        causes = {"overhead": 0, "weight_copies": peak}
        return Memory(peak, peak, peak, causes, (0, 0), "session", True, SessionMemory(loading, loaded, running), ())

    assert _together([session(120, 100, 250), session(500, 300, 320)]).peak == 600
