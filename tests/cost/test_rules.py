"""One row for each rule, with the arithmetic written out."""

import numpy as np
import pytest
import torch

import onnxscan
from tests.support import build, one, real_shapes, shapes, torch_macs

U8, I8, MS = (lambda *shape: np.ones(shape, np.uint8)), (lambda *shape: np.ones(shape, np.int8)), "com.microsoft."
Q = {"s": 0.5, "z": np.uint8(1)}
NORM = {"g": (8,), "b": (8,)}

# The node, its input's shape, further arguments of `one`, MACs, and FLOPs beyond 2 per MAC.
ROWS = [
    ("Conv<group=2>(x, w, b)", (2, 4, 6), {"w": (6, 2, 3), "b": (6,)}, 2 * 6 * 4 * 2 * 3, 0),
    ("ConvTranspose<strides=[2,2,2]>(x, w)", (1, 2, 3, 3, 3), {"w": (2, 5, 4, 4, 4)}, 54 * 5 * 64, 0),
    ("ConvInteger(x, w)", (1, 2, 5, 5), {"dtype": "uint8", "w": U8(3, 2, 2, 2)}, 48 * 8, 0),
    ("QLinearConv(x, s, z, w, s, z, s, z)", (1, 2, 5, 5), {"dtype": "uint8", "w": U8(3, 2, 2, 2), **Q}, 48 * 8, 0),
    ("Gemm<transA=1, transB=1>(x, w, b)", (4, 2), {"w": (3, 4), "b": (3,)}, 24, 0),
    ("MatMul(x, w)", (5, 1, 2, 4), {"w": (3, 4, 6)}, 5 * 3 * 2 * 6 * 4, 0),
    ("MatMul(x, w)", (4,), {"w": (4,)}, 4, 0),
    ("MatMulInteger(x, w)", (2, 4), {"dtype": "uint8", "w": I8(4, 3)}, 24, 0),
    ("RNN<hidden_size=5>(x, w, r)", (7, 2, 3), {"w": (1, 5, 3), "r": (1, 5, 5)}, 14 * 5 * 8, 70),
    ("GRU<hidden_size=5>(x, w, r)", (7, 2, 3), {"w": (1, 15, 3), "r": (1, 15, 5)}, 14 * 15 * 8, 70 * 14),
    (
        'LSTM<hidden_size=5, direction="bidirectional">(x, w, r)',
        (7, 2, 3),
        {"w": (2, 20, 3), "r": (2, 20, 5)},
        28 * 160,
        140 * 18,
    ),
    ("Attention(x, k, v)", (1, 4, 3, 8), {"opset": 23, "k": (1, 2, 5, 8), "v": (1, 2, 5, 6)}, 60 * 14, 60 * 6),
    ("Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)", (1, 3, 8), {"opset": 23}, 18 * 8, 18 * 6),
    ("BatchNormalization(x, g, b, g, b)", (2, 8), NORM, 0, 16 * 4),
    ("LayerNormalization(x, g, b)", (2, 8), NORM, 0, 16 * 7),
    ("RMSNormalization(x, g)", (2, 8), {"opset": 23, **NORM}, 0, 16 * 4),
    ("Softmax(x)", (2, 8), {}, 0, 16 * 5),
    ("MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)", (1, 3, 4, 4), {}, 0, 12 * 3),
    ("AveragePool<kernel_shape=[3]>(x)", (1, 2, 5), {}, 0, 6 * 3),
    ("GlobalAveragePool(x)", (1, 2, 5), {}, 0, 10),
    ("ReduceSum(x, a)", (2, 5), {"a": [1]}, 0, 8),
    ("Add(x, b)", (2, 8), NORM, 0, 16),
    ("Sum(x, x, x)", (2, 8), {}, 0, 32),
    ('Resize<mode="linear">(x, "", s)', (1, 1, 2, 2), {"s": [1.0, 1.0, 2.0, 2.0]}, 0, 16 * 7),
    ("TopK(x, k)", (2, 10), {"k": [4], "outputs": "y, i"}, 0, 20 * 2),
    ("DFT(x)", (2, 8, 1), {}, 0, 2 * 5 * 8 * 3),
    ("STFT(x, step, w)", (1, 16), {"step": 4, "w": (8,)}, 0, 3 * 5 * 8 * 3),
    (
        "ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0,4.0], intercepts=[0.0,0.0], targets=2>(x)",
        (5, 2),
        {},
        20,
        0,
    ),
    ("ai.onnx.ml.Scaler<offset=[1.0], scale=[2.0]>(x)", (5, 2), {}, 0, 20),
    (
        """ai.onnx.ml.TreeEnsembleRegressor<n_targets=1, nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2],
        nodes_featureids=[0,0,0], nodes_values=[0.5,0.0,0.0], nodes_modes=["BRANCH_LEQ","LEAF","LEAF"],
        nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0], target_treeids=[0,0], target_nodeids=[1,2],
        target_ids=[0,0], target_weights=[1.0,2.0]>(x)""",
        (5, 2),
        {},
        0,
        5 * 2,
    ),
    ("SimplifiedLayerNormalization(x, g)", (1, 2, 8), NORM, 0, 16 * 4),
    (MS + "SkipLayerNormalization(x, x, g, b)", (1, 2, 8), NORM, 0, 16 * 8),
    (MS + "SkipSimplifiedLayerNormalization(x, x, g)", (1, 2, 8), NORM, 0, 16 * 5),
    (
        MS + 'EmbedLayerNormalization(x, "", t, p, "", g, b)',
        (2, 3),
        {"outputs": "y, m", "dtype": "int32", "t": (9, 8), "p": (5, 8), **NORM},
        0,
        48 * 8,
    ),
    (MS + "BiasGelu(x, b)", (2, 8), NORM, 0, 16 * 6),
    (MS + "FusedMatMul<transB=1>(x, w)", (2, 3, 4), {"w": (2, 5, 4)}, 120, 0),
    (MS + 'FusedConv<activation="Relu">(x, w)', (1, 2, 4, 4), {"w": (3, 2, 1, 1)}, 96, 48),
    (MS + "DynamicQuantizeMatMul(x, w, s)", (2, 4), {"w": I8(4, 3), **Q}, 24, 0),
    (MS + "QGemm(x, s, z, w, s, z)", (2, 4), {"dtype": "uint8", "w": U8(4, 3), **Q}, 24, 0),
    (MS + "QLinearAdd(x, s, z, w, s, z, s, z)", (2, 4), {"dtype": "uint8", "w": U8(4), **Q}, 0, 8),
    (MS + "QLinearConcat<axis=1>(s, z, x, s, z, x, s, z)", (2, 4), {"dtype": "uint8", **Q}, 0, 0),
    (MS + "QLinearGlobalAveragePool<channels_last=1>(x, s, z, s, z)", (1, 3, 3, 2), {"dtype": "uint8", **Q}, 0, 18),
    (MS + "MatMulNBits<K=32, N=5, bits=4, block_size=16>(x, w, s)", (3, 32), {"w": U8(5, 2, 8), "s": (5, 2)}, 480, 0),
    (
        MS + "GatherBlockQuantized<block_size=16>(w, x, s)",
        (3,),
        {"dtype": "int64", "w": U8(5, 16), "s": (5, 2)},
        0,
        96 * 2,
    ),
    (MS + "Attention<num_heads=2>(x, w, b)", (1, 3, 8), {"w": (8, 24), "b": (24,)}, 3 * 192 + 18 * 8, 18 * 6),
    (MS + "MultiHeadAttention<num_heads=2>(x, k, k)", (1, 3, 8), {"k": (1, 5, 8)}, 30 * 8, 30 * 6),
    (
        MS + 'GroupQueryAttention<num_heads=4, kv_num_heads=2>(x, "", "", p, p, last, total)',
        (1, 1, 64),
        {"outputs": "y, k, v", "p": (1, 2, 6, 8), "last": np.int32([6]), "total": np.int32(7)},
        28 * 16,
        28 * 6,
    ),
    (MS + "RotaryEmbedding(x, i, c, c)", (1, 2, 3, 8), {"i": [[0, 1, 2]], "c": (9, 4)}, 0, 48 * 3),
    (
        MS + 'MoE<k=2, activation_type="relu">(x, r, up, "", down)',
        (3, 8),
        {"r": (3, 4), "up": (4, 16, 8), "down": (4, 8, 16)},
        3 * 2 * 256,
        5 * 12 + 6 * (16 + 16),
    ),
]


@pytest.mark.parametrize(("call", "shape", "more", "macs", "flops"), ROWS, ids=[row[0][:30] for row in ROWS])
def test_rule(call, shape, more, macs, flops):
    model = one(call, shape, **more)
    report = onnxscan.scan(model)
    assert (report.complete, report.totals.macs, report.totals.flops) == (True, macs, 2 * macs + flops)
    assert shapes(report) == real_shapes(model)


@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
        ("...qd,...kd->...qk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("ij,jk", (3, 4), (4, 5)),
        ("abc, cd -> ad", (2, 3, 4), (4, 5)),
        ("bij,bjk->bik", (1, 3, 4), (2, 4, 5)),
        ("ij,ij->ij", (3, 4), (3, 4)),
    ],
)
def test_einsum_macs_equal_torchs(equation, left, right):
    report = onnxscan.scan(one(f'Einsum<equation="{equation}">(x, w)', left, w=right))
    assert report.totals.macs == torch_macs(torch.einsum, equation, torch.zeros(left), torch.zeros(right))
    assert report.complete


@pytest.mark.parametrize(
    ("graph", "dmas", "elements_moved"),
    [
        ("y = Conv(x, w, b)", 12 * 6 + 18 + 3 + 12, 12 + 18 + 3 + 12),
        ("y = MaxPool<kernel_shape=[3]>(x)", 8 * 3 + 8, 12 + 8),
        ("a = Neg(x) y = Relu(a)", 24 + 12, 48),
        ("a = Neg(x) r = Relu(a) y = Add(a, r)", 24 + 24 + 36, 84),
        ("y = Mul(x, x)", 36, 24),
        ("f = Flatten(x) d = Dropout(f) y = Cast<to=1>(d)", 0, 0),
        ("s = Shape(x) t = Transpose(w) y = Add(s, s)", 0, 0),
        ("y = Gather<axis=2>(x, i)", 2 + 1 + 2, 2 + 1 + 2),
    ],
)
def test_traffic(graph, dmas, elements_moved):
    model = build(f"(float[1,2,6] x) => (float y) {{ {graph} }}", w=(3, 2, 3), b=(3,), i=np.int32([1]))
    totals = onnxscan.scan(model).totals
    assert (totals.dmas, totals.bytes_moved) == (dmas, 4 * elements_moved)


def test_packed_weights_count_as_logical_elements():
    call = MS + "MatMulNBits<K=32, N=5, bits=4, block_size=16>(x, w, s)"
    totals = onnxscan.scan(one(call, (3, 32), w=U8(5, 2, 8), s=(5, 2))).totals
    assert (totals.params, totals.weight_bytes) == (160, 80 + 40)
