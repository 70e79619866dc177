"""Copy a serialised ModelProto, leaving out large tensor payloads.

This walks the protobuf framing only as far as needed to find tensors. A payload that is left out becomes an
`external_data` record of its place in the file, so embedded and external weights are read the same way later.
"""

from typing import BinaryIO

from onnx import TensorProto

from onnxscan.graph.limits import MAX_GRAPH_DEPTH

EMBEDDED = "onnxscan.field"
"""Key in `external_data` that marks a payload in the model file itself. Its value is the protobuf field number."""

SMALL = 1024
"""Fields up to this many bytes are copied whole: shapes, indices and scalars are among them."""

_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_PAYLOADS = {4, 5, 7, 9, 10, 11}  # float_data, int32_data, int64_data, raw_data, double_data, uint64_data
_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


class FramingError(ValueError):
    """The bytes are not a protobuf message."""


class TruncatedError(FramingError):
    """A field of the model runs past the end of the file."""


class NestingError(FramingError):
    """Graphs are nested deeper than the limit."""


def skeleton(file: BinaryIO, size: int) -> bytes:
    """The model in `file`, serialised without its large payloads."""
    return _copy(file, size, "model", 0)


def delimited(number: int, content: bytes) -> bytes:
    """One length-delimited protobuf field."""
    return _varint(number << 3 | _DELIMITED) + _varint(len(content)) + content


def _copy(file: BinaryIO, end: int, kind: str, depth: int) -> bytes:
    if depth > MAX_GRAPH_DEPTH + 1:
        raise NestingError
    parts: list[bytes] = []
    payloads: list[tuple[int, int, int]] = []
    copied = position = file.tell()  # Runs of small fields are read in one piece, from `copied` on.
    while position < end:
        start = position
        number, wire_type = divmod(_read_varint(file), 8)
        length = _length(file, number, wire_type)
        position = file.tell() + length
        child = _CHILDREN[kind].get(number)
        if position > end:
            raise TruncatedError if kind == "model" and child else FramingError
        is_payload = kind == "tensor" and number in _PAYLOADS
        if wire_type == _DELIMITED and (is_payload or (child and length > SMALL)):
            parts.append(_read(file, copied, start - copied))
            file.seek(position - length)
            if child:
                parts.append(delimited(number, _copy(file, position, child, depth + (child == "graph"))))
            else:
                payloads.append((number, position - length, length))
            copied = position
        file.seek(position)
    parts.append(_read(file, copied, end - copied))
    if len(payloads) == 1 and payloads[0][2] > SMALL:
        parts.append(_place(*payloads[0]))
    else:  # Small, or written in several pieces, which no exporter does.
        parts.extend(delimited(number, _read(file, offset, length)) for number, offset, length in payloads)
    return b"".join(parts)


def _length(file: BinaryIO, number: int, wire_type: int) -> int:
    """Consume a field's header, and give the number of bytes that remain of the field."""
    if number and wire_type in (_VARINT, _DELIMITED):
        value = _read_varint(file)
        return value if wire_type == _DELIMITED else 0
    if number and wire_type in _FIXED_WIDTHS:
        return _FIXED_WIDTHS[wire_type]
    raise FramingError


def _place(number: int, offset: int, length: int) -> bytes:
    tensor = TensorProto(data_location=TensorProto.EXTERNAL)
    for key, value in ((EMBEDDED, number), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))
    return tensor.SerializeToString()


def _read(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            raise TruncatedError
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise FramingError


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
