"""Matmuls, with their fused and routed forms."""

from tests.ops.row import MS, Row

ROWS = [
    Row("Gemm<transA=1, transB=1>(x, w, b)", "float[4,2]", {"w": (3, 4), "b": (3,)}, macs=2 * 3 * 4, params=12 + 3),
    Row("MatMul(x, w)", "float[5,1,2,4]", {"w": (3, 4, 6)}, macs=5 * 3 * 2 * 6 * 4),
    Row("MatMul(x, w)", "float[4]", {"w": (4,)}, macs=4),
    Row(
        'Einsum<equation="ij,jk,kl->il">(x, a, b)', "float[2,3]", {"a": (3, 4), "b": (4, 5)}, macs=2 * 3 * 4 + 2 * 4 * 5
    ),
    Row(
        "GroupedMatMul(x, w, i)",
        "float[3,4]",
        {"w": (7, 4, 5), "i": [[0, 1], [2, 3], [4, 5]]},
        opset=29,
        macs=3 * 2 * 5 * 4,
        params=7 * 4 * 5,
        shapes={"y": (3, 2, 5)},
    ),
    Row(
        MS + 'FusedGemm<activation="Sigmoid">(x, w, b)', "float[2,4]", {"w": (4, 3), "b": (3,)}, macs=6 * 4, flops=6 * 4
    ),
    Row(MS + "FusedMatMul<transB=1>(x, w)", "float[2,3,4]", {"w": (2, 5, 4)}, macs=2 * 3 * 5 * 4),
    Row(MS + "TransposeMatMul<transA=1>(x, w)", "float[2,4,3]", {"w": (2, 4, 5)}, macs=2 * 3 * 5 * 4),
    Row(
        MS + 'FusedMatMulActivation<activation="Relu">(x, w)',
        "float[2,4]",
        {"w": (4, 3)},
        macs=6 * 4,
        flops=6,
        shapes={"y": (2, 3)},
    ),
    Row(
        MS + "GemmFastGelu(x, w, b)",
        "float[2,4]",
        {"w": (4, 3), "b": (3,)},
        macs=6 * 4,
        flops=6 * 5,
        shapes={"y": (2, 3)},
    ),
    # A softmax over 12 router scores. Then for each of 6 visits a Relu on 16, and a product and a sum on 8.
    Row(
        MS + 'MoE<k=2, activation_type="relu">(x, r, up, "", down)',
        "float[3,8]",
        {"r": (3, 4), "up": (4, 16, 8), "down": (4, 8, 16)},
        macs=3 * 2 * (16 * 8 + 8 * 16),
        flops=5 * 12 + 6 * (16 + 2 * 8),
    ),
]
