"""The user's file as it is, with its stale shapes and all, or the least changed copy that onnxruntime can be given."""

import re
from math import prod
from pathlib import Path

import onnx
from onnx import ModelProto, TensorProto, numpy_helper

from onnxscan.edit.protos import nodes_in, tensors_in
from onnxscan.edit.publish import writing_to
from onnxscan.edit.save import INLINE
from onnxscan.graph import dtypes
from onnxscan.graph.load import is_binary
from onnxscan.graph.model import Model
from onnxscan.graph.weights import Stored, WeightsUnavailable
from onnxscan.runtime.tasks import ModelFile

_PAGE = 4096


def file_to_try(model: Model, folder: Path, names_nodes: bool = False) -> ModelFile:
    """Give the file for a trial, with zeros for absent weights.

    If it `names_nodes`, a node without a name takes that of its output. Raises RunError.
    """
    path = model.path
    lacks_weights = not has_all_weights(model)
    lacks_names = names_nodes and any(not node.label for body in model.body.walk() for node in body.nodes)
    if path and is_binary(path) and not lacks_weights and not lacks_names:
        is_utf8 = not re.search("[\ud800-\udfff]", str(path.absolute()))  # onnxruntime opens no other name.
        return {"model": str(path.absolute()), "weight_folder": None if is_utf8 else str(path.absolute().parent)}
    copy = folder / ("named.onnx" if names_nodes else "model.onnx")
    with writing_to(folder):
        proto = _whole_proto(model)
        if lacks_names:
            for node in nodes_in(proto):
                node.name = node.name or next(filter(None, node.output), "")
        if lacks_weights:
            _point_at_zeros(proto, model, copy.with_suffix(".zeros"))
        copy.write_bytes(proto.SerializeToString())
    has_own_weights = path is not None and not lacks_weights
    return {"model": str(copy), "weight_folder": str(path.absolute().parent) if path and has_own_weights else None}


def has_all_weights(model: Model) -> bool:
    pieces = (piece for stored in model.stored() for piece in stored.pieces)
    return model.why_weights_are_missing is None and not any(map(_is_cut_short, pieces))


def _is_cut_short(tensor: TensorProto) -> bool:
    return tensor.HasField("raw_data") and len(tensor.raw_data) < _length(tensor)


def _length(tensor: TensorProto) -> int:
    return dtypes.byte_count(tensor.data_type, prod(tensor.dims)) if tensor.data_type in dtypes.BITS else 0


def _whole_proto(model: Model) -> ModelProto:
    if model.path and is_binary(model.path):
        return onnx.load(model.path, format="protobuf", load_external_data=False)
    return ModelProto.FromString(model.proto.SerializeToString())


def _point_at_zeros(proto: ModelProto, model: Model, zeros: Path) -> None:
    """Point the absent weights at a file of zeros, which is sparse and so takes no room.

    A small tensor may hold a shape, and keeps its values if it has any.
    """
    end = 0
    absent = [each for each in tensors_in(proto) if each.data_location == TensorProto.EXTERNAL or _is_cut_short(each)]
    for tensor in absent:
        length = _length(tensor)
        if length <= INLINE:
            _take_inside(tensor, model, length)
            continue
        del tensor.external_data[:]
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": zeros.name, "offset": end, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        end += -(-length // _PAGE) * _PAGE
    with zeros.open("wb") as file:
        file.truncate(end)


def _take_inside(tensor: TensorProto, model: Model, length: int) -> None:
    try:
        tensor.CopyFrom(numpy_helper.from_array(Stored(tensor.name, tensor, model.files).read(), tensor.name))
    except WeightsUnavailable:
        tensor.CopyFrom(TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims))
        tensor.raw_data = bytes(length)
