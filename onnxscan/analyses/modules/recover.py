"""Recover the module that each node came from, by what its exporter leaves in names and metadata."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from onnxscan.analyses.modules import converted
from onnxscan.analyses.modules.mxnet import mxnet_paths
from onnxscan.analyses.modules.names import MAX_DEPTH, ModulePath, by_weight, dotted, shared
from onnxscan.analyses.modules.torchscript import borrowed, path_of_scope, reused, scope_of
from onnxscan.graph.ir import DATA, Graph, Operation
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role


@dataclass(eq=False, repr=False)
class Modules:
    paths: dict[Node, ModulePath] = field(default_factory=dict)
    classes: dict[ModulePath, str] = field(default_factory=dict)
    """The class of each module for which the file names one."""


def recover(graph: Graph) -> Modules:
    ops = list(graph.last_visits.values())
    if graph.model.from_mxnet:
        return Modules(mxnet_paths(ops))
    if converted.is_from_tensorflow(graph.model):
        return Modules(converted.tensorflow_paths(graph, ops))
    if converted.is_from_paddle(graph.model):
        return Modules(converted.paddle_paths(ops))
    found = Modules()
    scoped: dict[ModulePath, list[Operation]] = defaultdict(list)
    for op in ops:
        node = op.node
        path = _dynamo(op, found.classes) if node.metadata else None
        if path is None and node.calls:
            path = _function(node, found.classes)
        if path is None and node.name.startswith("/"):
            path = path_of_scope(scope_of(node.name))
            scoped[path].append(op)
        if path is None:
            path = _other(op, found.paths)
        found.paths[node] = path[:MAX_DEPTH]
    first_uses, skipped = reused(scoped), borrowed(scoped)
    for path in first_uses.keys() | skipped.keys():
        real = first_uses.get(path, path)[skipped.get(path, 0) : MAX_DEPTH]
        found.paths |= {op.node: real for op in scoped[path]}
    return found


def _dynamo(op: Operation, classes: dict[ModulePath, str]) -> ModulePath | None:
    """The metadata lists the enclosing modules by their full paths, and last the operator itself."""
    metadata = {entry.key: str(entry.value) for entry in op.node.metadata}
    if "pkg.torch.onnx.name_scopes" not in metadata:
        return None
    scopes, kinds = (
        re.findall(r"'([^']*)'", metadata.get(f"pkg.torch.onnx.{key}", ""))[:-1]
        for key in ("name_scopes", "class_hierarchy")
    )
    paths = [dotted(re.sub(r"@\d+", "", scope)) for scope in scopes]  # `@1` marks a module's second call.
    # A layer into which a BatchNorm was folded carries the BatchNorm's scope.
    folded = bool(kinds) and "BatchNorm" in kinds[-1] and Role.WEIGHT in op.roles
    for path, kind in zip(paths, kinds[:-1] if folded else kinds, strict=False):
        classes.setdefault(path, kind.rpartition(".")[2])
    if folded and (owner := by_weight(op)):
        return owner
    return paths[-1] if paths else ()


def _function(node: Node, classes: dict[ModulePath, str]) -> ModulePath:
    path: ModulePath = ()
    for call, function in node.calls:
        if call.startswith("/"):  # TorchScript names a call by the module's whole path.
            own = path_of_scope(scope_of(call))
            path = own if own[: len(path)] == path else path + own
        else:
            path += dotted(call.replace("/", "."))
        classes.setdefault(path, function)
    return path


def _other(op: Operation, paths: dict[Node, ModulePath]) -> ModulePath:
    written = op.node.label
    if "/" in written:
        return dotted(re.split(r"[;:]", written)[0].rpartition("/")[0].replace("/", "."))
    if "." in written and "::" not in written:
        return dotted(written.removesuffix(f".{op.node.op_type}"))
    if op.inputs and (owner := by_weight(op)):
        return owner
    # A node that an optimiser made has no scope of its own, but the tensor that it writes may keep one.
    if op.node.outputs and op.node.outputs[0].startswith("/"):
        return path_of_scope(scope_of(op.node.outputs[0]))
    before = [paths.get(x.producer.node, ()) for x in op.inputs if x.producer and x.origin is DATA]
    return shared(before)[:-1] if before else ()
