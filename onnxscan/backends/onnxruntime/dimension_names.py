"""One dimension name for two sizes. onnxruntime trusts the names, and hands a tensor a buffer that is too small."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from onnxscan.backends.backend import Refusal
from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA, Graph, Operation, Tensor
from onnxscan.graph.types import declared_dims
from onnxscan.ops.entry import entry_of

RENAME = "Give each size a name of its own, or delete the graph's value_info."


class _Misnamed(NamedTuple):
    op: Operation
    tensor: Tensor
    name: str
    size: int
    other_size: int


def reused_names(graph: Graph) -> Iterator[Refusal]:
    """A careless name is harmless unless a buffer is handed on by it."""
    if first_misnamed(graph) and (victim := _first_with_a_short_buffer(graph)):
        yield misnaming(graph, victim.node.name)


def misnaming(graph: Graph, victim: str) -> Refusal:
    """For a run in which this node is handed a buffer of the wrong size."""
    found = first_misnamed(graph)
    if found is None:
        return Refusal(
            f"the node {victim} is handed a buffer of the wrong size, by a declared shape", RENAME, (victim,)
        )
    reason = (
        f"the file calls an axis of {found.tensor.name} {found.name}, and that name is {found.size} there "
        f"and {found.other_size} elsewhere. So the node {victim} is handed a buffer of the wrong size"
    )
    return Refusal(reason, RENAME, tuple(dict.fromkeys([found.op.node.name, victim])))


def first_misnamed(graph: Graph) -> _Misnamed | None:
    declared = graph.model.body.declared
    named = [tensor for op in graph.ops if op.origin is DATA for tensor in op.outputs if tensor.name in declared]
    if not named:
        return None
    sizes: dict[str, int] = {}
    for tensor in (*graph.inputs, *(each for each in named if each not in graph.outputs)):
        for name, size in zip(declared_dims(declared[tensor.name]) or (), tensor.type.dims or (), strict=False):
            if isinstance(name, str) and size is not None and sizes.setdefault(name, size) != size and tensor.producer:
                return _Misnamed(tensor.producer, tensor, name, size, sizes[name])
    return None


def _first_with_a_short_buffer(graph: Graph) -> Operation | None:
    """The runtime gives a tensor the buffer that was freed last among those of the same declared shape."""
    shapes = _believed_shapes(graph)
    buffers: dict[Tensor, Tensor] = {}  # For each tensor, the one that its buffer was made for.
    reads_left: Counter[Tensor] = Counter()
    free: dict[Hashable, list[Tensor]] = defaultdict(list)
    for op in [each for each in graph.ops if each.origin is DATA]:
        for tensor in [each for each in op.outputs if each in shapes and each not in graph.outputs]:
            entry, source = entry_of(op.node), buffers.get(op.inputs[0]) if op.inputs else None
            is_view = entry.aliases and entry.aliases(op, 0)
            if is_view or (entry.may_overwrite and source and reads_left[source] == 1):
                owner = source
            else:
                owner = free[shapes[tensor]].pop() if free[shapes[tensor]] else tensor
            if owner and owner.size < tensor.size:
                return op
            if owner:
                buffers[tensor] = owner
                reads_left[owner] += len(graph.readers.get(tensor, ()))
        for owner in filter(None, map(buffers.get, set(op.contents_read))):
            reads_left[owner] -= 1
            if reads_left[owner] == 0:
                free[shapes[owner]].append(owner)
    return None


def _believed_shapes(graph: Graph) -> dict[Tensor, Hashable]:
    """Each with the bits of its elements. Names pass through the nodes that keep a shape."""
    declared = graph.model.body.declared
    shapes: dict[Tensor, Hashable] = {}
    for tensor in (*graph.inputs, *(each for op in graph.ops if op.origin is DATA for each in op.outputs)):
        if tensor.type.kind != "tensor" or not tensor.type.known or tensor.dtype not in dtypes.BITS:
            continue
        dims, maker = declared_dims(declared[tensor.name]) if tensor.name in declared else None, tensor.producer
        if dims is not None and None not in dims:
            shapes[tensor] = tuple(dims), dtypes.BITS[tensor.dtype]
        elif maker and maker.inputs and maker.inputs[0] in shapes and maker.inputs[0].type == tensor.type:
            shapes[tensor] = shapes[maker.inputs[0]]
    return shapes
