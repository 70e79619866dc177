"""Operators that work on each element by itself."""

from functools import partial

from onnxscan.cost.registry import Cost, DetailedCost, bias_adds, reads, rule, writes
from onnxscan.graph.elementwise import ACTIVATIONS, ELEMENTWISE, works_in_place
from onnxscan.graph.ir import Op
from onnxscan.graph.roles import MS


def fused_activation(op: Op) -> tuple[int, int]:
    """The FLOPs of the activation that an attribute fuses into the op, in the standard and the rigl convention."""
    name = "Gelu" if op.node.op_type == "GemmFastGelu" else op.attr("activation")
    if not name or name == "none":
        return 0, 0
    return op.output.size * ACTIVATIONS.get(name, ACTIVATIONS["Swish"]), op.output.size


def _per_element(flops: int, op: Op) -> Cost:
    return Cost(flops=flops * op.output.size)


def _activation(flops: int, op: Op) -> Cost:
    dmas = reads(op) + (0 if works_in_place(op) else writes(op))
    return DetailedCost(flops=flops * op.output.size, rigl_flops=op.output.size, dmas=dmas)


for _name, _flops in ELEMENTWISE.items():
    rule(_name, formula=f"FLOPs: {_flops} per output element")(partial(_per_element, _flops))
for _name, _flops in ACTIVATIONS.items():
    rule(_name, formula=f"FLOPs: {_flops} per element (rigl: 1); can work in place")(partial(_activation, _flops))


@rule(MS + "BiasGelu", MS + "FastGelu", formula="FLOPs: 5 per element (rigl: 1), and 1 for a bias")
def biased_gelu(op: Op) -> Cost:
    size = op.output.size
    return DetailedCost(flops=ACTIVATIONS["Gelu"] * size + bias_adds(op), rigl_flops=size + bias_adds(op))


@rule("Sum", "Max", "Min", formula="FLOPs: inputs − 1 per output element")
def variadic(op: Op) -> Cost:
    return Cost(flops=(len(op.inputs) - 1) * op.output.size)


def _optimiser_step(flops: int, tensors: int, op: Op) -> Cost:
    """The inputs are a rate, a step count, and then `tensors` lists of which the first holds the weights."""
    weights = op.inputs[2 : 2 + (len(op.inputs) - 2) // tensors]
    return Cost(flops=flops * sum(tensor.size for tensor in weights))


for _name, _flops, _tensors in (("Momentum", 7, 3), ("Adagrad", 9, 3), ("Adam", 15, 4)):
    _step = partial(_optimiser_step, _flops, _tensors)
    rule(f"ai.onnx.preview.training.{_name}", formula=f"FLOPs: {_flops} per weight")(_step)


@rule("Mean", formula="FLOPs: number of inputs per output element")
def mean(op: Op) -> Cost:
    return Cost(flops=len(op.inputs) * op.output.size)
