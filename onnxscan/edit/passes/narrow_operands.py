"""Which values of a model are narrow."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from onnxscan.edit.weights import NARROW_TYPES
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Node
from onnxscan.graph.types import tensor_type_of


class NarrowOperands(NamedTuple):
    """The inputs and outputs of a node that are narrow, each by its place and with its type."""

    inputs: Mapping[int, int]
    outputs: Mapping[int, int]


Narrow: TypeAlias = Mapping[Node, NarrowOperands]

Ends: TypeAlias = Mapping[str, int]
"""The inputs and outputs of the model that are narrow, each by its name and with its type."""


def narrow_in_the_file(graph: Graph) -> dict[Node, NarrowOperands]:
    found = {}
    for op in graph.every_op:
        inputs, outputs = (
            {place: x.dtype for place, x in enumerate(tensors) if x.dtype in NARROW_TYPES and x.type.kind == "tensor"}
            for tensors in (op.inputs, op.outputs)
        )
        if (inputs or outputs) and op.node.name and not op.node.bodies and not op.node.stored:
            found[op.node] = NarrowOperands(inputs, outputs)
    return found


def ends_in_the_file(graph: Graph) -> dict[str, int]:
    body = graph.model.body
    types = {name: tensor_type_of(body.declared[name]) for name in (*graph.model.inputs, *body.outputs)}
    return {name: each.dtype for name, each in types.items() if each.kind == "tensor" and each.dtype in NARROW_TYPES}
