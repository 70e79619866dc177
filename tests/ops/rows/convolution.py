"""Convolutions. Each reads one input element per MAC."""

from tests.ops.row import MS, Row

ROWS = [
    Row(
        "Conv<group=2>(x, w, b)",
        "float[2,4,6]",
        {"w": (6, 2, 3), "b": (6,)},
        macs=2 * 6 * 4 * 2 * 3,
        dmas=48 * 2 * 3 + 36 + 6 + 48,
        params=6 * 2 * 3 + 6,
    ),
    Row("ConvTranspose<strides=[2,2,2]>(x, w)", "float[1,2,3,3,3]", {"w": (2, 5, 4, 4, 4)}, macs=54 * 5 * 64),
    Row(
        "DeformConv(x, w, offset)",
        "float[1,2,4,4]",
        {"w": (5, 2, 2, 2), "offset": (1, 8, 3, 3)},
        macs=5 * 9 * 2 * 4,
        flops=9 * 2 * 4 * 7,
    ),
    Row(
        "DeformConv<group=2>(x, w, offset, b, mask)",
        "float[1,4,4,4]",
        {"w": (6, 2, 2, 2), "offset": (1, 8, 3, 3), "b": (6,), "mask": (1, 4, 3, 3)},
        macs=6 * 9 * 2 * 4,
        flops=9 * 4 * 4 * (7 + 1),
    ),
    Row(
        'CausalConvWithState<activation="silu">(x, w, b)',
        "float[2,3,5]",
        {"w": (3, 1, 4), "b": (3,)},
        outputs="y, state",
        opset=27,
        macs=30 * 4,
        flops=30 * 5,
        params=3 * 4 + 3,
    ),
    Row(MS + 'FusedConv<activation="Relu">(x, w)', "float[1,2,4,4]", {"w": (3, 2, 1, 1)}, macs=48 * 2, flops=48),
    Row(
        MS + 'FusedConv<activation="Sigmoid">(x, w, b, skip)',
        "float[1,2,4,4]",
        {"w": (3, 2, 1, 1), "b": (3,), "skip": (1, 3, 4, 4)},
        macs=48 * 2,
        flops=48 * (1 + 4),
    ),
    # The weight is channels-last too, as onnxruntime's converter writes it.
    Row(
        MS + "NhwcConv<kernel_shape=[2,3]>(x, w)",
        "float[1,5,6,4]",
        {"w": (7, 2, 3, 4)},
        macs=4 * 4 * 7 * 4 * 6,
        shapes={"y": (1, 4, 4, 7)},
    ),
    Row(
        MS + 'NhwcFusedConv<activation="Relu">(x, w)',
        "float[1,5,6,4]",
        {"w": (7, 4, 2, 3)},
        macs=4 * 4 * 7 * 4 * 6,
        flops=4 * 4 * 7,
        shapes={"y": (1, 4, 4, 7)},
    ),
]
