"""What the values of each stored tensor end up being used for, through whatever prepares them."""

from enum import IntEnum
from typing import NamedTuple

from onnxscan.graph.ir import BIND, CONSTANT, DATA, Graph, Operation, Origin, Tensor
from onnxscan.graph.model import Node, NodeConfig
from onnxscan.graph.signature import Role
from onnxscan.ops import idioms
from onnxscan.ops.entry import MICROSOFT, Kind, entry_of, kind_of


class Use(IntEnum):
    """From the slightest to the weightiest. A tensor with several uses has the weightiest."""

    NONE = 0
    QUANTISER = 1
    BUFFER = 2
    OPERAND = 3
    AFFINE = 4
    TABLE = 5
    WEIGHT = 6


_USES = {
    Role.DATA: Use.OPERAND,
    Role.WEIGHT: Use.WEIGHT,
    Role.BIAS: Use.WEIGHT,
    Role.AFFINE: Use.AFFINE,
    Role.TABLE: Use.TABLE,
    Role.STATISTIC: Use.BUFFER,
    Role.QUANTISER: Use.QUANTISER,
}


_UNUSED = Use.NONE


class Uses(NamedTuple):
    uses: dict[Tensor, Use]
    users: dict[Tensor, Operation]
    """The first op that uses the values on data."""


def trace_uses(graph: Graph) -> Uses:
    """Go backwards, handing each use through the ops that only prepare weights."""
    users = {tensor: tensor.producer for tensor in graph.outputs if tensor.producer}
    uses = dict.fromkeys(users, Use.OPERAND)
    handing_on = {op for op in graph.ops_where(_hands_on) if op.inputs}
    dequantised = {op.inputs[0] for op in handing_on if kind_of(op) is Kind.DEQUANTISER}
    plain_uses: dict[tuple[NodeConfig, Role], Use] = {}  # Of ops on data, where nothing else has a say.
    for op in reversed(graph.every_op):
        if not op.inputs:
            continue
        onward, user = _UNUSED, op
        is_plain = op.origin is DATA and op not in handing_on
        if not is_plain:
            used = [tensor for tensor in op.outputs if tensor in uses]
            if not used and (op.origin is not DATA or op.key == BIND):
                continue
            if op.outputs and idioms.stored_behind(op.output):
                continue
            onward = max([uses[tensor] for tensor in used], default=Use.NONE)
            user = users[used[0]] if _prepares(op) else op
        for index, tensor in enumerate(op.inputs):
            if tensor.origin is DATA and tensor.producer not in handing_on:
                continue  # What is done with it makes no difference to any stored tensor.
            use = plain_uses.get((op.node.config, op.roles[index])) if is_plain else None
            if use is None:
                use = _use(op, index, onward, dequantised)
                if is_plain and op.roles[index] is not Role.TABLE:
                    plain_uses[op.node.config, op.roles[index]] = use
            if use:
                uses[tensor] = max(use, uses[tensor]) if tensor in uses else use
                users[tensor] = user
    return Uses(uses, users)


def _hands_on(node: Node) -> bool:
    """Whether the use of its inputs follows from that of its outputs, even where they are data."""
    return entry_of(node).kind in (Kind.CONTROL_FLOW, Kind.DEQUANTISER) or node.key == BIND


def _prepares(op: Operation) -> bool:
    return op.origin is CONSTANT or op.key == BIND


def _use(op: Operation, index: int, onward: Use, dequantised: set[Tensor]) -> Use:
    """What the op does with one input, given what is done with its outputs."""
    tensor, role, kind = op.inputs[index], op.roles[index], kind_of(op)
    use = _USES.get(role, Use.NONE)
    if kind is Kind.CONTROL_FLOW:  # The op only hands on what its body gives. The body's own ops read the rest.
        return onward if index >= len(op.node.inputs) else Use.NONE
    if use < Use.OPERAND:
        return use
    if kind is Kind.DEQUANTISER:  # Integers that stand for floats are weights, whatever they are then used for.
        return Use.WEIGHT if onward >= Use.OPERAND else onward
    if role is Role.TABLE and not dequantised.isdisjoint(op.outputs):
        return Use.WEIGHT
    if role in (Role.TABLE, Role.AFFINE) and op.node.domain == MICROSOFT:  # These may be quantised too.
        return Use.WEIGHT
    if _prepares(op):
        if onward is Use.WEIGHT and tensor is idioms.pruning_mask(op):
            return Use.BUFFER
        return min(onward, Use.OPERAND) if idioms.is_plain_factor(op, tensor) else onward
    return min(onward, use) if op.origin is Origin.SHAPE else use
