"""The nodes that stay in float32 whatever the samples show, since other sizes or inputs would harm them."""

from typing import NamedTuple

from onnxscan.graph.ir import CONSTANT, Graph, Operation
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.infer.baked import leading_to


class Precaution(NamedTuple):
    kind: str
    """The kind of the cause that is reported for it."""
    first: Operation
    nodes: frozenset[Node]


def is_a_layer(op: Operation) -> bool:
    """Whether the op has a constant matrix of weights. An outer product with a vector of rates is no layer."""
    weights = [each for each in op.given(Role.WEIGHT) if each.origin is CONSTANT]
    return any(sum(size != 1 for size in each.type.dims or ()) > 1 for each in weights)


def deciding_lengths(graph: Graph) -> list[Node]:
    """List all nodes that lead to a shape which the data decide, as a predicted duration does."""
    gaps = [op for op in graph.ops if any(note.code == "unknown_shape" for note in op.notes)]
    return [op.node for op in leading_to([tensor for op in gaps for tensor in op.inputs], graph)]
