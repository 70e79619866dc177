"""The parameters of the experts that a token is not sent to."""

from contextlib import suppress

from onnxscan.analyses.parameters import OwnedWeight
from onnxscan.commands.llm.stage import ForwardPass
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import entry_of
from onnxscan.ops.expert_idioms import routing_of


def idle_params(found: ForwardPass) -> int:
    idle = 0
    for held in found.evaluation.structure.owned_weights:
        with suppress(*NO_RESULT):
            if routing := _routing(found.graph, held):
                chosen, experts = routing
                idle += held.params * (experts - chosen) // experts
    return idle


def _routing(graph: Graph, held: OwnedWeight) -> tuple[int, int] | None:
    """Tell how many of a weight's experts a token is sent to, and how many it has. Any other weight gives None."""
    if rule := entry_of(held.owner.node).experts:
        return rule(held.owner)
    return None if held.tensor is None else routing_of(graph, held.tensor)
