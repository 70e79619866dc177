"""Cost rules for a user's own operators."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, cast

from onnxscan.cost.registry import USER_RULES, Cost
from onnxscan.cost.registry import rule as cost_rule
from onnxscan.errors import UsageError
from onnxscan.graph import ir
from onnxscan.graph.shapes.registry import SHAPE_RULES
from onnxscan.graph.structure import operator_key


class Tensor(Protocol):
    """An input or output of a node. Reading an unknown `shape` or `size` ends the rule: the node stays uncounted."""

    @property
    def name(self) -> str:
        """Empty for an optional input that is left out."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def size(self) -> int: ...


class Op(Protocol):
    """What a rule may read of a node."""

    @property
    def inputs(self) -> Sequence[Tensor]: ...

    @property
    def outputs(self) -> Sequence[Tensor]: ...

    @property
    def output(self) -> Tensor:
        """The first output."""

    @property
    def attributes(self) -> Mapping[str, Any]: ...


Rule = TypeVar("Rule", bound=Callable[[Op], Cost])


def rule(
    op_type: str, *, domain: str = "", shapes: Callable[[Op], Sequence[Sequence[int]]] | None = None
) -> Callable[[Rule], Rule]:
    """Register the decorated function as the cost rule of an operator, for every later scan in this process.

    `shapes` gives the shape of each output, whose element type is then that of the first input. Without it, the
    shapes stored in the file are used where they fit. An operator that already has a rule raises UsageError.
    """
    key = operator_key(op_type, domain)

    def register(function: Rule) -> Rule:
        def checked(op: ir.Op) -> Cost:
            if not isinstance(cost := cast(object, function(op)), Cost):
                raise UsageError(f"the rule for {key} must return an onnxscan.Cost, not {cost!r}")
            return cost

        cost_rule(key, formula=(function.__doc__ or "a user's rule").strip().splitlines()[0])(checked)
        USER_RULES.add(key)
        if shapes:
            SHAPE_RULES[key] = lambda op: [ir.Form(op.input(0).dtype, tuple(map(int, dims))) for dims in shapes(op)]
        return function

    return register
