"""A mixture of experts that is spelled out: a TopK chooses, and a Gather picks from a stacked weight."""

from collections.abc import Iterator

from onnxscan.graph.ir import CONSTANT, Graph, Operation, Tensor
from onnxscan.ops.entry import MS, entry_of

_GATHERS = {"Gather": "axis", "GatherND": "batch_dims", MS + "GatherBlockQuantized": "gather_axis"}
"""Each with the attribute that names the axis which it picks from."""


def routing_of(graph: Graph, weight: Tensor) -> tuple[int, int] | None:
    """How many of its experts a token is sent to, and how many there are. None for any other weight."""
    choices, experts = {}, 0
    for reader in _readers(graph, weight):
        router = _router_of(reader.inputs[1]) if reader.key in _GATHERS else None
        if router is None:
            return None
        axis = router.attributes.integer("axis", -1)
        experts = reader.inputs[0].shape[reader.attributes.integer(_GATHERS[reader.key], 0)]
        if router.inputs[0].shape[axis] != experts:
            return None
        choices[router.node] = router.output.shape[axis]
    return (min(sum(choices.values()), experts), experts) if experts else None


def _readers(graph: Graph, weight: Tensor) -> Iterator[Operation]:
    """The ops that read a weight, also after it is cast, transposed or dequantised."""
    pending, seen = [weight], set()
    while pending:
        for op in graph.readers.get(pending.pop(), ()):
            if op.origin is not CONSTANT:
                yield op
            elif op not in seen:
                seen.add(op)
                pending += op.outputs


def _router_of(indices: Tensor) -> Operation | None:
    """The TopK that chose these indices, which may have been reshaped, cast or cut since."""
    while (op := indices.producer) and op.key != "TopK" and entry_of(op.node).moves:
        indices = op.inputs[0]
    return op if op and op.key == "TopK" and indices is not op.output else None
