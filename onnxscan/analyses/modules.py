"""Recover the module that each node came from, by what its exporter leaves in names and metadata."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeAlias

from onnxscan.graph.ir import CONSTANT, DATA, Graph, Op
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.ops.idioms import named_weight

ModulePath: TypeAlias = tuple[str, ...]

_MAX_DEPTH = 40
_WEIGHT_NAME = re.compile(r"(.+)\.(weight|bias|gamma|beta|kernel)(_\w+)?")


@dataclass(eq=False, repr=False)
class Modules:
    paths: dict[Node, ModulePath] = field(default_factory=dict)
    classes: dict[ModulePath, str] = field(default_factory=dict)
    """The class of each module for which the file names one."""


def recover(graph: Graph) -> Modules:
    ops = list(graph.last_visits.values())
    found = Modules()
    if graph.model.from_mxnet:
        found.paths = _mxnet(ops)
        return found
    scoped: dict[ModulePath, list[Op]] = defaultdict(list)
    for op in ops:
        node = op.node
        path = _dynamo(op, found.classes) if node.metadata else None
        if path is None and node.calls:
            path = _function(node, found.classes)
        if path is None and node.name.startswith("/"):
            path = _torchscript(_scope(node.name))
            scoped[path].append(op)
        if path is None:
            path = _other(op, found.paths)
        found.paths[node] = path[:_MAX_DEPTH]
    for path, first_use in _reused(scoped).items():
        found.paths |= {op.node: first_use for op in scoped[path]}
    return found


def _dotted(path: str) -> ModulePath:
    return tuple(filter(None, path.split("."))) if "." in path or not path else (path,)


def _weight_names(op: Op) -> list[str]:
    """The names of the stored tensors behind the op's weights."""
    given = op.given(Role.WEIGHT, Role.BIAS, Role.AFFINE, Role.TABLE)
    tensors = [named_weight(tensor) for tensor in given if tensor.origin is CONSTANT]
    return [tensor.name for tensor in tensors if tensor.name and not (tensor.stored and tensor.stored.in_node)]


def _by_weight(op: Op) -> ModulePath | None:
    matches = filter(None, map(_WEIGHT_NAME.fullmatch, _weight_names(op)))
    return next((_dotted(match[1]) for match in matches), None)


def _dynamo(op: Op, classes: dict[ModulePath, str]) -> ModulePath | None:
    """The metadata lists the enclosing modules by their full paths, and last the operator itself."""
    metadata = {entry.key: str(entry.value) for entry in op.node.metadata}
    if "pkg.torch.onnx.name_scopes" not in metadata:
        return None
    scopes, kinds = (
        re.findall(r"'([^']*)'", metadata.get(f"pkg.torch.onnx.{key}", ""))[:-1]
        for key in ("name_scopes", "class_hierarchy")
    )
    paths = [_dotted(re.sub(r"@\d+", "", scope)) for scope in scopes]  # `@1` marks a module's second call.
    # A layer into which a BatchNorm was folded carries the BatchNorm's scope.
    folded = bool(kinds) and "BatchNorm" in kinds[-1] and Role.WEIGHT in op.roles
    for path, kind in zip(paths, kinds[:-1] if folded else kinds, strict=False):
        classes.setdefault(path, kind.rpartition(".")[2])
    if folded and (owner := _by_weight(op)):
        return owner
    return paths[-1] if paths else ()


def _function(node: Node, classes: dict[ModulePath, str]) -> ModulePath:
    path: ModulePath = ()
    for call, function in node.calls:
        if call.startswith("/"):  # TorchScript names a call by the module's whole path.
            own = _torchscript(_scope(call))
            path = own if own[: len(path)] == path else path + own
        else:
            path += _dotted(call.replace("/", "."))
        classes.setdefault(path, function)
    return path


def _scope(name: str) -> str:
    return name.rpartition("/")[0]


@lru_cache(maxsize=256)  # The nodes of a module mostly follow each other.
def _torchscript(scope: str) -> ModulePath:
    """`/layer1/layer1.0/conv1`: an indexed child repeats its container's name."""
    path: ModulePath = ()
    previous: ModulePath = ()
    for segment in map(_dotted, scope.split("/")[1:]):
        repeats = len(segment) > len(previous) and segment[: len(previous)] == previous
        path += segment[len(previous) :] if repeats else segment
        previous = segment
    return path


def _reused(scoped: dict[ModulePath, list[Op]]) -> dict[ModulePath, ModulePath]:
    """TorchScript calls a module's second use `relu_1`. A module that really has such a name has its own weights."""
    numbered = [path for path in scoped if any("_" in name and name[-1].isdigit() for name in path)]
    if not numbered:
        return {}
    weights = {path: {name for op in ops for name in _weight_names(op)} for path, ops in scoped.items()}
    for path, names in list(weights.items()):
        for depth in range(len(path)):
            weights.setdefault(path[:depth], set()).update(names)

    def merged(path: ModulePath) -> ModulePath:
        result: ModulePath = ()
        for depth, name in enumerate(path[:_MAX_DEPTH], 1):
            stem, _, number = name.rpartition("_")
            first = (*result, stem)
            reused = number.isdigit() and first in weights and weights[path[:depth]] <= weights[first]
            result = first if reused or (number.isdigit() and stem.isdigit()) else (*result, name)
        return result

    return {path: merged(path) for path in numbered}


def _other(op: Op, paths: dict[Node, ModulePath]) -> ModulePath:
    written = op.node.label
    if "/" in written:
        return _dotted(re.split(r"[;:]", written)[0].rpartition("/")[0].replace("/", "."))
    if "." in written and "::" not in written:
        return _dotted(written.removesuffix(f".{op.node.op_type}"))
    if op.inputs and (owner := _by_weight(op)):
        return owner
    # A node that an optimiser made has no scope of its own, but the tensor that it writes may keep one.
    if op.node.outputs and op.node.outputs[0].startswith("/"):
        return _torchscript(_scope(op.node.outputs[0]))
    before = [paths.get(x.producer.node, ()) for x in op.inputs if x.producer and x.origin is DATA]
    return _shared(before)[:-1] if before else ()


def _shared(paths: Iterable[ModulePath]) -> ModulePath:
    columns = list(zip(*paths, strict=False))
    depth = next((index for index, column in enumerate(columns) if len(set(column)) > 1), len(columns))
    return tuple(column[0] for column in columns[:depth])


def _mxnet(ops: list[Op]) -> dict[Node, ModulePath]:
    """`resnetv10_stage1_conv0_fwd`: the network's prefix, the blocks' prefixes, and what the exporter appends."""
    stems = {
        op: re.split(r"_fwd|__|_rnn\d(?!.*_rnn\d)", op.node.outputs[0] if op.node.outputs else "")[0] for op in ops
    }
    paths = {op: tuple(filter(None, stem.split("_")))[:_MAX_DEPTH] for op, stem in stems.items()}
    working = [path for op, path in paths.items() if not op.free]
    has_prefix = bool(_shared(working)) and any(len(path) > 1 for path in working)
    real = {path[:depth] for path in working for depth in range(len(path) + 1)} | {()}

    def trimmed(path: ModulePath) -> ModulePath:  # The exporter's helper nodes have names that are no modules.
        return next(path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in real)

    return {op.node: trimmed(path)[1 if has_prefix else 0 :] for op, path in paths.items()}
