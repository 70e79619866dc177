"""Pools. Each reads every window."""

from tests.ops.row import MS, Row

ROWS = [
    Row("MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)", "float[1,3,4,4]", flops=12 * (4 - 1), dmas=12 * 4 + 12),
    Row("AveragePool<kernel_shape=[3]>(x)", "float[1,2,5]", flops=6 * 3, dmas=6 * 3 + 6),
    Row("LpPool<kernel_shape=[3]>(x)", "float[1,2,5]", flops=6 * 2 * 3, dmas=6 * 3 + 6),
    Row("GlobalMaxPool(x)", "float[1,2,5]", flops=2 * (5 - 1)),
    Row("GlobalAveragePool(x)", "float[1,2,5]", flops=2 * 5),
    Row("GlobalLpPool(x)", "float[1,2,5]", flops=2 * 2 * 5),
    Row(MS + "NhwcMaxPool<kernel_shape=[2,3]>(x)", "uint8[1,4,5,2]", flops=3 * 3 * 2 * (6 - 1)),
]
