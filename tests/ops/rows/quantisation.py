"""Quantised operators cost what their float forms do. Packed weights count as their logical elements."""

import numpy as np

from tests.ops.row import MS, QUANTISED, Row, i8, u8

X, IMAGE = "uint8[2,4]", "uint8[1,2,5,5]"
MATRIX, KERNEL = {"w": u8(4, 3), **QUANTISED}, {"w": u8(3, 2, 2, 2), **QUANTISED}

ROWS = [
    # To and from codes
    *(Row(domain + "QuantizeLinear(x, s, z)", "float[2,4]", QUANTISED, flops=8 * 3, params=0) for domain in ("", MS)),
    *(Row(domain + "DequantizeLinear(x, s, z)", X, QUANTISED, flops=8 * 2, params=0) for domain in ("", MS)),
    Row("DynamicQuantizeLinear(x)", "float[2,4]", outputs="y, s, z", flops=8 * 5),
    Row(
        'DequantizePacked<format="gguf:q4_0", shape=[2,32]>(x)',
        "uint8[36]",
        opset=29,
        flops=64 * 2,
        shapes={"y": (2, 32)},
    ),
    Row("Pack<bits=2>(x)", "uint8[3,8]", opset=29, dmas=24 + 6, shapes={"y": (3, 2)}),
    Row("Unpack<bits=2>(x, n)", "uint8[3,2]", {"n": 7}, opset=29, dmas=6 + 21, shapes={"y": (3, 7)}),
    # Convolutions
    Row("ConvInteger(x, w)", IMAGE, KERNEL, macs=48 * 2 * 4, params=3 * 2 * 4),
    Row("QLinearConv(x, s, z, w, s, z, s, z)", IMAGE, KERNEL, macs=48 * 2 * 4, params=3 * 2 * 4),
    Row(MS + "QLinearConv<channels_last=1>(x, s, z, w, s, z, s, z)", "uint8[1,5,5,2]", KERNEL, macs=48 * 2 * 4),
    # Products
    Row("MatMulInteger(x, w)", X, {"w": i8(4, 3)}, macs=6 * 4),
    Row("QLinearMatMul(x, s, z, w, s, z, s, z)", X, MATRIX, macs=6 * 4, params=4 * 3),
    Row(MS + "QGemm(x, s, z, w, s, z)", X, MATRIX, macs=6 * 4),
    Row(MS + "DynamicQuantizeMatMul(x, w, s)", "float[2,4]", {"w": i8(4, 3), **QUANTISED}, macs=6 * 4),
    Row(MS + "MatMulInteger16(x, w)", "int16[2,4]", {"w": np.ones((4, 3), np.int16)}, macs=6 * 4),
    Row(MS + "MatMulIntegerToFloat(x, w, s, s, z, z, b)", X, {**MATRIX, "b": (3,)}, macs=6 * 4, params=4 * 3 + 3),
    Row(
        MS + "MatMulNBits<K=32, N=5, bits=4, block_size=16>(x, w, s)",
        "float[3,32]",
        {"w": u8(5, 2, 8), "s": (5, 2)},
        macs=15 * 32,
        params=32 * 5,
    ),
    Row(
        MS + "MatMulBnb4<K=32, N=5, block_size=16, quant_type=1>(x, w, s)",
        "float[3,32]",
        {"w": u8(80), "s": (10,)},
        macs=15 * 32,
        params=32 * 5,
    ),
    # A softmax over 12 router scores. Then for each of 6 visits a Swish and a gate on 16, and a product and a sum on 8.
    Row(
        MS + 'QMoE<k=2, activation_type="swiglu", swiglu_fusion=1, expert_weight_bits=4>(x, r, up, s, "", down, t)',
        "float[3,8]",
        {"r": (3, 4), "up": u8(4, 32, 4), "s": (4, 32), "down": u8(4, 8, 8), "t": (4, 8)},
        macs=3 * 2 * (32 * 8 + 8 * 16),
        flops=5 * 12 + 6 * (16 * (5 + 1) + 2 * 8),
    ),
    Row(
        MS + "QAttention<num_heads=2>(x, w, b, s, s)",
        "uint8[1,3,8]",
        {"w": u8(8, 24), "b": (24,), **QUANTISED},
        macs=3 * 8 * 24 + 2 * 3 * 3 * (4 + 4),
        flops=2 * 3 * 3 * 6,
        params=8 * 24 + 24,
    ),
    # Tables
    Row(
        MS + "GatherBlockQuantized<block_size=16>(w, x, s)",
        "int64[3]",
        {"w": u8(5, 16), "s": (5, 2)},
        flops=3 * 32 * 2,
        dmas=3 * 16 + 3 + 3 * 2 + 3 * 32,
        params=5 * 32,
    ),
    Row(
        MS + 'QEmbedLayerNormalization(x, "", t, p, "", g, b, "", s, s, "", s, s, z, z, "", z, z)',
        "int32[2,3]",
        {"t": u8(9, 8), "p": u8(5, 8), "g": u8(8), "b": u8(8), **QUANTISED},
        outputs="y, m",
        flops=48 * (7 + 1),
        params=9 * 8 + 5 * 8 + 8 + 8,
    ),
    # The rest
    Row(MS + "QLinearAdd(x, s, z, w, s, z, s, z)", X, {"w": u8(4), **QUANTISED}, flops=8),
    Row(MS + "QLinearMul(x, s, z, w, s, z, s, z)", X, {"w": u8(3, 1, 4), **QUANTISED}, flops=3 * 8),
    Row(MS + "QLinearWhere(c, x, s, z, x, s, z, s, z)", X, {"c": np.ones((3, 1, 4), bool), **QUANTISED}, flops=3 * 8),
    Row(MS + "QLinearLeakyRelu(x, s, z, s, z)", X, QUANTISED, flops=8 * 2),
    Row(MS + "QLinearSigmoid(x, s, z, s, z)", X, QUANTISED, flops=8 * 4),
    Row(MS + "QLinearSoftmax<opset=13>(x, s, z, s, z)", X, QUANTISED, flops=8 * 5),
    Row(MS + "QLinearConcat<axis=1>(s, z, x, s, z, x, s, z)", X, QUANTISED),
    Row(MS + "QLinearAveragePool<kernel_shape=[2,2]>(x, s, z, s, z)", IMAGE, QUANTISED, flops=32 * 4),
    Row(MS + "QLinearGlobalAveragePool<channels_last=1>(x, s, z, s, z)", "uint8[1,3,3,2]", QUANTISED, flops=2 * 9),
    Row(MS + "QLinearReduceMean<axes=[1], keepdims=0>(x, s, z, s, z)", X, QUANTISED, flops=8, shapes={"y": (2,)}),
]
