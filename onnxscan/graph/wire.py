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
    "model": {7: "main graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "main graph": {1: "node", 5: "tensor", 15: "sparse"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_PAYLOADS = {4, 5, 7, 9, 10, 11}  # float_data, int32_data, int64_data, raw_data, double_data, uint64_data
_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_GRAPHS = ("main graph", "graph")
_NODE = 1
_GRAPH_ITEMS = {number << 3 | _DELIMITED for number in (1, 5, 13)}  # The tags of node, initializer and value_info


class FramingError(ValueError):
    """The bytes are not a protobuf message."""


class TruncatedError(FramingError):
    """A field of the model runs past the end of the file."""


class NestingError(FramingError):
    """Graphs are nested deeper than the limit."""


class Skeleton:
    """A serialised model without its large payloads."""

    def __init__(self, enters_all: bool = False) -> None:
        self.enters_all = enters_all
        """Whether small fields are walked too, and not copied whole."""
        self.model = b""
        self.node_batches: list[bytes] = []
        """The nodes of the main graph are not in `model`. Each batch is a GraphProto of some of them."""
        self.node_count = 0


def skeleton(file: BinaryIO, size: int) -> Skeleton:
    found = Skeleton()
    found.model = _copy(file, size, "model", 0, found)
    return found


def nests_too_deep(file: BinaryIO, size: int) -> bool:
    try:
        _copy(file, size, "model", 0, Skeleton(enters_all=True))
    except FramingError as error:
        return isinstance(error, NestingError)
    return False


def delimited(number: int, content: bytes) -> bytes:
    """One length-delimited protobuf field."""
    return header(number, len(content)) + content


def header(number: int, length: int) -> bytes:
    """What comes before the content of such a field."""
    return _varint(number << 3 | _DELIMITED) + _varint(length)


def _copy(file: BinaryIO, end: int, kind: str, depth: int, found: Skeleton) -> bytes:
    if depth > MAX_GRAPH_DEPTH + 1:
        raise NestingError
    parts: list[bytes] = []
    payloads: list[tuple[int, int, int]] = []
    position = file.tell()
    while position < end:
        file.seek(position)
        fields, count = _small_items(file, end - position) if kind in _GRAPHS and not found.enters_all else (b"", 0)
        if count:
            position += len(fields)
            number, wire_type = divmod(fields[0], 8)
        else:
            start = file.seek(position)
            number, wire_type = divmod(_read_varint(file), 8)
            length = _length(file, number, wire_type)
            position, child = file.tell() + length, _CHILDREN[kind].get(number)
            if position > end:
                raise TruncatedError if kind == "model" and child else FramingError
            if wire_type == _DELIMITED and kind == "tensor" and number in _PAYLOADS:
                payloads.append((number, position - length, length))
                continue
            if wire_type == _DELIMITED and child and (length > SMALL or child == "main graph" or found.enters_all):
                inner_depth = depth + 1 if child in _GRAPHS else depth
                fields = delimited(number, _copy(file, position, child, inner_depth, found))
            else:
                fields = _read(file, start, position - start)
        if kind == "main graph" and number == _NODE and wire_type == _DELIMITED:
            found.node_batches.append(fields)
            found.node_count += count or 1
        else:
            parts.append(fields)
    if len(payloads) == 1 and payloads[0][2] > SMALL:
        parts.append(_place(*payloads[0]))
    else:  # Small, or written in several pieces, which no exporter does.
        parts.extend(delimited(number, _read(file, offset, length)) for number, offset, length in payloads)
    return b"".join(parts)


def _small_items(file: BinaryIO, room: int) -> tuple[bytes, int]:
    """A run of small nodes, initializers or types, and their number. Most of a graph is these, so it reads in bulk."""
    block, place, count = file.read(min(room, 8 * SMALL)), 0, 0
    while place + 3 <= len(block) and block[place] == block[0] and block[0] in _GRAPH_ITEMS:
        skipped, length = 2, block[place + 1]
        if length >= 0x80:  # A second byte. With a third, the length comes out too large anyway.
            skipped, length = 3, length & 0x7F | block[place + 2] << 7
        if length > SMALL or place + skipped + length > len(block):
            break
        place += skipped + length
        count += 1
    return block[:place], count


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
