"""The operators of language models that keep a state of fixed size, and products with block-scaled weights."""

import numpy as np
from onnx import TensorProto, helper

from tests.ops.row import MS, Row, u8

FLOAT8 = helper.tensor_dtype_to_np_dtype(TensorProto.FLOAT8E4M3FN)
GATES = {"decay": (3, 4), "beta": (3, 4), "state": (1, 4, 5, 8)}

ROWS = [
    Row(
        MS + 'LinearAttention<q_num_heads=2, kv_num_heads=4>(x, x, v, "", decay, beta)',
        "float[1,3,16]",
        {"v": (1, 3, 20), "decay": (1, 3, 4), "beta": (1, 3, 4)},
        outputs="y, state",
        macs=3 * 8 * 5 * (2 * 4 + 4),
        flops=3 * 4 * 5 + 3 * 4 * 8 * 5,
    ),
    Row(
        MS + 'GatedDeltaNet(x, x, v, "", decay, beta, state)',
        "float[3,2,8]",
        {**GATES, "v": (3, 4, 5)},
        outputs="y, last",
        macs=3 * 8 * 5 * (2 * 4 + 4),
        flops=3 * 4 * 5 + 3 * 4 * 8 * 5,
    ),
    Row(
        MS + 'GatedDeltaNet<qk_l2_norm=1, gate_activation="softplus", beta_activation="sigmoid", '
        'state_update_capacity=2>(x, "", "", bounds, decay, beta, state, a, a, captured)',
        "float[3,52]",
        {**GATES, "a": (4,), "bounds": np.int32([0, 3]), "captured": np.int32([1])},
        outputs="y, last, updates",
        macs=3 * 8 * 5 * (2 * 4 + 4),
        flops=3 * 4 * 5 + 3 * 4 * 8 * 5 + 2 * 48 * 3 + 12 * 5 + 12 * 4,
    ),
    Row(
        MS + "LinearAttentionGate(x, shift, scale, x)",
        "float[1,3,4]",
        {"shift": (4,), "scale": (4,)},
        outputs="y, beta",
        flops=12 * (1 + 3 + 1) + 12 * 4,
        params=8,
    ),
    Row(MS + "GatedRMSNorm(x, s, x)", "float[1,3,8]", {"s": (4,)}, flops=24 * (3 + 1 + 5 + 1), params=4),
    Row(MS + "GatedAdd(x, x, g)", "float[1,3,8]", {"g": (1, 3, 1)}, flops=24 * 2),
    Row(
        MS + "GatedAdd(x, x, x, w)",
        "float[1,3,8]",
        {"w": (8, 1)},
        macs=3 * 8,
        flops=3 * 4 + 24 * 2,
        shapes={"y": (1, 3, 8)},
    ),
    Row(
        MS + "MRotaryEmbedding<mrope_section=[2,1,1]>(x, i, c, c)",
        "float[1,2,3,8]",
        {"i": [[[0, 1, 2]]] * 3, "c": (9, 4)},
        flops=48 * 3,
        params=0,
    ),
    Row(
        MS + 'CausalConvWithState<activation="silu">(x, w, b)',
        "float[1,4,5]",
        {"w": (4, 1, 3), "b": (4,)},
        outputs="y, state",
        macs=20 * 3,
        flops=20 * 5,
        params=12 + 4,
    ),
    Row(
        MS + "CausalConvWithState<channels_last=1, dilation=2>(x, w)",
        "float[1,5,6]",
        {"w": (6, 1, 3)},
        outputs="y, state",
        macs=30 * 3,
    ),
    Row(
        MS + 'VarlenCausalConvWithState(x, w, bounds, "", state)',
        "float[5,4]",
        {"w": (4, 1, 3), "bounds": np.int32([0, 2, 5]), "state": (2, 4, 2)},
        outputs="y, last",
        macs=20 * 3,
    ),
    Row(
        MS + 'MatMulNBitsMlp<K=32, N=5, bits=4, block_size=32, activation="silu">(x, x, gain, w, s, "", v, s)',
        "float[3,32]",
        {"gain": (32,), "w": u8(5, 1, 16), "v": u8(5, 1, 16), "s": (5, 1)},
        outputs="y, sum",
        macs=2 * 3 * 5 * 32,
        flops=96 * (1 + 3 + 1) + 15 * (5 + 1),
        params=32 + 2 * 5 * 32,
        shapes={"y": (3, 5), "sum": (3, 32)},
    ),
    Row(
        MS + 'MatMulNBitsQkv<K=32, Nq=4, Nkv=2, bits=4, block_size=32>(x, "", gain, a, s, "", b, t, "", c, t)',
        "float[3,32]",
        {"gain": (32,), "a": u8(4, 1, 16), "b": u8(2, 1, 16), "c": u8(2, 1, 16), "s": (4, 1), "t": (2, 1)},
        outputs="q, k, v",
        macs=3 * (4 + 2 + 2) * 32,
        flops=96 * (3 + 1),
        params=32 + (4 + 2 + 2) * 32,
        shapes={"q": (3, 4), "k": (3, 2), "v": (3, 2)},
    ),
    Row(
        MS + "GemmaRotaryEmbedding(angles, x, x, x, x)",
        "float16[1,2,3,4]",
        {"angles": (1, 3, 4)},
        outputs="q, k",
        flops=12 * 2 + 2 * 24 * 3,
        shapes={"q": (1, 2, 3, 4), "k": (1, 2, 3, 4)},
    ),
    Row(
        MS + "MatMulBlockQuantizedFp4Weight(x, w, s, whole)",
        "float16[3,32]",
        {"w": u8(5, 16), "s": u8(5, 2), "whole": 1.0},
        macs=3 * 5 * 32,
        params=5 * 32,
        shapes={"y": (3, 5)},
    ),
    Row(
        MS + "MatMulBlockQuantizedFp8Weight<block_size=16>(x, w, s)",
        "float16[3,32]",
        {"w": np.ones((5, 32), FLOAT8), "s": (5, 2)},
        macs=3 * 5 * 32,
        params=5 * 32,
        shapes={"y": (3, 5)},
    ),
]
