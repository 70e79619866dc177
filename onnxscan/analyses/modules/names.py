"""Module paths, and the names of weights that give them away."""

import re
from collections.abc import Iterable
from typing import TypeAlias

from onnxscan.graph.ir import CONSTANT, Operation
from onnxscan.graph.signature import Role
from onnxscan.ops.idioms import named_weight

ModulePath: TypeAlias = tuple[str, ...]

MAX_DEPTH = 40
_WEIGHT_NAME = re.compile(r"(.+)\.(weight|bias|gamma|beta|kernel)(_\w+)?")


def dotted(path: str) -> ModulePath:
    return tuple(filter(None, path.split("."))) if "." in path or not path else (path,)


def weight_names(op: Operation) -> list[str]:
    """The names of the stored tensors behind the op's weights."""
    given = op.given(Role.WEIGHT, Role.BIAS, Role.AFFINE, Role.TABLE)
    tensors = [named_weight(tensor) for tensor in given if tensor.origin is CONSTANT]
    return [tensor.name for tensor in tensors if tensor.name and not (tensor.stored and tensor.stored.in_node)]


def by_weight(op: Operation) -> ModulePath | None:
    matches = filter(None, map(_WEIGHT_NAME.fullmatch, weight_names(op)))
    return next((dotted(match[1]) for match in matches), None)


def shared(paths: Iterable[ModulePath]) -> ModulePath:
    columns = list(zip(*paths, strict=False))
    depth = next((index for index, column in enumerate(columns) if len(set(column)) > 1), len(columns))
    return tuple(column[0] for column in columns[:depth])
