"""Which activations are alive while each op runs, if ops run in order and a buffer is freed after its last use."""

from collections import defaultdict
from math import prod
from typing import NamedTuple

from onnxscan.graph.elementwise import ACTIVATIONS
from onnxscan.graph.ir import ABSENT, MALFORMED, Graph, Op, Origin, Tensor, Unknown
from onnxscan.graph.roles import SHAPE_READERS, is_view

_HOLDERS = ("Optional", "OptionalGetElement", "SequenceAt", "SequenceConstruct", "SequenceErase", "SequenceInsert")
"""Their outputs refer to their inputs' buffers."""


class Liveness(NamedTuple):
    live_bytes: dict[Op, int]
    workspace_bytes: dict[Op, int]
    peak: Op | None
    at_peak: list[tuple[Tensor, int]]
    """The buffers alive at the peak, each by the tensor that first held it, the largest first."""


def liveness(graph: Graph) -> Liveness:
    """The caller holds the inputs and outputs, so those are never freed or overwritten. An unknown size counts as 0."""
    ops = [op for op in graph.ops if op.origin is not Origin.CONSTANT]
    buffers = _buffers(graph, ops)
    born = dict.fromkeys(graph.inputs, 0)
    dies = _last_uses(graph, ops, buffers)
    renamed: dict[Tensor, Tensor] = {}
    for index, op in enumerate(ops):
        for tensor in op.outputs:
            if buffers.get(tensor) != (tensor,):
                continue
            source = buffers.get(op.input(0), ())
            if op.key in ACTIVATIONS and len(source) == 1 and dies[source[0]] == index:
                owner = renamed[tensor] = renamed.get(source[0], source[0])  # It works in place.
                dies[owner] = dies[tensor]
            else:
                born[tensor] = index
    sizes = {tensor: _size(tensor) for tensor in born}
    changes: dict[int, int] = defaultdict(int)
    for tensor, index in born.items():
        changes[index] += sizes[tensor]
        changes[dies[tensor] + 1] -= sizes[tensor]
    live, total = {}, 0
    for index, op in enumerate(ops):
        live[op] = total = total + changes.get(index, 0)
    top = max(range(len(ops)), key=lambda index: live[ops[index]], default=0)
    alive = [(tensor, sizes[tensor]) for tensor, index in born.items() if index <= top <= dies[tensor]]
    workspaces = {op: size for op in ops if (size := _workspace(op))}
    return Liveness(live, workspaces, ops[top] if ops else None, sorted(alive, key=lambda item: -item[1]))


def _buffers(graph: Graph, ops: list[Op]) -> dict[Tensor, tuple[Tensor, ...]]:
    """The buffers behind each tensor, each named by the tensor that it was made for."""
    buffers: dict[Tensor, tuple[Tensor, ...]] = {tensor: (tensor,) for tensor in graph.inputs}
    for op in ops:
        for number, tensor in enumerate(op.outputs):
            if not number and is_view(op):
                buffers[tensor] = buffers.get(op.inputs[0], ())
            elif op.key == "If":
                buffers[tensor] = buffers.get(op.input(number + 1), ())
            elif op.key in _HOLDERS:
                buffers[tensor] = tuple({owner: None for x in op.inputs for owner in buffers.get(x, ())})
            elif tensor is not ABSENT:
                buffers[tensor] = (tensor,)
    return buffers


def _last_uses(graph: Graph, ops: list[Op], buffers: dict[Tensor, tuple[Tensor, ...]]) -> dict[Tensor, int]:
    dies = {owner: len(ops) for tensor in (*graph.inputs, *graph.outputs) for owner in buffers.get(tensor, ())}
    loop_end = len(ops)
    for index in range(len(ops) - 1, -1, -1):
        op = ops[index]
        loop_end = index if op.repeat == 1 else loop_end
        for tensor in op.outputs if op.key in SHAPE_READERS else (*op.inputs, *op.outputs):
            for owner in buffers.get(tensor, ()):
                outside = owner.producer is None or owner.producer.repeat != op.repeat
                dies.setdefault(owner, loop_end if outside else index)  # The next pass needs it again.
    return dies


def _size(tensor: Tensor) -> int:
    try:
        return tensor.nbytes
    except Unknown:
        return 0


def _workspace(op: Op) -> int:
    """On the CPU, ConvTranspose fills a column for each input position, one group and sample at a time."""
    try:
        if op.key == "ConvTranspose" and not op.failed:
            return op.output.bytes_of(prod(op.inputs[1].shape[1:]) * prod(op.inputs[0].shape[2:]))
    except (Unknown, *MALFORMED):
        pass
    return 0
