"""Activations and other elementwise operators, with their FLOPs per element. A function such as exp is 1."""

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

_PER_ELEMENT = {
    1: "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil Cos "
    "Cosh CumProd CumSum Div Equal Erf Exp Expm1 Floor Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log Log1p "
    "Mod Mul Neg Not Or Pow Reciprocal Round Sign Sin Sinh Sqrt Sub Tan Where Xor "
    "Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range "
    f"{MS}QLinearAdd {MS}QLinearMul {MS}QLinearWhere",
    2: f"DequantizeLinear DequantizePacked {MS}DequantizeLinear {MS}BiasAdd",
    3: f"QuantizeLinear {MS}QuantizeLinear LogCumSumExp",
    5: "DynamicQuantizeLinear",
    6: "GeGLU SwiGLU",
    8: f"{MS}BiasSplitGelu",
}
ELEMENTWISE = {name: flops for flops, names in _PER_ELEMENT.items() for name in names.split()}


def works_in_place(op: Op) -> bool:
    """Whether the op is an activation and its input's only reader."""
    return op.key in ACTIVATIONS and bool(op.inputs) and len(op.inputs[0].readers) == 1 and not op.inputs[0].is_output
