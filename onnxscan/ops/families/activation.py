"""Activations, on their own and fused into another operator."""

from dataclasses import replace
from typing import NamedTuple

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, affine, bias, data, optional, other
from onnxscan.ops.entry import MS, Cost, DetailedCost, Operator, counted_as, define
from onnxscan.ops.families.elementwise import per_element, pointwise
from onnxscan.ops.shapes import unchanged
from onnxscan.ops.traffic import bias_adds

FLOPS = {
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
}
"""For each element. Other operators name these in an attribute."""

_ONE_INPUT = Signature(data("X"))
_MORE_INPUTS = {
    "Clip": Signature(data("input"), optional(other("min")), optional(other("max"))),
    "PRelu": Signature(data("X"), affine("slope")),
}


def activation(flops: int, inputs: Signature = _ONE_INPUT) -> Operator:
    @counted_as(f"FLOPs: {flops} per element (rigl: 1); can work in place")
    def cost(op: Operation) -> Cost:
        return DetailedCost(flops=flops * op.output.size, rigl_flops=op.output.size)

    return Operator(inputs=inputs, shape=unchanged, cost=cost, field=pointwise, may_overwrite=True)


for _name, _flops in FLOPS.items():
    define(_name, activation(_flops, _MORE_INPUTS.get(_name, _ONE_INPUT)))
define(MS + "Gelu", activation(FLOPS["Gelu"]))
define(MS + "QuickGelu", activation(6))


class Fused(NamedTuple):
    """The FLOPs of an activation that is fused into an op, in each convention."""

    standard: int = 0
    rigl: int = 0


def fused_activation(op: Operation, default: str = "none") -> Fused:
    name = op.attributes.text("activation", default)
    if name.lower() in ("", "none"):
        return Fused()
    flops = FLOPS.get(name) or FLOPS.get(name.capitalize(), FLOPS["Swish"])
    return Fused(op.output.size * flops, op.output.size)


@counted_as("FLOPs: 5 per element (rigl: 1), and 1 for a bias")
def _biased_gelu(op: Operation) -> Cost:
    size = op.output.size
    return DetailedCost(flops=FLOPS["Gelu"] * size + bias_adds(op), rigl_flops=size + bias_adds(op))


def _halved(op: Operation) -> list[TensorType]:
    *outer, width = op.input("X").shape
    return [TensorType(op.input("X").dtype, (*outer, width // 2))]


_BIASED = Operator(inputs=Signature(data("A"), bias("B")), shape=unchanged, cost=_biased_gelu, field=pointwise)

define(MS + "BiasGelu", _BIASED)
define(MS + "FastGelu", replace(_BIASED, inputs=Signature(data("X"), optional(bias("bias")))))
define(MS + "BiasSplitGelu", Operator(inputs=Signature(data("X"), bias("bias")), shape=_halved, cost=per_element(8)))
define(MS + "ScaledSiLU", activation(FLOPS["Swish"] + 1, Signature(data("X"), optional(other("scale")))))
define(
    MS + "SwiGLU",
    Operator(
        inputs=Signature(data("X"), optional(data("up"))),
        shape=lambda op: unchanged(op) if op.has("up") else _halved(op),
        cost=per_element(FLOPS["Swish"] + 1),
    ),
)
