"""What onnxruntime's optimisers fuse for int8 on CUDA, for adapters, and for Longformer."""

import numpy as np

from tests.ops.row import MS, Row, i8, u8

MATMUL = MS + "QOrderedMatMul<order_A=1, order_B=0, order_Y=1>"
QLORA = MS + "MatMulNBitsQLoRA<K=64, N=5>(x, w, s, a, t, b, u)"
ADAPTED = {"w": u8(5, 2, 16), "s": (5, 2), "a": u8(3, 2, 32), "t": (3, 2), "b": u8(5, 1, 32), "u": (5, 1)}
LONGFORMER = MS + "LongformerAttention<num_heads=2, window=2>(x, w, b, m, v, c, flags)"
PROJECTIONS = {"w": (4, 12), "b": (12,), "v": (4, 12), "c": (12,), "m": (2, 8)}

ROWS = [
    Row(
        MATMUL + "(x, s, w, s, s, b, skip, s)",
        "int8[2,3,8]",
        {"s": 0.5, "w": i8(8, 4), "b": (4,), "skip": i8(2, 3, 4)},
        macs=24 * 8,
        flops=24,
        shapes={"y": (2, 3, 4)},
    ),
    Row(
        MATMUL + "(x, s, w, s, s)",
        "int8[2,3,8]",
        {"s": 0.5, "w": i8(8, 4)},
        macs=24 * 8,
        params=32,
        shapes={"y": (2, 3, 4)},
    ),
    Row(MS + "QOrderedGelu(x, s, s)", "int8[2,3,8]", {"s": 0.5}, flops=48 * 5, params=0, shapes={"y": (2, 3, 8)}),
    Row(
        MS + "QOrderedLayerNormalization(x, s, g, b, s)",
        "int8[2,3,8]",
        {"s": 0.5, "g": (8,), "b": (8,)},
        flops=48 * (5 + 2),
        params=16,
        shapes={"y": (2, 3, 8)},
    ),
    Row(
        MS + "QOrderedAttention<num_heads=2, order_input=1, order_weight=0, order_output=1, qkv_hidden_sizes=[4,4,6]>"
        "(x, s, s, s, s, q, k, v, s, s, s, a, b, c, s, s, s, mask)",
        "int8[1,3,8]",
        {"s": 0.5, "q": i8(8, 4), "k": i8(8, 4), "v": i8(8, 6), "a": (4,), "b": (4,), "c": (6,)}
        | {"mask": np.ones((1, 3), np.int32)},
        macs=3 * 8 * 14 + 2 * 3 * 3 * (2 + 3),
        flops=2 * 3 * 3 * (6 + 1),
        params=8 * 14 + 14,
        shapes={"y": (1, 3, 6)},
    ),
    Row(
        QLORA,
        "float[2,64]",
        ADAPTED,
        macs=2 * (5 * 64 + 3 * 64 + 5 * 3),
        flops=10,
        params=5 * 64 + 3 * 64 + 5 * 3,
        shapes={"y": (2, 5)},
    ),
    Row(
        QLORA,
        "float[2,64]",
        ADAPTED | {"a": u8(0, 2, 32), "b": u8(5, 0, 32)},
        macs=2 * 5 * 64,
        params=5 * 64,
        shapes={"y": (2, 5)},
    ),
    # The first sequence has one global token, and the second has none.
    Row(
        LONGFORMER,
        "float[2,8,4]",
        PROJECTIONS | {"flags": np.int32([[1] + [0] * 7, [0] * 8])},
        macs=16 * 48 + (1 + 2 * 8) * 16 + 2 * (8 * 6 + 8 + 8 * 5) * (2 + 2),
        flops=2 * (8 * 6 + 8 + 8 * 5) * (6 + 1),
        shapes={"y": (2, 8, 4)},
    ),
]
