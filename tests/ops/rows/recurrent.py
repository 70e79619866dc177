"""Recurrent cells: 7 steps of a batch of 2, with 3 inputs and 5 hidden units."""

import numpy as np

from tests.ops.row import MS, Row, i8

X = "float[7,2,3]"

ROWS = [
    Row("RNN<hidden_size=5>(x, w, r)", X, {"w": (1, 5, 3), "r": (1, 5, 5)}, macs=14 * 5 * (3 + 5), flops=14 * 5),
    Row(
        "GRU<hidden_size=5>(x, w, r)",
        X,
        {"w": (1, 15, 3), "r": (1, 15, 5)},
        macs=14 * 3 * 5 * (3 + 5),
        flops=14 * 5 * 14,
    ),
    Row(
        'LSTM<hidden_size=5, direction="bidirectional">(x, w, r)',
        X,
        {"w": (2, 20, 3), "r": (2, 20, 5)},
        outputs="y, h, c",
        macs=14 * 2 * 4 * 5 * (3 + 5),
        flops=14 * 2 * 5 * 18,
    ),
    Row(
        MS + 'DynamicQuantizeLSTM<hidden_size=5>(x, w, r, "", "", "", "", "", s, z, s, z)',
        X,
        {"w": i8(1, 3, 20), "r": i8(1, 5, 20), "s": [0.5], "z": np.int8([0])},
        outputs="y, h, c",
        macs=14 * 4 * 5 * (3 + 5),
        flops=14 * 5 * 18,
        params=3 * 20 + 5 * 20,
    ),
]
