"""Stored tensors as references, which stand in a model until it is saved."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from onnx import TensorProto, numpy_helper

from onnxscan.graph import dtypes, wire
from onnxscan.graph.weights import Array, Files, Place, Stored

NARROW_TYPES: dict[int, np.dtype[Any]] = {
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.BFLOAT16: np.dtype(ml_dtypes.bfloat16),
}
_NUMPY_TYPES: dict[int, np.dtype[Any]] = {**NARROW_TYPES, TensorProto.FLOAT: np.dtype(np.float32)}
_PREFIX = "onnxscan-weight-"
_BLOCK_BYTES = 1 << 22
_RAW_DATA = 9


def limits_of(dtype: int) -> Any:
    return ml_dtypes.finfo(_NUMPY_TYPES[dtype])  # type: ignore[no-untyped-call, unused-ignore]


def largest(dtype: int) -> float:
    return float(limits_of(dtype).max)


def rounded(values: Array, dtype: int) -> Array:
    """Round a weight as converters do: a finite value beyond the range becomes the largest one, and not infinity."""
    wide = values.astype(np.float32, copy=False)
    most = np.float32(largest(dtype))
    return np.where(np.isinf(wide), wide, np.clip(wide, -most, most)).astype(NARROW_TYPES[dtype])


class Payload(NamedTuple):
    """The values of a tensor, as one field of its message."""

    field: int
    length: int
    blocks: Iterator[bytes]


class Weight(NamedTuple):
    stored: Stored
    dtype: int
    """The type that it is written in."""
    rounded_to: int | None = None
    is_flushed: bool = False
    """Whether its denormal values are written as zeros."""

    @property
    def nbytes(self) -> int:
        return dtypes.byte_count(self.dtype, self.stored.size)

    def blocks(self) -> Iterator[bytes]:
        """Yield the bytes to write, a block at a time. Raises WeightsUnavailable if they cannot be read."""
        stored = self.stored
        if self.is_flushed:
            for chunk in stored.chunks():
                yield np.where(np.abs(chunk) < np.finfo(chunk.dtype).smallest_normal, 0, chunk).tobytes()
        elif self.dtype != stored.dtype or self.rounded_to:
            for chunk in stored.chunks():
                values = rounded(chunk, self.rounded_to) if self.rounded_to else chunk
                yield values.astype(_NUMPY_TYPES[self.dtype]).tobytes()
        elif (place := self._place) and not place.varint_field:
            yield from _read(place._replace(length=self.nbytes))
        elif isinstance(stored.proto, TensorProto) and stored.proto.raw_data:
            yield stored.proto.raw_data
        else:
            yield numpy_helper.from_array(stored.read()).raw_data

    @property
    def payload(self) -> Payload:
        """The values for a tensor that holds them itself. An unchanged one keeps the field that the file has it in."""
        is_unchanged = self == Weight(self.stored, self.stored.dtype)
        if is_unchanged and wire.EMBEDDED in self._records and (place := self._place):
            return Payload(int(self._records[wire.EMBEDDED]), place.length, _read(place))
        return Payload(_RAW_DATA, self.nbytes, self.blocks())

    @property
    def is_external(self) -> bool:
        """Whether the user's model has it in a file of weights."""
        return bool(self._records) and wire.EMBEDDED not in self._records

    def point_back(self, tensor: TensorProto) -> None:
        """Turn a reference to an unchanged weight back into what the user's model has."""
        name = tensor.name
        written = self.stored.proto
        tensor.CopyFrom(written if isinstance(written, TensorProto) else numpy_helper.from_array(self.stored.read()))
        if tensor.name != name:
            tensor.name = name

    @property
    def _records(self) -> dict[str, str]:
        return {entry.key: entry.value for piece in self.stored.pieces for entry in piece.external_data}

    @property
    def _place(self) -> Place | None:
        return next(iter(self.stored.places()), None) if isinstance(self.stored.proto, TensorProto) else None


def _read(place: Place) -> Iterator[bytes]:
    with place.path.open("rb") as file:
        file.seek(place.offset)
        for start in range(0, place.length, _BLOCK_BYTES):
            yield file.read(min(_BLOCK_BYTES, place.length - start))


class Weights:
    """The weights that a model refers to. The location of an external tensor names its entry here."""

    def __init__(self) -> None:
        self._locations: dict[Weight, str] = {}
        self._weights: dict[str, Weight] = {}
        self._in_files: dict[tuple[Files, bytes], Weight] = {}

    def as_in_the_file(self, tensor: TensorProto, files: Files) -> Weight:
        """Give the weight of a tensor whose values lie outside the parsed model. It is the same one on every call."""
        record = tensor.SerializeToString()
        if (files, record) not in self._in_files:
            stored = Stored(str(tensor.name), TensorProto.FromString(record), files)
            self._in_files[files, record] = Weight(stored, stored.dtype)
        return self._in_files[files, record]

    def location_of(self, weight: Weight) -> str:
        location = self._locations.setdefault(weight, f"{_PREFIX}{len(self._locations)}")
        self._weights[location] = weight
        return location

    def at(self, location: object) -> Weight | None:
        return self._weights.get(str(location))

    def refer(self, tensor: TensorProto, weight: Weight) -> None:
        tensor.data_type, tensor.data_location = weight.dtype, TensorProto.EXTERNAL
        tensor.dims[:] = weight.stored.shape
        del tensor.external_data[:]
        tensor.external_data.add(key="location", value=self.location_of(weight))

    def behind(self, tensor: TensorProto) -> Weight | None:
        return next((self.at(entry.value) for entry in tensor.external_data if entry.key == "location"), None)
