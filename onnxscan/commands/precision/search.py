"""Find few nodes that must be left in float32, by trying what can be done without."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from onnxscan.graph.model import Node
from onnxscan.runtime.distance import Distance

_MARGIN = 0.5
"""A part is let go if the error then stays under this share of the tolerance, or hardly rises.

The rest is left for the next input.
"""
_HARDLY = 1.1


class NodeGroup(NamedTuple):
    """Nodes that are kept or let go together."""

    first: Node
    nodes: frozenset[Node]


class KeptGroups(NamedTuple):
    parts: frozenset[NodeGroup]
    distance: Distance
    is_finished: bool = True
    """False if the search was cut short, so that some of the parts may be needless."""

    @property
    def nodes(self) -> frozenset[Node]:
        return nodes_of(self.parts)


def nodes_of(parts: Iterable[NodeGroup]) -> frozenset[Node]:
    return frozenset(node for part in parts for node in part.nodes)


def reduced(
    start: KeptGroups,
    groups: Iterable[Sequence[NodeGroup]],
    distance_with: Callable[[frozenset[Node]], Distance],
    tolerance: float,
    may_go_on: Callable[[], bool],
) -> KeptGroups:
    """Let go of each group if that does no harm, and else of each half of it. What is kept is always enough."""
    kept = start
    waiting = deque(group for group in groups if group)
    while waiting and may_go_on():
        group = waiting.popleft()
        fewer = kept.parts.difference(group)
        distance = distance_with(nodes_of(fewer))
        if distance.error <= min(tolerance, max(_MARGIN * tolerance, _HARDLY * kept.distance.error)):
            kept = KeptGroups(fewer, distance)
        elif len(group) > 1:
            waiting += group[: len(group) // 2], group[len(group) // 2 :]
    return kept._replace(is_finished=not waiting)
