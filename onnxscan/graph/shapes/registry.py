"""Shape rules of our own, for operators where onnx has none, differs from onnxruntime, or checks too little.

The commonest operators have one too: a plain convolutional network then never waits for onnx to load its schemas.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from onnxscan.graph.ir import Dims, Form, Mismatch, Op, show

ShapeRule: TypeAlias = Callable[[Op], Sequence[Form]]
"""Gives the forms of the outputs, in order. It may give more or fewer than the node has."""

SHAPE_RULES: dict[str, ShapeRule] = {}


def shape_rule(*keys: str) -> Callable[[ShapeRule], ShapeRule]:
    def register(function: ShapeRule) -> ShapeRule:
        assert not SHAPE_RULES.keys() & keys
        SHAPE_RULES.update(dict.fromkeys(keys, function))
        return function

    return register


def broadcast(*shapes: Dims) -> Dims:
    if len(set(shapes)) == 1:
        return shapes[0]
    rank = max(map(len, shapes))
    result: list[int | None] = []
    for axis in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        sizes = set(axis) - {1, None}
        if len(sizes) > 1:
            raise Mismatch(f"{' and '.join(map(show, shapes))} cannot be broadcast together")
        result.append(sizes.pop() if sizes else None if None in axis else 1)
    return tuple(result)


def agree(left: int | None, right: int | None, what: str) -> None:
    if None not in (left, right) and left != right:
        raise Mismatch(f"{what} differ: {left} and {right}")
