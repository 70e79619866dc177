"""Predicted memory, held against what the real CUDA provider allocates."""

import numpy as np
import onnx
import pytest

import onnxscan
from onnxscan.backends.constants import CUDA_LOW
from tests.cuda.libraries import CONTEXT_BYTES
from tests.cuda.probes import arena_after, in_a_new_process, most_requested
from tests.support import MODELS, build, save

MAPS, TOKENS, HEADS = "T[4,32,64,64] x", "T[2,512,256] x", "T[2,4,512,64] x"
MULTI_HEAD = "com.microsoft.MultiHeadAttention<num_heads=4>"
KERNELS = [
    *((MAPS, f"{call}(x)") for call in ("Softmax<axis=1>", "LogSoftmax", "ArgMax<axis=1>", "ArgMin<axis=3>", "Mish")),
    *((MAPS, f"{call}(x, last)") for call in ("ReduceSumSquare", "ReduceLogSumExp", "ReduceMax")),
    (MAPS, "GroupNormalization<num_groups=8>(x, channels, channels)"),
    ("T[1,500000] x", "TopK(x, many)"),
    ("T[4,256,8,64] x, T[4,256,8,64] v", 'Einsum<equation="bqhd,bkhd->bhqk">(x, v)'),
    ("T[4,8,256,256] x, T[4,256,8,64] v", 'Einsum<equation="bhqk,bkhd->bqhd">(x, v)'),
    ("T[4,100,256] x, T[4,256,32,32] v", 'Einsum<equation="bqc,bchw->bqhw">(x, v)'),
    ("T[2,16,32,32] x", 'Einsum<equation="bchw,bdhw,bdhv->bcwv">(x, x, x)'),
    *((f"{each}[4,32,64,64] x", "ReduceMax(x, channel)") for each in ("uint8", "int32", "int64")),
    *(("int32[4,32,64,64] x", f"Reduce{each}(x, channel)") for each in ("Sum", "Mean", "Prod")),
    (f"{TOKENS}, int32[2,512] m", f'{MULTI_HEAD}(x, x, x, "", m)'),
    (f"{TOKENS}, T[2,4,512,512] m", f'{MULTI_HEAD}(x, x, x, "", "", m)'),
    ("T[2,500,256] x, T[2,4,500,500] m", f'{MULTI_HEAD}(x, x, x, "", "", m)'),
    ("T[16,128,256] x, T[16,4,128,128] m", f'{MULTI_HEAD}(x, x, x, "", "", m)'),
    ("T[2,512,144] x", f"{MULTI_HEAD}(x, x, x)"),
    ("T[2,512,1280] x", f"{MULTI_HEAD}(x, x, x)"),
    (f"{TOKENS}, int32[2,512] m", "com.microsoft.Attention<num_heads=4>(x, projection, bias, m)"),
    (HEADS, "Attention(x, x, x)"),
    ("T[16,4,128,64] x", "Attention(x, x, x)"),
    (f"{HEADS}, T[2,2,512,64] k", "Attention(x, k, k)"),
    (f"{HEADS}, bool[2,1,512,512] m", "Attention(x, x, x, m)"),
    ("T[2,4,501,64] x, T[2,1,501,501] m", "Attention(x, x, x, m)"),
    ("T[2,4,512,36] x", "Attention(x, x, x)"),
    ("T[2,512,144] x", "Attention<q_num_heads=4, kv_num_heads=4>(x, x, x)"),
]


def kernel_model(inputs, call, dtype):
    shapes = {"channels": (32,), "projection": (256, 768), "bias": (768,)}
    stored = {name: np.ones(shape, dtype) for name, shape in shapes.items()} | {
        "last": [3],
        "channel": [1],
        "many": [5000],
    }
    outputs, used = ["y", "at"] if "TopK" in call else ["y"], {x: stored[x] for x in stored if x in call}
    typed = inputs.replace("T[", "float[" if dtype == "float32" else "float16[")
    model = build(f"({typed}) => (float y) {{ {', '.join(outputs)} = {call} }}", 23, **used)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model


@pytest.mark.parametrize(
    ("dtype", "target", "card"), [("float32", "t4", 75), ("float16", "t4", 75), ("float16", "a10", 86)]
)
def test_each_kernel_takes_what_is_predicted(dtype, target, card, monkeypatch):
    monkeypatch.setenv("CUDA_STANDIN_CAPABILITY", str(card))
    models = [kernel_model(*each, dtype) for each in KERNELS]
    real = in_a_new_process(most_requested, [model.SerializeToString() for model in models])
    causes = [onnxscan.scan(model, target=target).predicted.causes for model in models]
    predicted = [sum(each[x] for x in ("weights", "inputs", "activations", "workspace")) for each in causes]
    ratios = {kernel: round(ours / theirs, 2) for kernel, ours, theirs in zip(KERNELS, predicted, real, strict=True)}
    assert {kernel: ratio for kernel, ratio in ratios.items() if not 0.95 <= ratio <= 1.05} == {}


SWISH_NET = build(
    """(float[batch,3,128,128] x) => (float[batch,64,128,128] y) {
    a = Conv(x, u) s = Sigmoid(a) b = Mul(a, s) c = Conv(b, v) y = Relu(c) }""",
    u=(256, 3, 1, 1),
    v=(64, 256, 1, 1),
)
SEGMENTER = build(
    "(float[batch,4,64,64,64] x) => (float[] y) { a = Conv(x, w) y = Softmax<axis=1>(a) }", w=(32, 4, 1, 1, 1)
)


@pytest.mark.parametrize("model", [SWISH_NET, SEGMENTER, "transformer.dynamo.onnx"], ids=range(3))
def test_the_arena_is_the_bottom_of_the_range(model, tmp_path):
    path = MODELS / model if isinstance(model, str) else save(model, tmp_path)
    report = onnxscan.scan(path, dims={"batch": 24}, target="t4")
    real = in_a_new_process(arena_after, path, [{"batch": 24, **report.assumed_dims}])
    assert report.predicted.peak_range_bytes[0] - CUDA_LOW.overhead == pytest.approx(real, rel=0.1)


def test_both_answers_of_fit_run_and_the_smaller_is_needed(tmp_path, monkeypatch):
    path = save(SEGMENTER, tmp_path)
    result = onnxscan.fit(path, "batch", target="t4")
    monkeypatch.setenv("CUDA_STANDIN_LIMIT", str(result.memory_limit_bytes - CONTEXT_BYTES))
    largest, varying = result.dims["batch"], result.varying_dims["batch"]
    assert largest / 4 < varying < largest
    assert in_a_new_process(arena_after, path, [{"batch": size} for size in (largest, 1, largest // 2)])
    assert in_a_new_process(arena_after, path, [{"batch": size} for size in range(1, varying + 1)])
    assert not in_a_new_process(arena_after, path, [{"batch": 3 * largest}])


def test_fit_stops_where_a_kernel_cannot_index_and_names_it(tmp_path):
    """Each sample has 2^24 elements after the Concat, so 128 have 2^31."""
    path = save(build("(float[batch,8388608] x) => (float[] y) { [join] y = Concat<axis=1>(x, x) }"), tmp_path)
    result = onnxscan.fit(path, "batch", target="h200")
    assert (result.dims, result.limited_by) == ({"batch": 127}, "kernel")
    assert "Concat node join" in result.next_refusal


@pytest.mark.parametrize("call", ["ReduceSum(x, middle)", "ReduceMax(x, last)", "ArgMax<axis=1>(x)"])
def test_fit_stops_where_cudnn_refuses_a_reduction(call, tmp_path):
    path = save(build(f"(float[batch,4096,4096] x) => (y) {{ y = {call} }}", middle=[1], last=[2]), tmp_path)
    assert onnxscan.fit(path, "batch", target="h200").dims == {"batch": 127}
