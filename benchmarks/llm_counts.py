"""MACs of whole requests, beside torch's FlopCounterMode over a cached generation: llm_counts.py

Needs optimum-onnx, which may live in an environment of its own, and the command onnxscan on the PATH.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from optimum.exporters.onnx import onnx_export_from_model
from timing import print_row
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

PROMPT, GENERATE, BATCH = 11, 23, 2


def tiny_models() -> dict[str, tuple[Any, str]]:
    llama = {"hidden_size": 32, "intermediate_size": 80, "num_attention_heads": 4, "num_key_value_heads": 2}
    whisper = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 48}.items()
    }
    ids = {"vocab_size": 100, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    return {
        "GPT-2": (hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=32, n_layer=2, n_head=4, **ids)), "text-generation"),
        "Llama": (hf.LlamaForCausalLM(hf.LlamaConfig(num_hidden_layers=2, **llama, **ids)), "text-generation"),
        "T5": (
            hf.T5ForConditionalGeneration(hf.T5Config(d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4, **ids)),
            "text2text-generation",
        ),
        "Whisper": (
            hf.WhisperForConditionalGeneration(hf.WhisperConfig(d_model=32, **whisper, **ids)),
            "automatic-speech-recognition",
        ),
    }


def counted(run: Callable[..., Any], **inputs: Any) -> tuple[Any, int]:
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        result = run(**inputs)
    return result, counter.get_total_flops() // 2


def by_torch(model: Any) -> list[int]:
    """The MACs of the encoder, the prefill, the first step and the whole request."""
    tokens, name, fixed, encoder = torch.ones(BATCH, PROMPT, dtype=torch.int64), "input_ids", {}, 0
    if model.config.is_encoder_decoder:
        source = torch.zeros(BATCH, 80, 3000) if model.main_input_name == "input_features" else tokens
        fixed["encoder_outputs"], encoder = counted(model.get_encoder(), **{model.main_input_name: source})
        tokens, name = tokens[:, :1], "decoder_input_ids"
    cache, passes = None, []
    for step in range(GENERATE):
        if not model.config.is_encoder_decoder:  # As generate() does, and as the export takes them: for each sequence.
            fixed["position_ids"] = torch.arange(tokens.shape[1]).expand(BATCH, -1) + (PROMPT + step - 1 if step else 0)
        result, macs = counted(model, **{name: tokens}, past_key_values=cache, use_cache=True, **fixed)
        tokens, cache = result.logits[:, -1:].argmax(-1), result.past_key_values
        passes.append(macs)
    return [encoder, *passes[:2], encoder + sum(passes)]


def by_onnxscan(folder: Path) -> list[int]:
    request = ["--prompt", str(PROMPT), "--generate", str(GENERATE), "--batch", str(BATCH)]
    found = json.loads(subprocess.check_output(["onnxscan", "llm", folder, *request, "--format", "json"]))
    return [found[phase]["macs"] if found[phase] else 0 for phase in ("encoder", "prefill", "decode", "totals")]


if __name__ == "__main__":
    print_row("Model", "Counted by", "Encoder", "Prefill", "Decode step", "Request")
    for label, (model, task) in tiny_models().items():
        print_row(label, "torch", *by_torch(model.eval()))
        with tempfile.TemporaryDirectory() as name:
            onnx_export_from_model(model, name, task=f"{task}-with-past", do_validation=False)
            print_row(label, "onnxscan", *by_onnxscan(Path(name)))
            if (merged := Path(name, "decoder_model_merged.onnx")).exists():
                merged.unlink()
                print_row(label, "onnxscan, not merged", *by_onnxscan(Path(name)))
