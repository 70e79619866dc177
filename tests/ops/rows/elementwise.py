"""Operators that work on each element by itself, random numbers and optimiser steps."""

import numpy as np

from tests.ops.row import MS, Row

X, B = "float[2,8]", {"b": (8,)}
TRAINING, STEP = "ai.onnx.preview.training.", {"rate": 0.1, "step": 1, "g": (2, 8), "v": (2, 8), "h": (2, 8)}

UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsInf IsNaN Log Neg "
    "Reciprocal Round Sign Sin Sinh Sqrt Tan"
)
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Mod<fmod=1> Mul Pow Sub"
ACTIVATIONS = {
    1: "Relu Tanh ThresholdedRelu",
    2: "LeakyRelu",
    3: "Shrink Softplus Softsign",
    4: "Elu HardSigmoid Sigmoid",
    5: f"Celu Gelu HardSwish Mish Selu {MS}Gelu",
    6: f"{MS}QuickGelu",
}
"""By their FLOPs per element. They cannot work in place here, since the caller holds x."""

ROWS = [
    *(Row(f"{name}(x)", X, flops=16, dmas=16 + 16) for name in UNARY.split()),
    *(Row(f"{name}(x)", X, opset=29, flops=16, shapes={"y": (2, 8)}) for name in ("Expm1", "Log1p")),
    *(Row(f"{name}(x, b)", "float[2,1]", B, flops=16, dmas=2 + 8 + 16) for name in BINARY.split()),
    *(Row(f"{name}(x, x)", "bool[2,8]", flops=16) for name in ("And", "Or", "Xor")),
    *(Row(f"{name}(x, x)", "uint8[2,8]", flops=16) for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    Row("Not(x)", "bool[2,8]", flops=16),
    Row("BitwiseNot(x)", "uint8[2,8]", flops=16),
    Row('BitShift<direction="LEFT">(x, x)', "uint8[2,8]", flops=16),
    Row("Where(x, b, b)", "bool[2,1]", B, flops=16),
    *(Row(f"{name}(x, x, x)", X, flops=16 * (3 - 1)) for name in ("Sum", "Max", "Min")),
    Row("Mean(x, x, x)", X, flops=16 * 3),
    *(
        Row(f"{name}(x)", X, flops=16 * each, dmas=16 + 16)
        for each, names in ACTIVATIONS.items()
        for name in names.split()
    ),
    Row("Swish(x)", X, opset=24, flops=16 * 5, dmas=16 + 16),
    Row("Clip(x, low, high)", X, {"low": 0.0, "high": 6.0}, flops=16 * 2, params=0),
    Row("PRelu(x, b)", X, B, flops=16 * 2, dmas=16 + 8 + 16, params=8),
    Row("GeGLU(x, x)", X, opset=29, flops=16 * 6, shapes={"y": (2, 8)}),
    Row("SwiGLU(x, x)", X, opset=28, flops=16 * 6, shapes={"y": (2, 8)}),
    Row(MS + "BiasGelu(x, b)", X, B, flops=16 * (5 + 1)),
    Row(MS + "FastGelu(x)", X, flops=16 * 5),
    Row(MS + "FastGelu(x, b)", X, B, flops=16 * (5 + 1)),
    Row(MS + "BiasAdd(x, b, x)", "float[1,2,8]", B, flops=16 * 2, shapes={"y": (1, 2, 8)}),
    Row(MS + "BiasSplitGelu(x, b)", "float[1,3,8]", B, flops=12 * 8, shapes={"y": (1, 3, 4)}),
    Row("Dropout(x)", X, outputs="y, mask", dmas=0),
    Row("Dropout(x, ratio, training)", X, {"ratio": 0.5, "training": True}, flops=16 * 3),
    *(Row(f"{name}(x)", X, flops=16) for name in ("Bernoulli", "RandomNormalLike", "RandomUniformLike")),
    *(Row(f"{name}<shape=[3,5]>()", X, flops=3 * 5) for name in ("RandomNormal", "RandomUniform")),
    Row(
        "Range(start, x, delta)",
        "float",
        {"start": 0.0, "delta": 0.25},
        feed=np.array(2, np.float32),
        run=True,
        flops=2 * 4,
    ),
    Row(
        TRAINING + 'Momentum<alpha=0.9, beta=0.1, mode="standard", norm_coefficient=0.0>(rate, step, x, g, v)',
        X,
        STEP,
        outputs="y, v2",
        flops=16 * 7,
        shapes={"y": (2, 8), "v2": (2, 8)},
    ),
    Row(
        TRAINING + "Adagrad(rate, step, x, g, h)",
        X,
        STEP,
        outputs="y, h2",
        flops=16 * 9,
        shapes={"y": (2, 8), "h2": (2, 8)},
    ),
    Row(
        TRAINING + "Adam(rate, step, x, g, v, h)",
        X,
        STEP,
        outputs="y, v2, h2",
        flops=16 * 15,
        shapes={"y": (2, 8), "v2": (2, 8), "h2": (2, 8)},
    ),
]
