import json
import shutil

import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import onnxscan
from onnxscan.commands.llm.memory import Peak
from onnxscan.commands.llm.predict import _largest_within
from onnxscan.commands.llm.steps import exact_sum, pieces_of
from onnxscan.predict.memory import Memory
from tests.llm.decoders import (
    CONTEXT,
    HEAD,
    HEADS,
    INNER,
    KEY_HEADS,
    QKV,
    VOCABULARY,
    WIDTH,
    Decoder,
    Encoder,
    genai_folder,
    optimum_folder,
    paged_file,
)
from tests.support import MODELS, cli, torch_macs

PROJECTIONS, PER_KEY, MLP = WIDTH * (QKV + WIDTH), 2 * HEADS * HEAD, 2 * WIDTH * INNER
"""MACs of one token in one layer."""
SLOT = 2 * KEY_HEADS * HEAD * 4
"""Bytes of one token in one layer's cache."""


def macs_of(phase):
    return {name: part.macs for name, part in phase.parts.items()}


def test_a_shared_cache_by_hand(tmp_path):
    result = onnxscan.llm(genai_folder(tmp_path), prompt=10, generate=100, batch=3)
    keys = 10 * 10 + sum(range(11, 110))
    attention = 3 * 2 * (109 * PROJECTIONS + keys * PER_KEY)
    expected = {"attention": attention, "mlp": 3 * 109 * 2 * MLP, "head": 3 * 109 * WIDTH * VOCABULARY, "rest": 0}
    assert (macs_of(result.totals), result.totals.macs) == (expected, sum(expected.values()))
    assert result.decode.parts["attention"].macs == 3 * 2 * (PROJECTIONS + 11 * PER_KEY)
    assert (result.kv_bytes_per_token, result.state_bytes, result.cache_bytes) == (2 * SLOT, 0, 3 * 109 * 2 * SLOT)
    assert (result.caches, result.max_context, result.active_params) == (("shared",), 256, result.params)


@pytest.mark.parametrize(("share", "times"), [(True, 1), (False, 2)])
def test_a_step_reads_a_shared_cache_once_and_also_writes_a_copied_one(tmp_path, share, times):
    short, long = (onnxscan.llm(genai_folder(tmp_path, share=share), n, 2, target="t4") for n in (10, 110))
    mask = 100 * 8
    assert long.decode.bytes_moved - short.decode.bytes_moved == times * 100 * 2 * SLOT + mask
    late = onnxscan.llm(tmp_path, 1, 201, target="t4", engine="compiled").predicted
    assert late.causes["cache"] == (201 if share else 200 + 201) * 2 * SLOT


def test_a_sliding_window_and_experts_by_hand(tmp_path):
    result = onnxscan.llm(genai_folder(tmp_path, windows=(32, None), experts=8), prompt=5, generate=200)
    keys = 2 * 5 * 5 + sum(total + min(total, 32) for total in range(6, 205))
    assert result.totals.parts["attention"].macs == 2 * 204 * PROJECTIONS + keys * PER_KEY
    assert result.totals.parts["mlp"].macs == 2 * 204 * (2 * MLP + 8 * WIDTH)
    assert (result.kv_bytes_per_token, result.state_bytes) == (SLOT, 32 * SLOT)
    assert result.params - result.active_params == 2 * 6 * MLP


def test_paged_attention_by_hand(tmp_path):
    result = onnxscan.llm(paged_file(tmp_path), prompt=250, generate=20, batch=70)
    assert result.totals.parts["attention"].macs == 70 * PER_KEY * (250 * 250 + sum(range(251, 270)))
    assert (result.kv_bytes_per_token, result.cache_bytes) == (SLOT // 2, 70 * 2 * 256 * SLOT // 2)
    assert result.complete is True
    assert result.max_context is None


def generation_in_torch(decoder, start, generate, encoded=None):
    """The MACs of each pass."""
    arguments, passes = [start, start, None, None, None, None, encoded], []
    for _ in range(generate):
        passes.append(torch_macs(decoder, *arguments))
        _, *caches = decoder(*arguments)
        arguments = [start[:, :1], start[:, :1], *caches, *arguments[2 + len(caches) : 6]]
    return passes


def test_a_copied_cache_against_torch_and_the_context_from_the_graph(tmp_path):
    decoder = Decoder()
    result = onnxscan.llm(optimum_folder(tmp_path, decoder) / "model.onnx", 7, 30, 2, measure=True, device="cpu")
    passes = generation_in_torch(decoder, torch.zeros(2, 7, dtype=torch.int64), 30)
    assert (result.prefill.macs, result.decode.macs, result.totals.macs) == (*passes[:2], sum(passes))
    assert macs_of(result.decode) == {
        "attention": 2 * (4 * HEAD * HEAD + 2 * 8 * HEAD),
        "mlp": 2 * 2 * HEAD * INNER,
        "head": 2 * HEAD * VOCABULARY,
        "rest": 0,
    }
    assert result.caches == ("copied",)
    assert result.max_context == CONTEXT
    assert result.measured.tokens_per_s > 0


def test_an_encoder_and_its_decoders_against_torch(tmp_path):
    decoder, encoder, source = Decoder(), Encoder(), torch.zeros(2, 9, dtype=torch.int64)
    result = onnxscan.llm(optimum_folder(tmp_path, decoder, encoder), 9, 20, 2, measure=True, target="cpu")
    passes = [torch_macs(encoder, source), *generation_in_torch(decoder, source[:, :1], 20, encoder(source))]
    assert [each.macs for each in (result.encoder, result.prefill, result.decode)] == passes[:3]
    assert result.prefill.parts["mlp"].macs == result.decode.parts["mlp"].macs == 2 * 2 * HEAD * INNER
    assert (result.totals.macs, result.state_bytes) == (sum(passes), 2 * 9 * HEAD * 4)
    assert result.params == sum(each.numel() for module in (encoder, decoder) for each in module.parameters())
    assert result.predicted.peak_bytes == pytest.approx(result.measured.peak_bytes, rel=0.25)
    (tmp_path / "encoder_model.onnx").unlink()
    alone = onnxscan.llm(tmp_path, 9, 20, 2)
    assert alone.complete is False
    assert alone.totals.macs == sum(passes[1:])
    assert alone.diagnostics[0].code == "no_encoder"


def test_an_embedding_that_is_tied_and_stored_twice_is_pointed_out(tmp_path):
    (optimum_folder(tmp_path, Decoder()) / "config.json").write_text('{"model_type": "tiny"}')
    assert f"2 times, which adds {VOCABULARY * HEAD} parameters" in onnxscan.llm(tmp_path).diagnostics[0].message
    (tmp_path / "config.json").write_text('{"model_type": "tiny", "tie_word_embeddings": false}')
    assert onnxscan.llm(tmp_path).diagnostics == ()


def test_a_real_loop_on_shared_and_sliding_buffers(tmp_path):
    folder = genai_folder(tmp_path, windows=(8, None))
    measured = json.loads(cli("llm", folder, "--prompt", 12, "--measure", "--format", "json").stdout)["measured"]
    assert measured["request_ms"] - measured["first_token_ms"] == pytest.approx(
        127_000 / measured["tokens_per_s"], 0.01
    )


def test_the_largest_batch_fits_and_the_next_does_not(tmp_path):
    (tmp_path / "small.toml").write_text("memory_gb = 1.2\nbandwidth_gb_s = 100\nfp32_tflops = 1")
    folder, options = genai_folder(tmp_path), {"prompt": 2, "generate": 250, "target": tmp_path / "small.toml"}
    most = onnxscan.llm(folder, **options).predicted.max_batch
    at, over = (onnxscan.llm(folder, batch=batch, **options).predicted for batch in (most, most + 1))
    assert at.fits is True
    assert over.fits is None
    assert over.max_context < 252
    assert 1000 * most / at.tokens_per_s > at.step_floor_ms > 1000 * most * 126 * 2 * SLOT / 100e9


def test_the_largest_batch_stops_before_a_gap_and_at_a_kernel_that_fails():
    """The arena packs a batch of 5 badly, and takes other steps at each size."""

    def peak_at(batch, fails_from=99):
        memory = Memory(0, 0, 101 if batch == 5 else 50 + batch, {}, (0, 0), "static", True, None, (batch,))
        return Peak(memory, None, "Concat fails" if batch >= fails_from else None)

    assert _largest_within(100, peak_at, 20, 1000) == (4, None)
    assert _largest_within(100, lambda batch: peak_at(batch, 3), 20, 1000) == (2, "Concat fails")


def test_a_request_is_a_lower_bound_where_a_scans_prediction_is(tmp_path):
    path = genai_folder(tmp_path) / "model.onnx"
    model = onnx.load(path)
    model.graph.node[-1].output[0] = "raw"
    scaling = {"domain": "ai.onnx.ml", "offset": [0.5], "scale": [2.0]}
    model.graph.node.append(onnx.helper.make_node("Scaler", ["raw"], ["logits"], **scaling))
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    onnx.save(model, path)
    result = onnxscan.llm(tmp_path, 4, 4, target="t4")
    assert result.complete is True
    assert result.predicted.complete is False
    assert result.predicted.fits is None
    assert "lower bounds" in result.predicted.notes[0]


def test_scores_that_set_the_peak_are_pointed_out(tmp_path):
    result = cli("llm", genai_folder(tmp_path), "--prompt", 250, "--generate", 1, "--batch", 64, "--target", "cpu")
    assert "attention scores set the peak" in result.stdout
    assert "Decode step" not in result.stdout


def test_what_is_refused_and_what_points_here(tmp_path):
    folder = genai_folder(tmp_path)
    assert "onnxscan llm" in cli(folder / "model.onnx").stdout
    assert "onnxscan llm" in cli(folder).stderr
    assert "onnxscan llm" not in cli(MODELS / "transformer.ts.onnx").stdout
    refusals = {"beyond the model's context of 256": cli("llm", folder, "--prompt", 200, "--generate", 58)}
    refusals["has no cache"] = cli("llm", MODELS / "transformer.ts.onnx")
    (folder / "genai_config.json").unlink()
    assert onnxscan.llm(folder).max_context == CONTEXT
    shutil.copy(folder / "model.onnx", folder / "model_q4.onnx")
    refusals["ambiguous. Name one of the models in it: model.onnx, model_q4.onnx"] = cli("llm", folder)
    assert [message for message, result in refusals.items() if message not in result.stderr] == []
    assert {result.exit_code for result in refusals.values()} == {2}


@given(st.integers(0, 99), st.integers(0, 400), st.integers(1, 300), st.integers(0, 3))
def test_the_sum_over_the_steps_is_exact(start, length, window, power):
    def counts(past):
        return [7, 3 * past**power + min(past, window)]

    steps = range(start, start + length)
    sums = [exact_sum(counts, piece) for piece in pieces_of(steps, [window])]
    assert sum(each[1] for each in sums) == sum(counts(past)[1] for past in steps)
