"""Attention. The MACs are written as scores × (key width + value width)."""

import numpy as np

from tests.ops.row import MS, Row

GROUPED = {"k": (1, 2, 5, 8), "v": (1, 2, 5, 6)}
CACHED = {"last": np.int32([6]), "total": np.int32(7)}

ROWS = [
    Row("Attention(x, k, v)", "float[1,4,3,8]", GROUPED, opset=23, macs=4 * 3 * 5 * (8 + 6), flops=4 * 3 * 5 * 6),
    Row(
        "Attention(x, k, v, mask)",
        "float[1,4,3,8]",
        {**GROUPED, "mask": (3, 5)},
        opset=23,
        macs=4 * 3 * 5 * (8 + 6),
        flops=4 * 3 * 5 * (6 + 1),
    ),
    Row(
        "Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)",
        "float[1,3,8]",
        opset=23,
        macs=2 * 3 * 3 * (4 + 4),
        flops=2 * 3 * 3 * 6,
    ),
    Row(
        "ai.onnx.preview.FlexAttention(x, k, v)",
        "float[1,4,3,8]",
        GROUPED,
        macs=4 * 3 * 5 * (8 + 6),
        flops=4 * 3 * 5 * 6,
        shapes={"y": (1, 4, 3, 6)},
    ),
    Row(
        'LinearAttention<q_num_heads=4, kv_num_heads=2, update_rule="linear">(x, k, v)',
        "float[1,3,32]",
        {"k": (1, 3, 16), "v": (1, 3, 10)},
        outputs="y, state",
        opset=27,
        macs=3 * 8 * 5 * (2 + 4),
        flops=3 * 4 * 5,
    ),
    Row(
        'LinearAttention<q_num_heads=4, kv_num_heads=2>(x, k, v, "", decay, beta)',
        "float[1,3,32]",
        {"k": (1, 3, 16), "v": (1, 3, 10), "decay": (1, 3, 2), "beta": (1, 3, 2)},
        outputs="y, state",
        opset=27,
        macs=3 * 8 * 5 * (2 * 2 + 4),
        flops=3 * 4 * 5 + 3 * 2 * 8 * 5,
    ),
    Row(
        "RotaryEmbedding<rotary_embedding_dim=4>(x, c, c, i)",
        "float[1,2,3,8]",
        {"c": (9, 2), "i": [[0, 1, 2]]},
        opset=23,
        flops=2 * 3 * 4 * 3,
    ),
    Row(
        MS + "Attention<num_heads=2>(x, w, b)",
        "float[1,3,8]",
        {"w": (8, 24), "b": (24,)},
        macs=3 * 8 * 24 + 2 * 3 * 3 * (4 + 4),
        flops=2 * 3 * 3 * 6,
        params=8 * 24 + 24,
    ),
    Row(
        MS + "MultiHeadAttention<num_heads=2>(x, k, k)",
        "float[1,3,8]",
        {"k": (1, 5, 8)},
        macs=2 * 3 * 5 * (4 + 4),
        flops=2 * 3 * 5 * 6,
    ),
    Row(
        MS + 'GroupQueryAttention<num_heads=4, kv_num_heads=2>(x, "", "", p, p, last, total)',
        "float[1,1,64]",
        {**CACHED, "p": (1, 2, 6, 8)},
        outputs="y, k, v",
        macs=4 * 7 * (8 + 8),
        flops=4 * 7 * 6,
    ),
    # One token's 4 query heads and 2 key heads are rotated, as by RotaryEmbedding.
    Row(
        MS + 'GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(x, "", "", p, p, last, total, c, c)',
        "float[1,1,128]",
        {**CACHED, "p": (1, 2, 6, 16), "c": (9, 8)},
        outputs="y, k, v",
        macs=4 * 7 * (16 + 16),
        flops=4 * 7 * 6 + (4 + 2) * 16 * 3,
    ),
    Row(MS + "RotaryEmbedding(x, i, c, c)", "float[1,2,3,8]", {"i": [[0, 1, 2]], "c": (9, 4)}, flops=48 * 3),
]
