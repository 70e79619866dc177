"""Normalisation, softmax and losses."""

from tests.ops.row import MS, Row

AFFINE = {"g": (8,), "b": (8,)}
LABELS = {"labels": [0, 7], "w": (8,)}

ROWS = [
    Row("BatchNormalization(x, g, b, g, b)", "float[2,8]", AFFINE, flops=16 * 4),
    Row(
        "BatchNormalization<training_mode=1>(x, g, b, m, v)",
        "float[2,8]",
        {**AFFINE, "m": (8,), "v": (8,)},
        outputs="y, mean, variance",
        flops=16 * (4 + 3),
        params=8 + 8,
    ),
    Row("LayerNormalization(x, g, b)", "float[2,8]", AFFINE, flops=16 * (5 + 2)),
    Row("LayerNormalization(x, g)", "float[2,8]", AFFINE, outputs="y, mean, inverse", flops=16 * (5 + 1)),
    Row("InstanceNormalization(x, g, b)", "float[2,8,3]", AFFINE, flops=48 * (5 + 2)),
    Row("GroupNormalization<num_groups=2>(x, g, b)", "float[2,8,3]", AFFINE, opset=21, flops=48 * (5 + 2)),
    Row("MeanVarianceNormalization<axes=[0,2,3]>(x)", "float[2,3,2,2]", flops=24 * 5),
    Row("RMSNormalization(x, g)", "float[2,8]", AFFINE, opset=23, flops=16 * (3 + 1)),
    Row("SimplifiedLayerNormalization(x, g)", "float[1,2,8]", AFFINE, flops=16 * (3 + 1)),
    Row("LpNormalization(x)", "float[2,8]", flops=16 * 3),
    Row("LRN<size=3>(x)", "float[1,5,2,2]", flops=20 * (3 + 4)),
    Row("Softmax(x)", "float[2,8]", flops=16 * 5),
    Row("LogSoftmax(x)", "float[2,8]", flops=16 * 5),
    Row("NegativeLogLikelihoodLoss(x, labels)", "float[2,8]", LABELS, flops=2 * 2),
    Row("SoftmaxCrossEntropyLoss(x, labels, w)", "float[2,8]", LABELS, outputs="y, log", flops=16 * 5 + 2 * (2 + 1)),
    Row(MS + "SkipLayerNormalization(x, x, g, b)", "float[1,2,8]", AFFINE, flops=16 * (5 + 3)),
    Row(MS + "SkipSimplifiedLayerNormalization(x, x, g)", "float[1,2,8]", AFFINE, flops=16 * (3 + 2)),
    Row(
        MS + 'EmbedLayerNormalization(x, "", t, p, "", g, b)',
        "int32[2,3]",
        {"t": (9, 8), "p": (5, 8), **AFFINE},
        outputs="y, m",
        flops=48 * (7 + 1),
        params=9 * 8 + 5 * 8 + 8 + 8,
    ),
    Row(
        MS + "GroupNorm<groups=2, activation=1>(x, g, b)",
        "float[1,2,3,8]",
        AFFINE,
        flops=48 * (5 + 2 + 5),
        shapes={"y": (1, 2, 3, 8)},
    ),
    Row(
        MS + "SkipGroupNorm<groups=2, activation=0>(x, g, b, x, b)",
        "float[1,2,3,8]",
        AFFINE,
        outputs="y, sum",
        flops=48 * (5 + 4),
        shapes={"y": (1, 2, 3, 8), "sum": (1, 2, 3, 8)},
    ),
    Row(
        MS + "BiasSoftmax<is_inner_broadcast=0>(x, b)",
        "float[2,8]",
        {"b": (1, 8)},
        flops=16 * (5 + 1),
        shapes={"y": (2, 8)},
    ),
]
