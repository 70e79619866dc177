"""What genai_config.json says about the parts of a model, its inputs and the way a request runs."""

import numpy as np
import onnx
import pytest

import onnxscan
from onnxscan.commands.llm.files import find_files
from onnxscan.commands.llm.language_model import LanguageModel
from onnxscan.runtime.ports import Position
from onnxscan.support.hub import Address
from tests.llm.decoders import VOCABULARY, WIDTH, configure, genai_folder, paged_file
from tests.llm.test_llm import MLP, PER_KEY, PROJECTIONS, SLOT
from tests.llm.test_predicted_request import KERNELS, predict
from tests.predict.made_up import ONLY_LAUNCHES
from tests.support import one, save

DECODER = 2 * VOCABULARY * WIDTH + 2 * (PROJECTIONS + MLP)
"""Its parameters."""
PARTS = {"embedding.onnx": (50, 64), "vision/model.onnx": (512, 1024), "speech.onnx": (80, 64)}
OF_PARTS = 50 * 64 + 512 * 1024 + 80 * 64


def with_parts(folder):
    (folder / "vision").mkdir()
    for name, shape in PARTS.items():
        save(one("MatMul(x, w)", (1, shape[0]), w=shape), folder, name)
    return configure(
        folder,
        {
            "model.embedding.filename": "embedding.onnx",
            "model.vision.pipeline": [{"patches": {"filename": "vision/model.onnx"}}],
            "model.speech": {"filename": "speech.onnx", "config_filename": "audio.json"},
        },
    )


def test_the_weights_and_the_memory_of_every_part_count(tmp_path):
    alone = onnxscan.llm(genai_folder(tmp_path), 4, 4, target="cpu")
    result = onnxscan.llm(with_parts(tmp_path), 4, 4, target="cpu", measure=True, device="cpu")
    assert result.files == ("model.onnx", *PARTS)
    assert (result.params, result.weight_bytes) == (DECODER + OF_PARTS, alone.weight_bytes + 4 * OF_PARTS)
    assert result.predicted.causes["weights"] == alone.predicted.causes["weights"] + 4 * OF_PARTS
    assert sum(result.predicted.causes.values()) == result.predicted.peak_bytes
    assert result.predicted.peak_bytes >= alone.predicted.peak_bytes + 4 * OF_PARTS
    assert (result.totals, result.complete, result.predicted.fits) == (alone.totals, False, None)
    [note] = result.diagnostics
    assert note.code == "work_left_out"
    assert "embedding (embedding.onnx), vision (vision/model.onnx), speech (speech.onnx)" in note.message
    assert onnxscan.llm(tmp_path / "model.onnx", 4, 4).params == DECODER + OF_PARTS


def test_a_missing_part_and_a_draft_model_are_pointed_out(tmp_path):
    configure(genai_folder(tmp_path), {"model.vision.filename": "eye.onnx", "model.mtp.filename": "mtp.onnx"})
    result = onnxscan.llm(tmp_path, 4, 4)
    assert [note.code for note in result.diagnostics] == ["part_missing", "draft_left_out"]
    assert (result.params, result.complete) == (DECODER, False)


def test_every_part_is_fetched_from_the_hub(tmp_path, monkeypatch):
    (tmp_path / "chat").mkdir()
    with_parts(genai_folder(tmp_path / "chat"))
    names = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    monkeypatch.setattr(Address, "files", lambda self, *_: names)
    for method in ("fetch", "fetch_with_configs"):
        monkeypatch.setattr(Address, method, lambda self: tmp_path / self.path)
    result = onnxscan.llm("hf://us/zoo/chat", 4, 4)
    assert (result.files, result.params) == (("model.onnx", *PARTS), DECODER + OF_PARTS)


def test_the_config_also_holds_for_a_decoder_in_a_folder_below_it(tmp_path):
    (tmp_path / "decoder").mkdir()
    genai_folder(tmp_path / "decoder").joinpath("genai_config.json").unlink()
    configure(tmp_path, {"model.decoder.filename": "decoder/model.onnx", "model.context_length": 99})
    result = onnxscan.llm(with_parts(tmp_path), 4, 4)
    assert (result.max_context, result.params, result.kv_bytes_per_token) == (99, DECODER + OF_PARTS, 2 * SLOT)
    assert result.files == ("model.onnx", *PARTS)


def with_input(path, name, dtype, dims):
    model = onnx.load(path)
    model.graph.input.append(
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dims)
    )
    onnx.save(model, path)


def port_of(folder, name):
    return next(port for port in LanguageModel(find_files(folder)).first.ports if port.name == name)


@pytest.mark.parametrize("is_renamed", [False, True])
@pytest.mark.parametrize(
    ("key", "dtype", "dims", "shape", "value"),
    [
        ("per_layer_inputs", "float32", ["b", "s", 2, 8], (2, 3, 2, 8), None),
        ("hidden_states", "float32", ["b", "s", 64], (2, 3, 64), None),
        ("cache_indirection", "int32", ["b", "beams", "longest"], (2, 1, 8), 0),
        ("current_sequence_length", "int32", [1], (1,), 8),
        ("past_key_values_length", "int64", [1], (1,), 5),
        ("cache_write_indices", "int64", ["b"], (2,), 5),
        ("state_update_capture_count", "int32", ["b"], (2,), 0),
        ("state_update_active", "int32", [1], (1,), 0),
        ("logits_indices", "int32", ["rows"], (2,), [2, 5]),
    ],
)
def test_an_input_that_genai_feeds_is_fed_and_is_no_cache(tmp_path, is_renamed, key, dtype, dims, shape, value):
    name, at = "other" if is_renamed else key, Position(batch=2, past=5, new=3)
    with_input(genai_folder(tmp_path) / "model.onnx", name, dtype, dims)
    if is_renamed:
        configure(tmp_path, {f"model.decoder.inputs.{key}": name})
    port = port_of(tmp_path, name)
    assert port.shape_at(at) == shape
    assert value is None or (port.value_at(at) == value).all()
    result = onnxscan.llm(tmp_path, 4, 2)
    assert (result.caches, result.cache_bytes) == (("shared",), 5 * 2 * SLOT)


def test_the_decoder_of_a_transducer_is_refused(tmp_path):
    with_input(genai_folder(tmp_path) / "model.onnx", "targets", "int64", ["b", 1])
    with pytest.raises(onnxscan.UsageError, match="transducer"):
        onnxscan.llm(tmp_path)


def test_a_model_whose_names_only_the_config_explains(tmp_path):
    path = genai_folder(tmp_path, share=False) / "model.onnx"
    inputs = {"input_ids": "a", "attention_mask": "b", "past_key_names": "c%d", "past_value_names": "d%d"}
    outputs = {"logits": "e", "present_key_names": "f%d", "present_value_names": "g%d"}
    names = {
        key.replace("names", str(n)): x.replace("%d", str(n)) for key, x in (inputs | outputs).items() for n in (0, 1)
    }
    model = onnx.load(path)
    for value in (*model.graph.input, *model.graph.output):
        value.name = names[value.name]
    for node in model.graph.node:
        node.input[:], node.output[:] = ([names.get(x, x) for x in side] for side in (node.input, node.output))
    model.graph.output.reverse()
    onnx.save(model, path)
    configure(tmp_path, {"model.decoder.inputs": inputs, "model.decoder.outputs": outputs})
    result = onnxscan.llm(tmp_path, 4, 3, measure=True, device="cpu")
    assert (result.caches, result.kv_bytes_per_token) == (("copied",), 2 * SLOT)
    assert result.totals.parts["head"].macs == 6 * WIDTH * VOCABULARY
    assert port_of(tmp_path, "d1").output == "g1"
    assert result.measured.tokens_per_s > 0


def test_only_the_rows_that_logits_indices_picks_reach_the_head(tmp_path):
    path = paged_file(tmp_path)
    with_input(path, "logits_indices", "int32", ["num_logits"])
    with_input(path, "position_ids", "int64", [3, "num_tokens"])
    model = onnx.load(path)
    model.graph.node[-1].input[0] = "last"
    model.graph.node.insert(2, onnx.helper.make_node("Gather", ["a", "logits_indices"], ["last"]))
    onnx.save(model, path)
    assert onnxscan.llm(path, 10, 2, 3).prefill.parts["head"].macs == 3 * WIDTH * VOCABULARY
    assert port_of(path, "position_ids").shape_at(Position(3, 0, 10)) == (3, 30)


def test_the_layers_behind_a_windowed_block_table_keep_a_ring(tmp_path):
    path = paged_file(tmp_path)
    with_input(path, "block_table_windowed", "int32", ["batch_size", "max_num_blocks"])
    model = onnx.load(path)
    model.graph.node[1].input[-1] = "block_table_windowed"
    onnx.save(model, path)
    assert onnxscan.llm(path, 100, 2).caches == ("paged",)
    window, block = "model.decoder.sliding_window.window_size", "engine.dynamic_batching.block_size"
    result = onnxscan.llm(configure(tmp_path, {window: 20, block: 16, "search.chunk_size": 13}), 100, 2, 3)
    ring = 2 * 16 * SLOT // 2  # The 13 + 20 - 1 tokens fill two blocks.
    assert (result.caches, result.state_bytes, result.cache_bytes) == (("ring",), ring, 3 * ring)
    table = port_of(path, "block_table_windowed").value_at(Position(2, 70, 1))
    assert table.tolist() == [[0, 1, 0, 1, 0], [2, 3, 2, 3, 2]]


def test_a_buffer_is_not_shared_unless_the_config_says_so(tmp_path):
    assert onnxscan.llm(configure(genai_folder(tmp_path), {"search": {}}), 2, 2).caches == ("copied",)
    (tmp_path / "genai_config.json").unlink()
    assert onnxscan.llm(tmp_path, 2, 2).caches == ("shared",)


@pytest.mark.parametrize(("prompt", "chunk"), [(10, 4), (200, 8), (203, 8), (5, 1), (8, 8), (8, 0)])
def test_each_chunk_of_the_prompt_attends_to_the_tokens_up_to_its_end(tmp_path, prompt, chunk):
    result = onnxscan.llm(configure(genai_folder(tmp_path), {"search.chunk_size": chunk}), prompt, 3, 2)
    ends = [min(prompt, past + (chunk or prompt)) for past in range(0, prompt, chunk or prompt)]
    keys = sum((end - past) * end for past, end in zip([0, *ends], ends, strict=False))
    assert result.prefill.parts["attention"].macs == 2 * 2 * (prompt * PROJECTIONS + keys * PER_KEY)
    assert result.decode.parts["attention"].macs == 2 * 2 * (PROJECTIONS + (prompt + 1) * PER_KEY)
    assert result.totals.parts["mlp"].macs == 2 * 2 * (prompt + 2) * MLP
    assert result.chunk_size == (chunk if len(ends) > 1 else None)


def test_chunks_take_a_pass_each_and_less_memory(tmp_path):
    request = {"prompt": 250, "generate": 2, "batch": 64}
    whole = predict(genai_folder(tmp_path), ONLY_LAUNCHES, **request)
    chunked = predict(configure(tmp_path, {"search.chunk_size": 25}), ONLY_LAUNCHES, **request)
    assert chunked.first_token_ms == pytest.approx(10 * KERNELS, rel=1e-3)
    assert chunked.causes["cache"] == whole.causes["cache"]
    assert chunked.causes["activations"] == pytest.approx(whole.causes["activations"] / 10, rel=0.05)
    assert chunked.peak_bytes < whole.peak_bytes


@pytest.mark.parametrize("share", [True, False])
def test_a_real_loop_reads_the_prompt_in_chunks(tmp_path, share):
    configure(genai_folder(tmp_path, windows=(8, None), share=share), {"search.chunk_size": 5})
    result = onnxscan.llm(tmp_path, 23, 3, measure=True, device="cpu")
    assert result.diagnostics == ()
    assert result.measured.first_token_ms > 0
