"""The layers of models from tf2onnx, keras2onnx and paddle2onnx. Many of their nodes have made-up names."""

import re
from collections.abc import Iterator
from itertools import takewhile

from onnxscan.analyses.modules.names import MAX_DEPTH, ModulePath, dotted, shared
from onnxscan.graph.ir import CONSTANT, DATA, Graph, Operation
from onnxscan.graph.model import Model, Node
from onnxscan.graph.signature import Role
from onnxscan.ops.idioms import named_weight

_PADDLE_WEIGHT = re.compile(r"(.+?)(\.[wb]_\d+|_weights?|_scale|_offset|_mean|_variance|_bias|_[wb])(_deepcopy_\d+)?")
_CALLS = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")


def is_from_tensorflow(model: Model) -> bool:
    if model.proto.producer_name in ("tf2onnx", "keras2onnx"):
        return True
    return any(name.endswith(("/ReadVariableOp:0", "/kernel:0")) for name in model.body.initializers)


def is_from_paddle(model: Model) -> bool:
    if "paddle" in str(model.proto.producer_name).lower():
        return True
    first_nodes = model.body.nodes[:200]
    return any(name.startswith("p2o.") or name.endswith(".w_0") for node in first_nodes for name in node.outputs)


def paddle_paths(ops: list[Operation]) -> dict[Node, ModulePath]:
    """Only weights carry the name of a layer, as in `conv2d_0.w_0` or `conv1_bn_scale`."""

    def path_of(op: Operation) -> ModulePath:
        names = [named_weight(tensor).name for tensor in op.inputs if tensor.origin is CONSTANT]
        matches = filter(None, map(_PADDLE_WEIGHT.fullmatch, names))
        return next((dotted(match[1])[:MAX_DEPTH] for match in matches), ())

    return {op.node: path_of(op) for op in ops}


def tensorflow_paths(graph: Graph, ops: list[Operation]) -> dict[Node, ModulePath]:
    """Where the converter made a node, its weights, its result or its reader tell the layer."""
    layers_name_nodes = graph.model.proto.producer_name == "keras2onnx"
    paths: dict[Node, ModulePath] = {}
    for op in ops:
        label = op.node.label
        if layers_name_nodes and "/" not in label and re.match("[a-z]", label):
            paths[op.node] = dotted(label)[:MAX_DEPTH]
        elif (name := next((name for name in _names_for(graph, op) if "/" in name), None)) is not None:
            paths[op.node] = _layer(name)
        else:
            before = [paths.get(x.producer.node, ()) for x in op.inputs if x.producer and x.origin is DATA]
            paths[op.node] = shared(before)[:-1]
    return paths


def _names_for(graph: Graph, op: Operation) -> Iterator[str]:
    """Those of TensorFlow's operations that may be in the same layer, the likeliest first."""
    yield op.node.label
    weights = [named_weight(x).name for x in op.given(Role.WEIGHT, Role.BIAS) if x.origin is CONSTANT]
    variables = [re.sub(r"/ReadVariableOp.*", "", name) for name in weights]
    yield from variables[:1]
    yield from op.node.outputs[:1]
    yield from variables[1:]
    if weights and op.outputs:
        yield from (reader.node.label for reader in graph.readers.get(op.output, ()) if not reader.given(Role.WEIGHT))


def _layer(name: str) -> ModulePath:
    """Keras wraps a plain function in a layer such as `tf.math.add`, and a traced one in calls. Neither is a module."""
    scopes = re.split(r"[;:]", name)[0].split("/")[:-1]
    kept = [scope for place, scope in enumerate(scopes) if not (place and _CALLS.fullmatch(scope))]
    return dotted(".".join(takewhile(lambda scope: not scope.startswith("tf."), kept)))[:MAX_DEPTH]
