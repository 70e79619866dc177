"""Write a model whose weights are references, a block of each at a time."""

from collections.abc import Iterator
from pathlib import Path

from onnx import GraphProto, ModelProto, TensorProto

from onnxscan.edit.weights import Weight, Weights
from onnxscan.graph import wire

INLINE = 1024
"""Bytes. onnxruntime cannot infer shapes from external data, so smaller tensors are always inside the model."""
LARGEST_FILE = (2 << 30) - (16 << 20)
"""Protobuf's limit, with room to spare."""

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_PAGE = 4096


class WeightFile:
    """External data. Several models can share one, in which each weight stands once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets: dict[Weight, int] = {}

    def offset_of(self, weight: Weight) -> int:
        if weight not in self._offsets:
            with self.path.open("ab") as file:
                file.write(bytes(-file.tell() % _PAGE))
                self._offsets[weight] = file.tell()
                file.writelines(weight.blocks())
        return self._offsets[weight]


def size_with_weights(proto: ModelProto, weights: Weights) -> int:
    return proto.ByteSize() + sum(weight.nbytes for _, weight in _references(proto.graph, weights))


def save_beside(proto: ModelProto, weights: Weights, path: Path, weight_file: WeightFile) -> None:
    """With the weights in a file of the same folder. The proto is used up."""
    for tensor, weight in _references(proto.graph, weights):
        if weight.nbytes <= INLINE:
            _fill(tensor, weight)
            continue
        del tensor.external_data[:]
        record = {"location": weight_file.path.name, "offset": weight_file.offset_of(weight), "length": weight.nbytes}
        for key, value in record.items():
            tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(proto.SerializeToString())


def save_whole(proto: ModelProto, weights: Weights, path: Path) -> None:
    """With the weights inside. Protobuf would want them all in memory, so their framing is written here.

    The proto is used up.
    """
    graph, streamed = proto.graph, []
    for place in reversed(range(len(graph.initializer))):
        tensor = graph.initializer[place]
        if weight := weights.behind(tensor):
            head = TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims).SerializeToString()
            head += wire.header(_RAW_DATA, weight.nbytes)
            streamed.append((wire.header(_INITIALIZER, len(head) + weight.nbytes) + head, weight))
            del graph.initializer[place]
    for tensor, weight in _references(graph, weights):
        _fill(tensor, weight)
    rest = graph.SerializeToString()
    proto.ClearField("graph")
    with path.open("wb") as file:
        file.write(proto.SerializeToString())
        file.write(wire.header(_GRAPH, len(rest) + sum(len(head) + weight.nbytes for head, weight in streamed)) + rest)
        for head, weight in reversed(streamed):
            file.write(head)
            file.writelines(weight.blocks())


def _fill(tensor: TensorProto, weight: Weight) -> None:
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    tensor.raw_data = b"".join(weight.blocks())


def _references(graph: GraphProto, weights: Weights) -> Iterator[tuple[TensorProto, Weight]]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))):
        if weight := weights.behind(tensor):
            yield tensor, weight
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from _references(attribute.g, weights)
