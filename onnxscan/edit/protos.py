"""The parts of a ModelProto, wherever they stand in it."""

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto


def nodes_in(proto: ModelProto) -> Iterator[NodeProto]:
    """Those of the subgraphs and the local functions too."""
    pending = [node for graph in _outermost_graphs(proto) for node in graph.node]
    pending += [node for function in proto.functions for node in function.node]
    while pending:
        node = pending.pop()
        yield node
        pending += [inner for attribute in node.attribute for inner in attribute.g.node]


def tensors_in(proto: ModelProto) -> Iterator[TensorProto]:
    attributes = [attribute for node in nodes_in(proto) for attribute in node.attribute]
    attributes += [attribute for function in proto.functions for attribute in function.attribute_proto]
    graphs = [*_outermost_graphs(proto), *(attribute.g for attribute in attributes if attribute.HasField("g"))]
    sparse = [each for graph in graphs for each in graph.sparse_initializer]
    sparse += [attribute.sparse_tensor for attribute in attributes if attribute.HasField("sparse_tensor")]
    yield from (tensor for graph in graphs for tensor in graph.initializer)
    yield from (attribute.t for attribute in attributes if attribute.HasField("t"))
    yield from (piece for each in sparse for piece in (each.values, each.indices))


def _outermost_graphs(proto: ModelProto) -> list[GraphProto]:
    return [proto.graph, *(graph for each in proto.training_info for graph in (each.initialization, each.algorithm))]
