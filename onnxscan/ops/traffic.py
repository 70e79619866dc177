"""The parts of a cost that many operators share."""

from dataclasses import replace

from onnxscan.graph.ir import ABSENT, Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Cost, CostRule, DetailedCost

NOTHING = Cost(flops=0, dmas=0, bytes_moved=0)

FREE = CostRule("free", lambda op: NOTHING)
COPY = CostRule("moves data, with no FLOPs", lambda op: Cost())

_NO_TRAFFIC = (Role.CONTROL, Role.SHAPE, Role.TYPE)


class AtFullLength(DetailedCost):
    """The cost of sequences whose lengths are data, if each is as long as the shapes allow."""


def at_full_length(cost: Cost) -> Cost:
    return AtFullLength(**vars(cost))


def operands(op: Operation) -> list[Tensor]:
    """The inputs that are data to the op. Shapes, axes and the like are not traffic."""
    pairs = zip(op.inputs, op.roles, strict=True)
    return [tensor for tensor, role in pairs if role not in _NO_TRAFFIC and tensor is not ABSENT]


def reads(op: Operation) -> int:
    return sum(tensor.size for tensor in operands(op))


def writes(op: Operation) -> int:
    return sum(tensor.size for tensor in op.outputs)


def traffic_bytes(op: Operation) -> int:
    return sum(tensor.nbytes for tensor in dict.fromkeys((*operands(op), *op.outputs)))


def reading_only(op: Operation, parts: dict[Tensor, int], macs: int = 0, flops: int = 0) -> Cost:
    """The cost of an op that reads only so many elements of some inputs."""
    tensors = dict.fromkeys((*operands(op), *op.outputs))
    counts = {tensor: tensor.size for tensor in tensors if tensor not in parts} | parts
    moved = sum(tensor.bytes_of(count) for tensor, count in counts.items())
    return Cost(macs=macs, flops=flops, dmas=sum(counts.values()), bytes_moved=moved)


def moving_only(op: Operation, parts: dict[Tensor, int], cost: Cost) -> Cost:
    """The cost, for an op that reads or writes only so many elements of some inputs and outputs."""
    if not parts:
        return cost
    traffic = reading_only(op, parts)
    return replace(cost, dmas=traffic.dmas, bytes_moved=traffic.bytes_moved)


def bias_adds(op: Operation) -> int:
    """One for each output element if the op has a bias. Only the rigl convention counts them."""
    return op.output.size if op.given(Role.BIAS) else 0
