"""Which activations are alive while each op runs, if ops run in order and a buffer is freed after its last use.

The caller holds the inputs and outputs, so those are never freed or overwritten. The lifetimes do not depend on
sizes. They name ops by their places in `graph.ops`, and so serve every graph in which the same nodes run.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from onnxscan.graph.faults import NO_RESULT, Unknown
from onnxscan.graph.ir import ABSENT, CONSTANT, Graph, Operation, Tensor, TensorType
from onnxscan.ops.entry import entry_of

_GRAPH_INPUT = -1


@dataclass(eq=False, repr=False, slots=True)
class _Lifetime:
    born: int
    """The place of the op that it is made for, or _GRAPH_INPUT."""
    number: int
    """Among that op's outputs, or the graph's inputs."""
    dies: int
    """The place of the last op that needs it."""

    def tensor_in(self, graph: Graph) -> Tensor:
        return graph.inputs[self.number] if self.born == _GRAPH_INPUT else graph.ops[self.born].outputs[self.number]


class Lifetimes(NamedTuple):
    buffers: list[_Lifetime]
    in_place: set[int]
    """The ops that write over their first input: those that may, where nothing needs its buffer afterwards."""
    working: list[int]
    """The ops that depend on some input. The others are computed when the model is loaded."""
    with_workspace: list[int]


class Liveness(NamedTuple):
    live_bytes: list[int]
    """While each of the graph's ops runs. An unknown size counts as 0."""
    workspace_bytes: dict[int, int]
    peak: int | None
    """The place of the first op during which the most is alive."""
    uncertain: set[int]
    """The ops during which a buffer of unknown size is alive."""

    @property
    def peak_bytes(self) -> int:
        return 0 if self.peak is None else self.live_bytes[self.peak]


def lifetimes_of(graph: Graph) -> Lifetimes:
    ops, end = graph.ops, len(graph.ops)
    buffers = [_Lifetime(_GRAPH_INPUT, number, end) for number in range(len(graph.inputs))]
    behind: dict[Tensor, tuple[_Lifetime, ...]] = {x: (buffers[number],) for number, x in enumerate(graph.inputs)}
    working = [place for place, op in enumerate(ops) if op.origin is not CONSTANT]
    loop_ends = _loop_ends(ops, working)
    may_overwrite, with_workspace = [], []
    for place in working:
        op = ops[place]
        entry = entry_of(op.node)
        for tensor in op.contents_read:
            for buffer in behind.get(tensor, ()):
                if buffer.born != _GRAPH_INPUT:
                    from_outside = op.repeat != 1 and ops[buffer.born].repeat != op.repeat
                    buffer.dies = loop_ends[place] if from_outside else place  # The next pass needs it again.
        for number, tensor in enumerate(op.outputs):
            sources = entry.aliases(op, number) if entry.aliases and op.inputs else None
            if sources is not None and len(sources) == 1:
                behind[tensor] = behind.get(sources[0], ())
            elif sources is not None:
                behind[tensor] = tuple({buffer: None for source in sources for buffer in behind.get(source, ())})
            elif tensor is not ABSENT:
                buffer = _Lifetime(place, number, place)
                buffers.append(buffer)
                behind[tensor] = (buffer,)
        if entry.may_overwrite and not op.failed and op.output is not ABSENT:
            may_overwrite.append(place)
        if entry.workspace:
            with_workspace.append(place)
    for tensor in graph.outputs:
        for buffer in behind.get(tensor, ()):
            buffer.dies = end
    taken_over = _overwrite(ops, may_overwrite, behind)
    own = [buffer for buffer in buffers if buffer not in taken_over]
    return Lifetimes(own, {buffer.born for buffer in taken_over}, working, with_workspace)


def _overwrite(
    ops: list[Operation], places: list[int], behind: dict[Tensor, tuple[_Lifetime, ...]]
) -> dict[_Lifetime, _Lifetime]:
    """Let each of these ops work in place if it is the last to need its input. Gives the buffers that this saves."""
    taken_over: dict[_Lifetime, _Lifetime] = {}
    for place in places:
        sources, (result,) = behind.get(ops[place].inputs[0], ()), behind[ops[place].output]
        if len(sources) == 1 and sources[0].dies == place:
            owner = taken_over[result] = taken_over.get(sources[0], sources[0])
            owner.dies = result.dies
    return taken_over


def _loop_ends(ops: list[Operation], working: list[int]) -> dict[int, int]:
    """For each op that is repeated, the place of the loop itself, which comes after its body."""
    ends, end = {}, len(ops)
    for place in reversed(working):
        if ops[place].repeat == 1:
            end = place
        else:
            ends[place] = end
    return ends


def liveness(graph: Graph, lifetimes: Lifetimes) -> Liveness:
    sizes: dict[TensorType, int | None] = {}
    changes, unknown = [0] * (len(graph.ops) + 2), [0] * (len(graph.ops) + 2)
    for buffer in lifetimes.buffers:
        tensor = buffer.tensor_in(graph)
        if (size := sizes.get(tensor.type)) is None:
            size = sizes[tensor.type] = _size(tensor)
        counts, amount = (unknown, 1) if size is None else (changes, size)
        counts[0 if buffer.born == _GRAPH_INPUT else buffer.born] += amount
        counts[buffer.dies + 1] -= amount
    uncertain = {place for place, count in enumerate(accumulate(unknown)) if count}.intersection(lifetimes.working)
    running, live = list(accumulate(changes)), [0] * len(graph.ops)
    for place in lifetimes.working:
        live[place] = running[place]
    workspaces = {place: _workspace(graph.ops[place]) for place in lifetimes.with_workspace}
    return Liveness(live, workspaces, max(lifetimes.working, key=live.__getitem__, default=None), uncertain)


def alive_at(place: int, graph: Graph, lifetimes: Lifetimes) -> list[tuple[Tensor, int | None]]:
    """Gives each buffer by the tensor that first held it, with its bytes. The largest comes first."""
    tensors = [buffer.tensor_in(graph) for buffer in lifetimes.buffers if buffer.born <= place <= buffer.dies]
    return sorted([(tensor, _size(tensor)) for tensor in tensors], key=lambda pair: -(pair[1] or 0))


def _size(tensor: Tensor) -> int | None:
    try:
        return tensor.nbytes
    except Unknown:
        return None


def _workspace(op: Operation) -> int:
    rule = entry_of(op.node).workspace
    if rule and not op.failed:
        with suppress(*NO_RESULT):
            return rule(op)
    return 0
