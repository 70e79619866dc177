"""Operators that copy their input in another order, or several times."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, control, data, optional, other
from onnxscan.graph.stream import Stream
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.ops.entry import Moves, Operator, define
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.positions.limits import MOST_PHASES
from onnxscan.ops.shapes import broadcast
from onnxscan.ops.streams import stream_of
from onnxscan.ops.traffic import COPY


def order_of(op: Operation) -> tuple[int, ...]:
    axes = range(len(op.input("data").dims))
    order = op.attributes.integers("perm") or tuple(reversed(axes))
    if sorted(order) != list(axes):
        raise Mismatch(f"{list(order)} is no order of {len(axes)} axes")
    return order


def _transpose_shape(op: Operation) -> list[TensorType]:
    x = op.input("data")
    return [TensorType(x.dtype, tuple(x.dims[axis] for axis in order_of(op)))]


def _transposed_stream(op: Operation) -> Stream:
    source, order = stream_of(op.input("data")), order_of(op)
    return replace(source.map(lambda slab, _: slab.transpose(order), op.output.shape), axis=order.index(source.axis))


define(
    "Transpose",
    Operator(
        inputs=Signature(data("data")),
        shape=_transpose_shape,
        cost=COPY,
        field=lambda op, flow, index, output: flow.transpose(order_of(op)),
        moves=Moves.ALL,
        evaluate=lambda op, array: array.transpose(order_of(op)),
        stream=_transposed_stream,
    ),
)


def _expand_shape(op: Operation) -> list[TensorType]:
    x = op.input("input")
    return [TensorType(x.dtype, broadcast(x.dims, tuple(values.sizes(op.input("shape")))))]


def _expanded(op: Operation, array: Array, *_: Any) -> Array:
    return np.broadcast_to(array, op.output.shape)


def _tile_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    for axis, (old, new) in enumerate(zip(flow.shape, op.output.shape, strict=True)):
        if old not in (1, new):
            flow.select(axis, [position % old for position in range(min(new, MOST_PHASES))])
    return flow.broadcast(op.output.shape)


define(
    "Expand",
    Operator(
        inputs=Signature(data("input"), control("shape")),
        shape=_expand_shape,
        cost=COPY,
        field=pointwise,
        moves=Moves.REPEATS,
        evaluate=_expanded,
    ),
)
define(
    "Tile",
    Operator(
        inputs=Signature(data("input"), control("repeats")),
        older_inputs=(6, Signature(data("input"), control("tiles"), optional(control("axis")))),
        cost=COPY,
        field=_tile_field,
    ),
)


def _blocks(op: Operation, flow: Flow) -> tuple[int, bool]:
    """The side of a block, and whether its positions come before the channels in the depth."""
    flow.as_space((2, 3))
    return op.attributes.integer("blocksize"), op.attributes.text("mode", "DCR") == "DCR"


def _to_depth_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    (batch, channels, height, width), (side, block_first) = flow.shape, _blocks(op, flow)
    flow.reshape((batch, channels, height // side, side, width // side, side))
    return flow.transpose((0, 3, 5, 1, 2, 4) if block_first else (0, 1, 3, 5, 2, 4)).reshape(op.output.shape)


def _to_space_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    (batch, depth, height, width), (side, block_first) = flow.shape, _blocks(op, flow)
    if block_first:
        flow.reshape((batch, side, side, depth // side**2, height, width)).transpose((0, 3, 4, 1, 5, 2))
    else:
        flow.reshape((batch, depth // side**2, side, side, height, width)).transpose((0, 1, 4, 2, 5, 3))
    return flow.reshape(op.output.shape)


def _blocks_shape(op: Operation) -> list[TensorType]:
    """onnx rounds down where the blocks do not come out even."""
    (result,) = by_onnx(op)
    if result.known and prod(filter(None, result.dims or ())) != op.inputs[0].size != 0:
        raise Mismatch(f"it is no whole number of blocks of {op.attributes.integer('blocksize')}")
    return [result]


define("SpaceToDepth", Operator(inputs=Signature(data("input")), shape=_blocks_shape, cost=COPY, field=_to_depth_field))
define("DepthToSpace", Operator(inputs=Signature(data("input")), shape=_blocks_shape, cost=COPY, field=_to_space_field))
define("Trilu", Operator(inputs=Signature(data("input"), optional(other("k"))), cost=COPY, field=pointwise))
define("ReverseSequence", Operator(inputs=Signature(data("input"), other("sequence_lens")), cost=COPY))
define("Pack", Operator(inputs=Signature(data("X")), cost=COPY))
define(
    "Unpack",
    Operator(inputs=Signature(data("X"), control("count")), cost=COPY, unpacked_size=lambda op, index: op.output.size),
)
