"""Arithmetic on positions. float16 holds whole numbers only up to 2,048, which a short sample does not show."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from onnx import TensorProto

from onnxscan.commands.precision.precautions import Precaution, is_a_layer
from onnxscan.graph import dtypes
from onnxscan.graph.ir import ABSENT, BIND, CONSTANT, DATA, Graph, Operation, Tensor
from onnxscan.graph.model import Node
from onnxscan.infer.inputs import dimension_names
from onnxscan.ops.growth import converts_its_first_input, counts_up, is_a_wave, values_handed_on

_NAMED_A_POSITION = r"(?i)position|timestep|offset|(^|_)(pos|time|step|t)(_|$)"
_ALWAYS_SMALL = TensorProto.BOOL, TensorProto.INT8, TensorProto.UINT8


def arithmetic_on_positions(graph: Graph) -> list[Precaution]:
    """Find the arithmetic on positions from both its ends: from the positions onwards, and back from each sine."""
    chains: dict[Operation, set[Node]] = {}
    for ops in (*_from_positions(graph), *_before_waves(graph)):
        nodes = {op.node for op in (*ops, *_behind(ops, lambda tensor: tensor.origin is not DATA)) if op.key != BIND}
        first = next((known for known, others in chains.items() if any(op.node in others for op in ops)), ops[0])
        chains.setdefault(first, set()).update(nodes)
    return [Precaution("position", first, frozenset(nodes)) for first, nodes in chains.items()]


def _from_positions(graph: Graph) -> Iterable[list[Operation]]:
    """Follow the positions in chains of ops, each of which ends at a sine, at a layer, or at other data."""
    positions = _whole_positions(graph)
    first_of: dict[str, Operation] = {}
    chains: dict[Operation, list[Operation]] = {}
    for op in graph.every_op:
        floats = [tensor for tensor in op.contents_read if tensor.dtype in dtypes.FLOATS]
        own = [tensor for tensor in floats if tensor.name in first_of or tensor.name in positions]
        is_on_positions = bool(own) and all(tensor in own for tensor in floats if tensor.origin is DATA)
        if is_on_positions or _makes_float_positions(op, positions):
            first = next((first_of[tensor.name] for tensor in own if tensor.name in first_of), op)
            chains.setdefault(first, []).append(op)
            if not is_a_wave(op) and not is_a_layer(op):
                first_of |= {tensor.name: first for tensor in op.outputs if tensor.dtype in dtypes.FLOATS}
    return chains.values()


def _makes_float_positions(op: Operation, positions: Collection[str]) -> bool:
    if not op.outputs or op.output.dtype not in dtypes.FLOATS or op.origin is CONSTANT:
        return False
    return op.output.name in positions or (converts_its_first_input(op) and op.inputs[0].name in positions)


def _whole_positions(graph: Graph) -> set[str]:
    """Name the tensors that count along an open length, or that the caller feeds as positions."""
    has_open_sizes = bool(dimension_names(graph.model)[0])
    found = {x.name for x in graph.inputs if re.search(_NAMED_A_POSITION, x.name) and _may_be_positions(x)}
    for op in [each for each in graph.every_op if each.origin is not CONSTANT and each.outputs]:
        is_integer = op.output.dtype in dtypes.INTEGERS and op.output.dtype not in _ALWAYS_SMALL
        follows = is_integer and any(tensor.name in found for tensor in values_handed_on(op))
        if follows or (counts_up(op) and (has_open_sizes or op.origin is DATA)):
            found.update(tensor.name for tensor in op.outputs)
    return found - {ABSENT.name}


def _may_be_positions(tensor: Tensor) -> bool:
    """Whether its type suits positions. Floats of three axes or more are rather embeddings of positions."""
    return tensor.dtype not in _ALWAYS_SMALL and (tensor.dtype in dtypes.INTEGERS or len(tensor.type.dims or ()) < 3)


def _before_waves(graph: Graph) -> Iterator[list[Operation]]:
    """Yield the ops behind each angle that is made of integers, sizes, constants and single numbers, by any name."""
    has_open_sizes = bool(dimension_names(graph.model)[0])
    order = {op: place for place, op in enumerate(graph.every_op)}
    activations = {tensor for tensor in graph.inputs if _is_a_signal(tensor)}
    for op in graph.every_op:
        if is_a_layer(op) or not activations.isdisjoint(op.contents_read):
            activations.update(tensor for tensor in op.outputs if tensor.dtype in dtypes.FLOATS)
        elif is_a_wave(op) and (op.origin is DATA or (op.origin is not CONSTANT and has_open_sizes)):
            chain = [each for each in (op, *_behind([op], lambda _: True)) if each.key != BIND and not each.node.stored]
            yield sorted(chain, key=lambda each: (each.origin is CONSTANT, order.get(each, 0)))


def _is_a_signal(tensor: Tensor) -> bool:
    """Whether an input is a signal such as an image, and not one time for each sample."""
    is_a_map = any(size != 1 for size in (tensor.type.dims or ())[1:])
    return is_a_map and (tensor.dtype in dtypes.FLOATS or tensor.dtype in _ALWAYS_SMALL)


def _behind(ops: Iterable[Operation], is_followed: Callable[[Tensor], bool]) -> set[Operation]:
    """Find the ops that make the floats which these ops read, and so on backwards."""
    found: set[Operation] = set()
    pending = list(ops)
    while pending:
        floats = [x for x in pending.pop().contents_read if x.dtype in dtypes.FLOATS and is_followed(x)]
        makers = {x.producer for x in floats if x.producer and not x.producer.node.stored} - found
        found |= makers
        pending += makers
    return found
