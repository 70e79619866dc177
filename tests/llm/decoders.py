"""Tiny language models in the forms that onnxruntime-genai and optimum write."""

import json

import numpy as np
import onnx
import torch
from torch import nn

from tests.support import build, save

VOCABULARY, WIDTH, HEADS, KEY_HEADS, HEAD, INNER, CONTEXT = 50, 64, 4, 2, 16, 24, 300
QKV = (HEADS + 2 * KEY_HEADS) * HEAD


def genai_folder(folder, windows=(None, None), experts=0, share=True):
    """A layer for each window. With experts, each token goes to two of them."""
    lines = [
        "sums = ReduceSum<keepdims=0>(attention_mask, axis) less = Sub(sums, one) last = Cast<to=6>(less)",
        "shape = Shape(attention_mask) length = Gather(shape, one) total = Cast<to=6>(length)",
        "x0 = Gather(table, input_ids)",
    ]
    stored = {"axis": [1], "one": np.int64(1), "table": (VOCABULARY, WIDTH), "head": (WIDTH, VOCABULARY)}
    stored |= {"cos": (CONTEXT, HEAD // 2), "sin": (CONTEXT, HEAD // 2), "flat": [-1, experts]}
    inputs = ["int64[batch_size,sequence_length] input_ids", "int64[batch_size,total_sequence_length] attention_mask"]
    outputs = [f"float[batch_size,sequence_length,{VOCABULARY}] logits"]
    for n, window in enumerate(windows):
        sliding = f", local_window_size={window}, sliding_window_cache=1" if window else ""
        lines += [
            f"q{n} = MatMul(x{n}, qkv{n})",
            f"a{n}, present_key_{n}, present_value_{n} = com.microsoft.GroupQueryAttention"
            f"<num_heads={HEADS}, kv_num_heads={KEY_HEADS}, do_rotary=1{sliding}>"
            f'(q{n}, "", "", past_key_{n}, past_value_{n}, last, total, cos, sin)',
            f"o{n} = MatMul(a{n}, out{n}) h{n} = Add(o{n}, x{n})",
        ]
        stored |= {f"qkv{n}": (WIDTH, QKV), f"out{n}": (WIDTH, WIDTH)}
        if experts:
            lines.append(f"r{n} = MatMul(h{n}, router{n}) p{n} = Reshape(r{n}, flat)")
            lines.append(f'm{n} = com.microsoft.MoE<k=2>(h{n}, p{n}, up{n}, "", down{n})')
            stored |= {f"router{n}": (WIDTH, experts), f"up{n}": (experts, INNER, WIDTH)}
            stored[f"down{n}"] = (experts, WIDTH, INNER)
        else:
            lines.append(f"u{n} = MatMul(h{n}, up{n}) t{n} = Tanh(u{n}) m{n} = MatMul(t{n}, down{n})")
            stored |= {f"up{n}": (WIDTH, INNER), f"down{n}": (INNER, WIDTH)}
        lines.append(f"x{n + 1} = Add(m{n}, h{n})")
        slots = "sliding" if window else "sequence"
        for kind in ("key", "value"):
            inputs.append(f"float[batch_size,{KEY_HEADS},past_{slots}_length,kv_cache_dim] past_{kind}_{n}")
            outputs.append(f"float[batch_size,{KEY_HEADS},total_{slots}_length,kv_cache_dim] present_{kind}_{n}")
    lines.append(f"logits = MatMul(x{len(windows)}, head)")
    save(build(f"({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(lines)} }}", **stored), folder)
    decoder = {"filename": "model.onnx", "head_size": HEAD}
    config = {"model": {"context_length": 256, "decoder": decoder}, "search": {"past_present_share_buffer": share}}
    (folder / "genai_config.json").write_text(json.dumps(config))
    return folder


def attend(query, keys, values):
    return (query @ keys.transpose(2, 3)).softmax(-1) @ values


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Embedding(VOCABULARY, HEAD), nn.Linear(HEAD, HEAD)

    def forward(self, ids):
        return self.mix(self.table(ids))


class Decoder(nn.Module):
    """One layer with one head, whose cache the graph concatenates."""

    def __init__(self):
        super().__init__()
        self.table, self.places = nn.Embedding(VOCABULARY, HEAD), nn.Embedding(CONTEXT, HEAD)
        self.qkv, self.cross = nn.Linear(HEAD, 3 * HEAD), nn.Linear(HEAD, 2 * HEAD)
        self.out, self.head = nn.Linear(HEAD, HEAD), nn.Linear(HEAD, VOCABULARY)
        self.mlp = nn.Sequential(nn.Linear(HEAD, INNER), nn.ReLU(), nn.Linear(INNER, HEAD))

    def forward(self, ids, positions, keys=None, values=None, cross_keys=None, cross_values=None, encoded=None):
        x = self.table(ids) + self.places(positions)
        query, key, value = self.qkv(x).unsqueeze(1).split(HEAD, -1)
        caches = [key, value] if keys is None else [torch.cat([keys, key], 2), torch.cat([values, value], 2)]
        mixed = attend(query, *caches)
        if encoded is not None:
            cross_keys, cross_values = self.cross(encoded).unsqueeze(1).split(HEAD, -1)
            caches += [cross_keys, cross_values]
        if cross_keys is not None:
            mixed = attend(mixed, cross_keys, cross_values)
        x = x + self.out(mixed.squeeze(1))
        return self.head(x + self.mlp(x)), *caches


def _export(module, path, inputs, outputs, **keywords):
    """`inputs` has the example and the name of the open length of each."""
    examples = [example for example, _ in inputs.values()]
    axes = {name: {0: "batch_size", max(1, x.dim() - 2): length} for name, (x, length) in inputs.items()}
    arguments = (*examples[: len(examples) - len(keywords)], keywords)
    options = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes, "dynamo": False}
    torch.onnx.export(module.eval(), arguments, path, **options)


def optimum_folder(folder, decoder, encoder=None):
    ids, cache = torch.zeros(2, 3, dtype=torch.int64), torch.zeros(2, 1, 5, HEAD)
    tokens = {"input_ids": (ids, "sequence_length"), "position_ids": (ids.clone(), "sequence_length")}
    own, cross = ([f"0.{side}.{kind}" for kind in ("key", "value")] for side in ("decoder", "encoder"))
    pasts = {f"past_key_values.{name}": (cache.clone(), "past_sequence_length") for name in own}
    outputs = ["logits", *(f"present.{name}" for name in own)]
    if encoder is None:
        _export(decoder, folder / "model.onnx", tokens | pasts, outputs)
        return folder
    _export(encoder, folder / "encoder_model.onnx", {"input_ids": (ids, "source")}, ["last_hidden_state"])
    encoded = torch.zeros(2, 5, HEAD)
    first = tokens | {"encoder_hidden_states": (encoded, "source")}
    _export(decoder, folder / "decoder_model.onnx", first, outputs + [f"present.{x}" for x in cross], encoded=encoded)
    pasts |= {f"past_key_values.{name}": (cache.clone(), "source") for name in cross}
    _export(decoder, folder / "decoder_with_past_model.onnx", tokens | pasts, outputs)
    return folder


def paged_file(folder):
    inputs = (
        "int64[num_tokens] input_ids, float16[num_blocks,block_size,2,16] past_key, "
        "float16[num_blocks,block_size,2,16] past_value, int32[batch_size,max_num_blocks] block_table, "
        "int32[bounds] cumulative_sequence_lengths, int32[batch_size] past_sequence_lengths"
    )
    body = (
        "q = Gather(table, input_ids) a, present_key, present_value = "
        f"com.microsoft.PagedAttention<num_heads={HEADS}, kv_num_heads={KEY_HEADS}>"
        '(q, "", "", past_key, past_value, cumulative_sequence_lengths, past_sequence_lengths, block_table) '
        "logits = MatMul(a, head)"
    )
    stored = {"table": np.ones((VOCABULARY, QKV), np.float16), "head": np.ones((WIDTH, VOCABULARY), np.float16)}
    model = build(f"({inputs}) => () {{ {body} }}", **stored)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("logits", "present_key", "present_value"))
    return save(model, folder)


def configure(folder, entries):
    """Sets entries of genai_config.json, by their dotted keys."""
    path = folder / "genai_config.json"
    config = json.loads(path.read_text()) if path.exists() else {}
    for dotted, value in entries.items():
        *outer, key = dotted.split(".")
        section = config
        for name in outer:
            section = section.setdefault(name, {})
        section[key] = value
    path.write_text(json.dumps(config))
    return folder
