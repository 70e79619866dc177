"""The activation functions, with their FLOPs per element. Any elementary function (exp, tanh, erf) is one FLOP."""

from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS

ACTIVATIONS = {
    "Relu": 1,
    "Tanh": 1,
    "ThresholdedRelu": 1,
    "Clip": 2,
    "LeakyRelu": 2,
    "PRelu": 2,
    "Shrink": 3,
    "Softplus": 3,
    "Softsign": 3,
    "Elu": 4,
    "HardSigmoid": 4,
    "Sigmoid": 4,
    "Celu": 5,
    "Gelu": 5,
    "HardSwish": 5,
    "Mish": 5,
    "Selu": 5,
    "Swish": 5,
    MS + "Gelu": 5,
    MS + "QuickGelu": 6,
    MS + "QLinearLeakyRelu": 2,
    MS + "QLinearSigmoid": 4,
}


def works_in_place(op: Op) -> bool:
    """Whether the op is an activation and its input's only reader."""
    return op.key in ACTIVATIONS and bool(op.inputs) and len(op.inputs[0].readers) == 1 and not op.inputs[0].is_output
