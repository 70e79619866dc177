"""Reductions, running totals, searches and sorts."""

import numpy as np

from tests.ops.row import Row

X, AXES = "float[2,5]", {"a": [1]}
BOXES = np.float32([[[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3], [2, 2, 3, 3], [4, 4, 5, 5]]])
"""Five boxes, of which three differ."""

ROWS = [
    *(Row(f"Reduce{name}(x, a)", X, AXES, flops=10 - 2, dmas=10 + 2) for name in ("Sum", "Prod", "Max", "Min")),
    *(Row(f"Reduce{name}(x, a)", X, AXES, flops=10) for name in ("Mean", "LogSum")),
    *(Row(f"Reduce{name}(x, a)", X, AXES, flops=2 * 10 - 2) for name in ("L1", "SumSquare")),
    *(Row(f"Reduce{name}(x, a)", X, AXES, flops=2 * 10) for name in ("L2", "LogSumExp")),
    *(Row(f"{name}<axis=1, keepdims=0>(x)", X, flops=10 - 2) for name in ("ArgMax", "ArgMin")),
    Row("CumSum(x, a)", X, {"a": 1}, flops=10),
    Row("CumProd(x, a)", X, {"a": 1}, opset=26, flops=10),
    Row("LogCumSumExp<axis=1>(x)", X, opset=29, flops=10 * 3, shapes={"y": (2, 5)}),
    Row("Hardmax(x)", X, flops=10),
    Row("Multinomial<sample_size=3>(x)", X, flops=10),
    Row("Det(x)", "float[2,3,3]", flops=2 * (2 * 3**3 // 3)),
    Row("TopK(x, k)", "float[2,10]", {"k": [4]}, outputs="y, i", flops=20 * 2),
    Row("TopK(x, k)", "float[2,10]", {"k": [1]}, outputs="y, i", flops=20 * 1),
    Row("NonZero(x)", "float[5]", feed=np.float32([0, 1, 0, 2, 3]), run=True, flops=5, dmas=5 + 3),
    Row("Unique(x)", "float[5]", feed=np.float32([1, 1, 2, 2, 3]), run=True, flops=5 * 3),
    Row(
        "NonMaxSuppression(x, scores, most, overlap)",
        "float[1,5,4]",
        {"scores": (1, 1, 5), "most": [5], "overlap": [0.5]},
        feed=BOXES,
        run=True,
        flops=5 * 3 + 12 * 3 * 5,
    ),
]
