"""The cost of one op, and the registry of rules that give it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from onnxscan.errors import UsageError
from onnxscan.graph.ir import ABSENT, Op, Tensor
from onnxscan.graph.roles import Role, roles


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What one execution of a node costs, for the whole batch."""

    macs: int = 0
    flops: int | None = None
    """By default 2 for each MAC."""
    dmas: int | None = None
    """By default every input is read and every output written once."""
    bytes_moved: int | None = None
    """By default every input and output once."""


@dataclass(frozen=True, kw_only=True)
class DetailedCost(Cost):
    rigl_flops: int | None = None
    """The FLOPs under the rigl convention, where they differ."""
    weight_macs: int | None = None
    """The MACs that have a weight as a factor, where these are not all of them."""


NOTHING = Cost(flops=0, dmas=0, bytes_moved=0)

CostRule: TypeAlias = Callable[[Op], Cost]


class Rule(NamedTuple):
    formula: str
    cost: CostRule


RULES: dict[str, Rule] = {}


def rule(*keys: str, formula: str) -> Callable[[CostRule], CostRule]:
    """Register a cost rule for operators, each given as `Conv` or `com.microsoft.Attention`."""

    def register(function: CostRule) -> CostRule:
        for key in keys:
            if key in RULES:
                raise UsageError(f"{key} already has a cost rule")
        RULES.update(dict.fromkeys(keys, Rule(formula, function)))
        return function

    return register


USER_RULES: set[str] = set()
"""The operators whose rules came through the public API."""


def operands(op: Op) -> list[Tensor]:
    """The inputs that are data to the op. Shapes, axes and the like are not traffic."""
    pairs = zip(op.inputs, roles(op), strict=True)
    return [tensor for tensor, role in pairs if role is not Role.CONTROL and tensor is not ABSENT]


def reads(op: Op) -> int:
    return sum(tensor.size for tensor in operands(op))


def writes(op: Op) -> int:
    return sum(tensor.size for tensor in op.outputs)


def traffic_bytes(op: Op) -> int:
    return sum(tensor.nbytes for tensor in dict.fromkeys((*operands(op), *op.outputs)))


def reading_only(op: Op, parts: dict[Tensor, int], macs: int = 0, flops: int = 0) -> Cost:
    """The cost of an op that reads only so many elements of some inputs."""
    tensors = dict.fromkeys((*operands(op), *op.outputs))
    counts = {tensor: tensor.size for tensor in tensors if tensor not in parts} | parts
    moved = sum(tensor.bytes_of(count) for tensor, count in counts.items())
    return Cost(macs=macs, flops=flops, dmas=sum(counts.values()), bytes_moved=moved)


def bias_adds(op: Op) -> int:
    """One for each output element if the op has a bias. Only the rigl convention counts them."""
    biased = any(role is Role.BIAS and op.has(index) for index, role in enumerate(roles(op)))
    return op.output.size if biased else 0
