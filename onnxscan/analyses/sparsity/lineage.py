"""Where a weight comes from. Each tensor is looked at once, however many weights are made from it."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from onnxscan.graph.ir import BIND, Operation, Origin, Tensor
from onnxscan.ops.entry import Moves, entry_of
from onnxscan.ops.idioms import stored_behind


class Lineage(NamedTuple):
    is_learned: bool
    """Whether a parameter goes into it."""
    steps: int
    """The longest way from a stored tensor."""
    root: object
    """What two readers of one weight have in common, even if one of them transposes it."""


class Lineages:
    def __init__(self, learned: Set[object]) -> None:
        self.learned = learned
        self.known: dict[Tensor, Lineage] = {}

    def of(self, target: Tensor) -> Lineage:
        pending = [target]
        while pending:
            tensor = pending.pop()
            if tensor in self.known:
                continue
            if missing := [source for source in _sources(tensor) if source not in self.known]:
                pending += [tensor, *missing]
            else:
                self.known[tensor] = self._from_sources(tensor)
        return self.known[target]

    def _from_sources(self, tensor: Tensor) -> Lineage:
        if tensor.stored:
            return Lineage(tensor.stored in self.learned, 0, tensor.stored)
        op, sources = tensor.producer, [self.known[source] for source in _sources(tensor)]
        is_same = op and sources and not op.failed and entry_of(op.node).moves is Moves.ALL
        return Lineage(
            is_learned=any(source.is_learned for source in sources),
            steps=1 + max((source.steps for source in sources), default=0),
            root=sources[0].root if is_same and not stored_behind(tensor) else tensor,
        )


def _sources(tensor: Tensor) -> Sequence[Tensor]:
    op = tensor.producer
    if tensor.stored or op is None or not (tensor.origin is Origin.CONSTANT or _assembles(op)):
        return ()
    return op.inputs


def _assembles(op: Operation) -> bool:
    """MXNet cuts an LSTM's weights out of one vector by the input's shape, and they still are weights."""
    return entry_of(op.node).moves in (Moves.ALL, Moves.PARTS) or op.key == BIND
