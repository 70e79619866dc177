"""The parts of a ModelProto, wherever they stand in it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper


def nodes_in(proto: ModelProto) -> Iterator[NodeProto]:
    """Yield all nodes, also those of the subgraphs and the local functions."""
    outermost = [node for graph in _outermost_graphs(proto) for node in graph.node]
    return with_inner_nodes([*outermost, *(node for function in proto.functions for node in function.node)])


def with_inner_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    pending = list(nodes)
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


def remove_from(items: Any, is_meant: Callable[[Any], bool]) -> None:
    for place in reversed([place for place, item in enumerate(items) if is_meant(item)]):
        del items[place]


def drop_attributes(node: NodeProto, *names: str) -> None:
    remove_from(node.attribute, lambda attribute: attribute.name in names)


def set_attribute(node: NodeProto, name: str, value: object) -> None:
    drop_attributes(node, name)
    node.attribute.append(helper.make_attribute(name, value))


def set_input(node: NodeProto, place: int, name: str) -> None:
    """Set an input. Missing ones before it are written as left out, and left-out ones at the end are dropped."""
    node.input.extend([""] * (place + 1 - len(node.input)))
    node.input[place] = name
    while node.input and not node.input[-1]:
        del node.input[-1]
