"""Sums and counts that grow with an open size, so that a small sample does not show how large they get."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from onnxscan.case import Case
from onnxscan.commands.precision.precautions import Precaution
from onnxscan.commands.precision.ranges import Ranges
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import DATA, Graph, Operation, Origin, Tensor
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.growth import grows_with_its_count, is_a_mean, is_a_running_sum, is_a_sum, scales_down
from onnxscan.ops.half_kernels import stores_its_sum, terms_of_its_sum
from onnxscan.sizing.hints import open_axes
from onnxscan.sizing.others import second_sizes
from onnxscan.sizing.space import Space
from onnxscan.sizing.valid import valid_sizes

_LAYERS = Kind.CONVOLUTION, Kind.MATMUL, Kind.ATTENTION, Kind.RECURRENT, Kind.CONTROL_FLOW


def growing_counts(case: Case, ranges: Ranges) -> Iterator[Precaution]:
    """Find the counts that leave the range at some size that the model takes.

    A running sum is harmed long before that.
    """
    graph = case.graph
    if not any(is_a_mean(op) or _counts(op) for op in graph.every_op):
        return
    most = _largest_counts(Space(case.prepared.inference, case.sizes))
    for op in [each for each in graph.every_op if each.node in most]:
        now = _count_of(op) or 1
        count = most[op.node]
        if is_a_sum(op):
            grows = count > now and (is_a_running_sum(op) or ranges.peak_of(op.node) * count / now > ranges.most)
        else:
            term = max(1, ranges.peak_of(op.node)) if is_a_mean(op) else 1
            grows = (count > now or not _counts(op)) and count * term > ranges.most
        if grows:
            is_large_after = grows_with_its_count(op)
            yield Precaution("count", op, frozenset(_until_scaled_down(op, graph) if is_large_after else [op.node]))


def _counts(op: Operation) -> bool:
    if op.origin is not DATA or not op.outputs or op.output.dtype not in dtypes.FLOATS:
        return False
    return is_a_sum(op) or stores_its_sum(op) or bool(_sizes_read_by(op))


def _sizes_read_by(op: Operation) -> list[Tensor]:
    """List the sizes that an op reads as floats, such as the length that a sum is divided by."""
    floats = [
        tensor for tensor in op.given(Role.DATA) if tensor.origin is Origin.SHAPE and tensor.dtype in dtypes.FLOATS
    ]
    return [tensor for tensor in floats if tensor.type.known and tensor.size == 1]


def _count_of(op: Operation) -> float | None:
    """Give the number of terms in an op's sum, or the size that it reads. It is None if the data decide."""
    if is_a_sum(op) or is_a_mean(op) or stores_its_sum(op):
        return terms_of_its_sum(op)
    with suppress(*NO_RESULT):
        numbers = [float(values.value(tensor).item()) for tensor in _sizes_read_by(op)]
        return max((number for number in numbers if number.is_integer()), default=0)
    return 0


def _largest_counts(space: Space) -> dict[Node, float]:
    """Find the largest count of each node, which is infinite where a dimension without a maximum changes it.

    A batch of 1 is also tried, since it can choose another kernel.
    """
    model = space.inference.model
    batches = {open_axes(model, name).get(0) for name in model.inputs}
    valid = {name: valid_sizes(space.along([name]), size) for name, size in space.dims.items()}
    bounded = {name: x.maximum for name, x in valid.items() if x.maximum and x.minimum < x.maximum}
    alone = {name: 1 for name in space.dims if name in batches}
    graphs = [space.graph_at(dims) for dims in ({}, alone)]
    counting = {op.node for graph in graphs if graph for op in graph.every_op if _counts(op)}
    second = second_sizes(space, space.dims)
    if not (space.trial(bounded).fits and space.trial(second | bounded).fits):
        bounded = {}
    largest, beyond = (_counts_at(space, dims) for dims in (bounded, second | bounded))
    own = {node: largest.get(node) for node in counting}
    return {
        node: math.inf if count is None or beyond.get(node, count) != count else count for node, count in own.items()
    }


def _counts_at(space: Space, dims: Mapping[str, int]) -> dict[Node, float | None]:
    graph = space.inference.attempt(space.sizes_at(dims))
    return {op.node: _count_of(op) for op in graph.every_op if op.outputs}


def _until_scaled_down(first: Operation, graph: Graph) -> set[Node]:
    """Find the nodes that a large result passes through."""
    found = {first.node}
    pending = [first]
    while pending:
        floats = [tensor for tensor in pending.pop().outputs if tensor.dtype in dtypes.FLOATS]
        readers = {op for tensor in floats for op in graph.readers.get(tensor, ()) if kind_of(op) not in _LAYERS}
        pending += [op for op in readers if op.node not in found and not scales_down(op)]
        found.update(op.node for op in readers)
    return found
