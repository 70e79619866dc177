"""Symbolic dimensions, which may be arithmetic on others, as in `past_sequence_length + 1`."""

import ast
import operator
import re
from collections.abc import Callable, Mapping

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def solve(symbol: str, symbols: Mapping[str, int]) -> int | None:
    """The value of a dimension such as `batch` or `past_sequence_length + 1`."""
    if symbol in symbols:
        return symbols[symbol]
    expression = _parse(symbol)
    try:
        return _calculate(expression, symbols) if expression else None
    except (KeyError, ZeroDivisionError):
        return None


def _parse(symbol: str) -> ast.expr | None:
    """The symbol as arithmetic on other symbols, if it is that."""
    if len(symbol) > 200 or not re.fullmatch(r"[\w ()]*([-+*%]|//)[-\w ()+*/%]*|\d+", symbol):
        return None
    try:
        expression = ast.parse(symbol.strip(), mode="eval").body
        _calculate(expression, dict.fromkeys(_names(expression), 7))
    except (SyntaxError, KeyError, ZeroDivisionError):
        return None
    return expression


def _names(expression: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(expression) if isinstance(node, ast.Name)]


def atoms(symbol: str) -> list[str]:
    """The symbols that a dimension is made of."""
    expression = _parse(symbol)
    return _names(expression) if expression else [symbol]


def _calculate(expression: ast.expr, symbols: Mapping[str, int]) -> int:
    match expression:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            return symbols[name]
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_calculate(left, symbols), _calculate(right, symbols))
    raise KeyError
