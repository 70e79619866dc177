"""Module paths, and the names of weights that give them away."""

import re
from collections.abc import Iterable
from typing import TypeAlias

from onnxscan.graph.ir import CONSTANT, Operation
from onnxscan.graph.signature import Role
from onnxscan.ops.idioms import named_weight

ModulePath: TypeAlias = tuple[str, ...]

MAX_DEPTH = 40
_WEIGHT_ROLES = Role.WEIGHT, Role.BIAS, Role.AFFINE, Role.TABLE
_WEIGHT_NAME = re.compile(r"(.+)\.(weight|bias|gamma|beta|kernel)(_\w+)?")


def dotted(path: str) -> ModulePath:
    return tuple(filter(None, path.split("."))) if "." in path or not path else (path,)


def weight_names(op: Operation) -> list[str]:
    """The names of the stored tensors behind the op's weights."""
    names = []
    for tensor in op.given(*_WEIGHT_ROLES):
        if tensor.origin is CONSTANT:
            named = named_weight(tensor)
            if named.name and not (named.stored and named.stored.in_node):
                names.append(named.name)
    return names


def by_weight(op: Operation) -> ModulePath | None:
    for name in weight_names(op):
        if match := _WEIGHT_NAME.fullmatch(name):
            return dotted(match[1])
    return None


def shared(paths: Iterable[ModulePath]) -> ModulePath:
    columns = list(zip(*paths, strict=False))
    depth = next((index for index, column in enumerate(columns) if len(set(column)) > 1), len(columns))
    return tuple(column[0] for column in columns[:depth])
