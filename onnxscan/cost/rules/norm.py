"""Normalisation and softmax. Work done once for a whole row or channel is left out."""

from onnxscan.cost.registry import Cost, DetailedCost, reading_only, rule
from onnxscan.graph.elementwise import ACTIVATIONS
from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS, Role, roles

SOFTMAX = 5
"""Maximum, subtract, exp, sum, divide."""

_STANDARDISE = 5
"""Sum, subtract, square, sum, divide."""

_ROOT_MEAN_SQUARE = 3
"""Square, sum, divide."""


def _operand_steps(op: Op) -> int:
    """One step for each scale, shift, bias and skip connection that the op has."""
    steps = (Role.AFFINE, Role.BIAS, Role.DATA)
    return sum(op.has(index) for index, role in enumerate(roles(op)) if index and role in steps)


@rule("BatchNormalization", formula="FLOPs: 4 per element (rigl: 2), and 3 more in training mode")
def batch_norm(op: Op) -> Cost:
    size, statistics = op.output.size, 3 * op.attr("training_mode", 0)
    return DetailedCost(flops=(4 + statistics) * size, rigl_flops=(2 + statistics) * size)


@rule(
    *("LayerNormalization", "InstanceNormalization", "GroupNormalization", "MeanVarianceNormalization"),
    *(MS + "SkipLayerNormalization", MS + "GroupNorm", MS + "SkipGroupNorm"),
    formula=f"FLOPs: {_STANDARDISE} per element, 1 for each scale, shift, bias and skip, and a fused activation",
)
def standardise(op: Op) -> Cost:
    activation = ACTIVATIONS["Swish"] if op.attr("activation") else 0
    return Cost(flops=(_STANDARDISE + _operand_steps(op) + activation) * op.output.size)


@rule(
    *("RMSNormalization", "SimplifiedLayerNormalization", "LpNormalization", MS + "SkipSimplifiedLayerNormalization"),
    formula=f"FLOPs: {_ROOT_MEAN_SQUARE} per element, and 1 for each scale, bias and skip",
)
def root_mean_square(op: Op) -> Cost:
    return Cost(flops=(_ROOT_MEAN_SQUARE + _operand_steps(op)) * op.output.size)


@rule(
    MS + "EmbedLayerNormalization",
    MS + "QEmbedLayerNormalization",
    formula=f"FLOPs: {_STANDARDISE + 2} per element, and 1 for each further table; reads only its rows",
)
def embed(op: Op) -> Cost:
    tables = {op.inputs[index]: op.output.size for index in (2, 3, 4) if op.has(index)}
    return reading_only(op, tables, flops=(_STANDARDISE + 2 + len(tables) - 1) * op.output.size)


@rule("LRN", formula="FLOPs: size + 4 per element")
def local_response(op: Op) -> Cost:
    return Cost(flops=(op.attributes["size"] + 4) * op.output.size)


@rule(
    *("Softmax", "LogSoftmax", MS + "QLinearSoftmax", MS + "BiasSoftmax"),
    formula=f"FLOPs: {SOFTMAX} per element, and 1 for a bias",
)
def softmax(op: Op) -> Cost:
    return Cost(flops=(SOFTMAX + (op.key == MS + "BiasSoftmax")) * op.output.size)


@rule("NegativeLogLikelihoodLoss", formula="FLOPs: 2 per label, and 1 for a class weight")
def likelihood_loss(op: Op) -> Cost:
    return Cost(flops=(2 + op.has(2)) * op.inputs[1].size)


@rule("SoftmaxCrossEntropyLoss", formula=f"FLOPs: {SOFTMAX} per score, 2 per label, and 1 for a class weight")
def cross_entropy(op: Op) -> Cost:
    return Cost(flops=SOFTMAX * op.inputs[0].size + (2 + op.has(2)) * op.inputs[1].size)
