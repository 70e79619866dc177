"""Cost rules for a user's own operators."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar, cast

from onnxscan.errors import UsageError
from onnxscan.graph import ir
from onnxscan.graph.faults import Unknown
from onnxscan.graph.model import operator_key
from onnxscan.graph.signature import ANY_INPUTS
from onnxscan.ops.entry import OPERATORS, Cost, CostRule, Operator


class OpTensor(Protocol):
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
    def inputs(self) -> Sequence[OpTensor]: ...

    @property
    def outputs(self) -> Sequence[OpTensor]: ...

    @property
    def output(self) -> OpTensor:
        """The first output."""

    @property
    def attributes(self) -> Mapping[str, Any]: ...


Rule = TypeVar("Rule", bound=Callable[[Op], Cost])


def rule(
    op_type: str, *, domain: str = "", shapes: Callable[[Op], Sequence[Sequence[int]]] | None = None
) -> Callable[[Rule], Rule]:
    """Register the decorated function as the cost rule of an operator, for every later scan in this process.

    `shapes` gives the shape of each output, whose element type is then that of the first input. Without it, the
    shapes stored in the file are used where they fit. A second rule for the same operator replaces the first, and
    one for a built-in operator raises UsageError. So does a scan in which the rule raises an exception.
    """
    key = operator_key(op_type, domain)

    def types(op: ir.Operation) -> list[ir.TensorType]:
        assert shapes is not None
        dtype = op.inputs[0].dtype if op.inputs else 0
        with _blaming("shapes function", op):
            return [ir.TensorType(dtype, tuple(map(int, dims))) for dims in shapes(op)]

    def register(function: Rule) -> Rule:
        def count(op: ir.Operation) -> Cost:
            with _blaming("rule", op):
                cost = cast(object, function(op))
                if isinstance(cost, Cost):
                    return Cost(**{name: int(figure) for name, figure in vars(cost).items() if figure is not None})
            raise UsageError(f"the rule for {key} must return an onnxscan.Cost, not {cost!r}")

        if key in OPERATORS and not OPERATORS[key].from_user:
            raise UsageError(f"{key} already has a cost rule")
        formula = (function.__doc__ or "").strip().partition("\n")[0] or "a user's rule"
        OPERATORS[key] = Operator(
            inputs=ANY_INPUTS,
            shape=types if shapes else None,
            cost=CostRule(formula, count),
            reusable=False,
            from_user=True,
        )
        return function

    return register


def has_user_rules() -> bool:
    return any(entry.from_user for entry in OPERATORS.values())


@contextmanager
def _blaming(what: str, op: ir.Operation) -> Iterator[None]:
    """An exception in the user's code is reported as that code's, with its line, and never as a fault of the model."""
    try:
        yield
    except Unknown:
        raise
    except Exception as error:
        theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        where = f" at line {theirs[0].lineno} of {theirs[0].filename}" if theirs else ""
        message = f"the {what} for {op.key} raises {type(error).__name__}{where}, on node {op.node.name}: {error}"
        raise UsageError(message) from error
