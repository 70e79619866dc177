"""Write a model whose weights are references, a block of each at a time."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from onnx import ModelProto, TensorProto

from onnxscan.edit.protos import tensors_in
from onnxscan.edit.weights import Weight, Weights
from onnxscan.graph import wire

INLINE = 1024
"""Bytes. onnxruntime cannot infer shapes from external data, so smaller tensors are always inside the model."""
LARGEST_FILE = (2 << 30) - (16 << 20)
"""Protobuf's limit, with room to spare."""

_GRAPH, _INITIALIZER = 7, 5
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

    def take(self, tensor: TensorProto, weight: Weight) -> None:
        del tensor.external_data[:]
        record = {"location": self.path.name, "offset": self.offset_of(weight), "length": weight.nbytes}
        for key, value in record.items():
            tensor.external_data.add(key=key, value=str(value))


def size_with_weights(proto: ModelProto, weights: Weights) -> int:
    return proto.ByteSize() + sum(weight.nbytes for _, weight in _references(proto, weights))


def save_beside(proto: ModelProto, weights: Weights, path: Path, weight_file: WeightFile) -> None:
    """Save a model with its weights in a file of the same folder. The proto is used up."""
    for tensor, weight in _references(proto, weights):
        if weight.nbytes <= INLINE:
            _fill(tensor, weight)
        else:
            weight_file.take(tensor, weight)
    path.write_bytes(proto.SerializeToString())


def keep_external(proto: ModelProto, weights: Weights, weight_file: WeightFile) -> None:
    """Move the weights that the user's model has in files of their own into this file."""
    for tensor, weight in _references(proto, weights):
        if weight.is_external:
            weight_file.take(tensor, weight)


def save_whole(proto: ModelProto, weights: Weights, path: Path) -> None:
    """Save a model with its weights inside. Protobuf would want them all in memory, so they are framed here.

    The proto is used up.
    """
    initializers = [_framed(tensor, weights.behind(tensor)) for tensor in proto.graph.initializer]
    del proto.graph.initializer[:]
    for tensor, weight in _references(proto, weights):
        _fill(tensor, weight)
    rest = proto.graph.SerializeToString()
    proto.ClearField("graph")
    with path.open("wb") as file:
        file.write(proto.SerializeToString())
        file.write(wire.header(_GRAPH, len(rest) + sum(length for length, _ in initializers)) + rest)
        for _, blocks in initializers:
            file.writelines(blocks)


def _framed(tensor: TensorProto, weight: Weight | None) -> tuple[int, Iterable[bytes]]:
    """Encode an initializer as a field of its graph, and give the length and the bytes."""
    if weight is None:
        whole = wire.delimited(_INITIALIZER, tensor.SerializeToString())
        return len(whole), [whole]
    _forget_its_place(tensor)
    field, length, blocks = weight.payload
    head = tensor.SerializeToString() + wire.header(field, length)
    head = wire.header(_INITIALIZER, len(head) + length) + head
    return len(head) + length, chain([head], blocks)


def _fill(tensor: TensorProto, weight: Weight) -> None:
    _forget_its_place(tensor)
    field, _, blocks = weight.payload
    tensor.MergeFromString(wire.delimited(field, b"".join(blocks)))


def _forget_its_place(tensor: TensorProto) -> None:
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def _references(proto: ModelProto, weights: Weights) -> list[tuple[TensorProto, Weight]]:
    return [(tensor, weight) for tensor in tensors_in(proto) if (weight := weights.behind(tensor))]
