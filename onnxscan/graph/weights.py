"""Stored tensors: where their values lie, and reading them on demand in chunks."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from onnxscan.errors import ModelError, OnnxScanError
from onnxscan.graph import dtypes, wire
from onnxscan.support.files import stamp

Array: TypeAlias = NDArray[Any]

CHUNK = 1 << 18
"""Elements read at a time. A multiple of 8, so that packed elements end on a byte."""

_EXTERNAL = TensorProto.EXTERNAL
_LONGEST_POINTER = 1024
_VARINT_FIELDS = {5: "int32_data", 7: "int64_data", 11: "uint64_data"}


class WeightsUnavailable(Exception):
    """The values of a stored tensor cannot be read. The message says why."""


class Place(NamedTuple):
    """A run of bytes in a file."""

    path: Path
    offset: int
    length: int
    varint_field: int | None = None
    """The TensorProto field, when the bytes are packed varints and not raw little-endian values."""


class Files:
    """The files that hold the weights of one model."""

    def __init__(self, model_path: Path | None) -> None:
        self.model_path = model_path
        self._found: dict[str, tuple[Path, int]] = {}
        self._stamps = {model_path: stamp(model_path)} if model_path else {}

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raises ModelError if a file has changed by the end of the block, whose results may then be a blend."""
        try:
            yield
        except OnnxScanError:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        for path in filter(self.has_changed, self._stamps):
            raise ModelError(f"{path} changed while it was being read. Try again once it is written") from None

    def has_changed(self, path: Path) -> bool:
        return stamp(path) != self._stamps[path]

    def place(self, tensor: TensorProto) -> Place:
        record = {entry.key: str(entry.value) for entry in tensor.external_data}
        if self.model_path is None:
            raise WeightsUnavailable("a ModelProto has no folder to find external data in: pass the model's path")
        embedded = wire.EMBEDDED in record
        name = self.model_path.name if embedded else record.get("location", "")
        if name not in self._found:
            self._found[name] = _find(self.model_path, name)
            real = self._found[name][0]
            self._stamps.setdefault(real, self._stamps[self.model_path] if embedded else stamp(real))
        path, size = self._found[name]
        try:
            offset, field = int(record.get("offset", 0)), int(record.get(wire.EMBEDDED, 0))
            raw_length = dtypes.byte_count(tensor.data_type, prod(tensor.dims))
            length = int(record.get("length", 0)) or raw_length  # onnxruntime takes 0 for "not stated".
        except (ValueError, KeyError):
            raise WeightsUnavailable(f"the record of a tensor in {name} is damaged") from None
        if offset < 0 or offset + length > size or (length < raw_length and field not in _VARINT_FIELDS):
            raise WeightsUnavailable(f"{name} is too short for its tensors: is it truncated?")
        return Place(path, offset, length, field if field in _VARINT_FIELDS else None)


def _find(model_path: Path, name: str) -> tuple[Path, int]:
    """Resolve a weight file, which must lie in the model's folder or, if the model is a link, in its target's."""
    try:
        real_model = model_path.resolve()
        path = (model_path.parent / name).resolve()
        # A Hugging Face cache links both the model and its data into one folder of blobs.
        in_folder = path.is_relative_to(model_path.parent.resolve()) or path.parent == real_model.parent
        if not in_folder or Path(name).is_absolute():
            raise WeightsUnavailable(f"{name} lies outside the model's folder and is not read")
        if not path.is_file():
            raise WeightsUnavailable(f"{name} is not beside the model")
        size = path.stat().st_size
        if size < _LONGEST_POINTER and path.read_bytes().startswith(b"version https://git-lfs"):
            raise WeightsUnavailable(f"{name} is a Git LFS pointer, not the weights")
        return path, size
    except (OSError, ValueError, RuntimeError) as error:
        raise WeightsUnavailable(f"{name} cannot be opened: {error}") from None


class Stored:
    """An initializer, or the value of a Constant node."""

    __slots__ = ("dtype", "files", "in_node", "name", "proto", "shape")

    def __init__(self, name: str, proto: TensorProto | SparseTensorProto, files: Files, in_node: bool = False) -> None:
        self.name, self.proto, self.files, self.in_node = name, proto, files, in_node
        self.dtype: int = proto.data_type if isinstance(proto, TensorProto) else proto.values.data_type
        self.shape = tuple(proto.dims[:])

    @property
    def pieces(self) -> tuple[TensorProto, ...]:
        """The values and, for a sparse tensor, their indices."""
        return (self.proto,) if isinstance(self.proto, TensorProto) else (self.proto.values, self.proto.indices)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        if isinstance(self.proto, TensorProto):
            return dtypes.byte_count(self.dtype, prod(self.shape))
        return sum(dtypes.byte_count(piece.data_type, prod(piece.dims)) for piece in self.pieces)

    @property
    def may_lie_outside(self) -> bool:
        return not isinstance(self.proto, TensorProto) or self.proto.data_location == _EXTERNAL

    def places(self) -> list[Place]:
        """Where the values lie outside the parsed model. Raises WeightsUnavailable if they cannot be read."""
        return [self.files.place(piece) for piece in self.pieces if piece.data_location == _EXTERNAL]

    def read(self) -> Array:
        """All values at once. The caller bounds the size."""
        return _whole(self.chunks(), self.dtype).reshape(self.shape)

    def chunks(self, size: int = 0) -> Iterator[Array]:
        """The values in row-major order, as flat arrays, of about `size` elements where the storage allows."""
        if not dtypes.can_be_read(self.dtype):
            raise WeightsUnavailable(f"this onnx cannot read the {dtypes.NAMES[self.dtype]} of {self.name}. Upgrade it")
        count = 0
        try:
            proto, files = self.proto, self.files
            for chunk in _dense(proto, files, size) if isinstance(proto, TensorProto) else _sparse(proto, files):
                count += chunk.size
                yield chunk
        except (ValueError, TypeError, KeyError, IndexError, OSError) as error:
            raise WeightsUnavailable(f"the values of {self.name} cannot be read: {error}") from None
        if count != self.size:
            raise WeightsUnavailable(f"{self.name} holds {count} values, but its shape asks for {self.size}")


def _whole(chunks: Iterator[Array], dtype: int) -> Array:
    pieces = list(chunks) or [np.empty(0, helper.tensor_dtype_to_np_dtype(dtype))]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _dense(tensor: TensorProto, files: Files, wanted: int = 0) -> Iterator[Array]:
    if tensor.data_location != _EXTERNAL:
        yield numpy_helper.to_array(tensor).reshape(-1)
        return
    place = files.place(tensor)
    if files.has_changed(place.path):
        raise WeightsUnavailable(f"{place.path.name} has changed since it was opened")
    with place.path.open("rb") as file:
        file.seek(place.offset)
        if place.varint_field:
            yield from _varints(file, tensor, place.varint_field, place.length)
            return
        dtype, size = tensor.data_type, prod(tensor.dims)
        step = wanted if wanted and dtypes.BITS[dtype] >= 8 else CHUNK
        for start in range(0, size, step):
            count = min(step, size - start)
            raw = file.read(dtypes.byte_count(dtype, count))
            if dtypes.BITS[dtype] < 8:
                yield numpy_helper.to_array(TensorProto(data_type=dtype, dims=[count], raw_data=raw))
            else:
                yield np.frombuffer(raw, helper.tensor_dtype_to_np_dtype(dtype), count)


def _varints(file: BinaryIO, tensor: TensorProto, field: int, length: int) -> Iterator[Array]:
    """Cut packed varints after a whole number, and let protobuf decode each piece."""
    remaining, pending = prod(tensor.dims), b""
    per_number = max(1, 8 // dtypes.BITS[tensor.data_type])
    for start in range(0, length, CHUNK):
        pending += file.read(min(CHUNK, length - start))
        whole = pending.rstrip(bytes(range(0x80, 0x100)))
        pending = pending[len(whole) :]
        piece = TensorProto.FromString(wire.delimited(field, whole))
        count = min(remaining, len(getattr(piece, _VARINT_FIELDS[field])) * per_number)
        piece.data_type = tensor.data_type
        piece.dims.append(count)
        remaining -= count
        yield numpy_helper.to_array(piece)


def _sparse(tensor: SparseTensorProto, files: Files) -> Iterator[Array]:
    values, indices = (_whole(_dense(piece, files), piece.data_type) for piece in (tensor.values, tensor.indices))
    if len(tensor.indices.dims) == 2:
        indices = np.ravel_multi_index(tuple(indices.reshape(tensor.indices.dims).T), tensor.dims)
    order = np.argsort(indices)
    values, indices, size = values[order], indices[order], prod(tensor.dims)
    for start in range(0, size, CHUNK):
        chunk = np.zeros(min(CHUNK, size - start), values.dtype)
        low, high = np.searchsorted(indices, [start, start + chunk.size])
        chunk[indices[low:high] - start] = values[low:high]
        yield chunk
