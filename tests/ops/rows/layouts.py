"""Blocked channels and channels last. The blocked rows fit blocks of both 8 and 16, so they run on any x86 CPU."""

import numpy as np

from tests.ops.row import MS, QUANTISED, Row, u8

BLOCKED, LAST = MS + "nchwc.", "com.ms.internal.nhwc."
MAP = "float[1,16,4,4]"


def blocked(call, x, y, stored=None, **figures):
    """The shapes are given since not every CPU has these kernels. `test_optimised.py` holds them against runs."""
    return Row(BLOCKED + call, x, stored or {}, shapes={"y": y}, **figures)


def last(call, y, stored=None, x="float[1,4,6,2]", opset=19, **figures):
    return Row(LAST + call, x, stored or {}, opset=opset, shapes={"y": y}, **figures)


CODES = {**QUANTISED, "w": u8(2, 2, 3, 3)}

ROWS = [
    blocked("ReorderInput(x)", "float[1,12,4,4]", (1, 16, 4, 4), dmas=12 * 16 + 16 * 16),
    blocked("ReorderInput<channels_last=1>(x)", "float[1,4,5,16]", (1, 16, 4, 5)),
    blocked("ReorderOutput<channels=10>(x)", MAP, (1, 10, 4, 4)),
    blocked("ReorderOutput<channels=10, channels_last=1>(x)", MAP, (1, 4, 4, 10)),
    blocked(
        'Conv<activation="Relu", pads=[1,1,1,1]>(x, w, b, x)',
        MAP,
        (1, 16, 4, 4),
        {"w": (16, 16, 3, 3), "b": (16,)},
        macs=256 * 16 * 9,
        flops=256 * (1 + 1),
        params=16 * 16 * 9 + 16,
    ),
    blocked("MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)", MAP, (1, 16, 2, 2), flops=64 * (4 - 1)),
    blocked("AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)", MAP, (1, 16, 2, 2), flops=64 * 4),
    blocked("GlobalMaxPool(x)", MAP, (1, 16, 1, 1), flops=16 * (16 - 1)),
    blocked("GlobalAveragePool(x)", MAP, (1, 16, 1, 1), flops=16 * 16),
    blocked("Upsample<scales=[1,1,2,3]>(x)", MAP, (1, 16, 8, 12)),
    blocked('Upsample<scales=[1,1,2,2], mode="linear">(x)', MAP, (1, 16, 8, 8), flops=1024 * 7),
    last("Conv(x, w)", (1, 2, 4, 5), {"w": (5, 2, 3, 3)}, macs=40 * 2 * 9),
    last("ConvTranspose(x, w)", (1, 6, 8, 5), {"w": (2, 5, 3, 3)}, macs=48 * 5 * 9),
    last("QLinearConv(x, s, z, w, s, z, s, z)", (1, 2, 4, 2), CODES, "uint8[1,4,6,2]", macs=16 * 2 * 9),
    last("QLinearConvTranspose(x, s, z, w, s, z, s, z)", (1, 6, 8, 2), CODES, "uint8[1,4,6,2]", macs=48 * 2 * 9),
    last("MaxPool<kernel_shape=[2,2]>(x)", (1, 3, 5, 2), flops=30 * (4 - 1)),
    last("AveragePool<kernel_shape=[2,2]>(x)", (1, 3, 5, 2), flops=30 * 4),
    last("LpPool<kernel_shape=[2,2]>(x)", (1, 3, 5, 2), flops=30 * 2 * 4),
    last("QLinearAveragePool<kernel_shape=[2,2]>(x, s, z, s, z)", (1, 3, 5, 2), CODES, "uint8[1,4,6,2]", flops=30 * 4),
    last("GlobalAveragePool(x)", (1, 1, 1, 2), flops=2 * 24),
    last("GlobalMaxPool(x)", (1, 1, 1, 2), flops=2 * (24 - 1)),
    last("GlobalLpPool(x)", (1, 1, 1, 2), flops=2 * 2 * 24),
    last("BatchNormalization(x, c, c, c, c)", (1, 4, 6, 2), {"c": (2,)}, flops=48 * 4),
    last("InstanceNormalization(x, c, c)", (1, 4, 6, 2), {"c": (2,)}, flops=48 * (5 + 2)),
    last("LRN<size=3>(x)", (1, 4, 6, 2), flops=48 * (3 + 4)),
    last('Resize<mode="linear">(x, "", s)', (1, 8, 12, 2), {"s": np.float32([1, 2, 2, 1])}, flops=192 * 7),
    last("SpaceToDepth<blocksize=2>(x)", (1, 2, 3, 8)),
    last("DepthToSpace<blocksize=2>(x)", (1, 4, 6, 2), x="float[1,2,3,8]"),
    last("GridSample(x, grid)", (1, 3, 5, 2), {"grid": (1, 3, 5, 2)}, flops=30 * 7),
]
