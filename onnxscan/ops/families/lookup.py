"""Operators that read or write by indices, embeddings among them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from onnx import TensorProto

from onnxscan.graph.faults import Mismatch, Unknown
from onnxscan.graph.ir import Dims, Operation, Origin, Tensor, TensorType
from onnxscan.graph.signature import Role, Signature, affine, control, data, optional, other, quantiser, table
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, FixedSize, Moves, Operator, counted_as, define
from onnxscan.ops.families.norm import STANDARDISE
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.positions.limits import MOST_ENTRIES, check_entries
from onnxscan.ops.shapes import axis_in, unchanged
from onnxscan.ops.traffic import COPY, reading_only


@counted_as("moves data, and reads only what it takes")
def taking(op: Operation) -> Cost:
    return reading_only(op, {op.inputs[0]: op.output.size})


def _axis(op: Operation) -> int:
    attributes = op.attributes
    return axis_in(attributes.integer("axis", attributes.integer("gather_axis", 0)), len(op.input("data").dims))


def _gathered(op: Operation, dims: Dims) -> Dims:
    return (*dims[: _axis(op)], *op.input("indices").dims, *dims[_axis(op) + 1 :])


def _stored_rows(rows_of: Tensor, axis: int) -> int | None:
    return rows_of.dims[axis] if rows_of.origin is Origin.CONSTANT else None


def _rows_indexed(op: Operation, index: int) -> int | None:
    if op.input("indices").origin is Origin.CONSTANT and op.input("data").type.known:
        return op.input("data").shape[_axis(op)]
    return _stored_rows(op.input("data"), _axis(op))


def _gather_shape(op: Operation) -> list[TensorType]:
    return [TensorType(op.input("data").dtype, _gathered(op, op.input("data").dims))]


def _gather_nd_shape(op: Operation) -> list[TensorType]:
    """onnx refuses indices of no coordinates, which take all the data, and before opset 13 gives no scalar."""
    x, batch = op.input("data"), op.attributes.integer("batch_dims", 0)
    *places, depth = op.input("indices").dims
    if depth is None:
        raise Unknown
    if not 0 <= batch <= min(len(places), len(x.dims) - depth):
        raise Mismatch(f"{batch} batch axes and {depth} coordinates do not fit {len(x.dims)} axes")
    return [TensorType(x.dtype, (*places, *x.dims[batch + depth :]))]


def _gather_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    indices, axis, shape = op.input("indices"), _axis(op), op.output.shape
    if index == 1:
        return flow.relabel(range(axis, axis + len(indices.shape)), range(len(shape)), shape)
    positions = [position % flow.shape[axis] for position in values.integers(indices)]
    steps = {after - before for before, after in pairwise(positions)}
    grid = np.reshape(positions, indices.shape).squeeze()
    if len(steps) > 1 and grid.ndim == 2:
        return flow.unfold(axis, grid).reshape(shape)
    if len(steps) > 1:
        return flow.select(axis, positions).reshape(shape)
    flow.window(axis, taps.shifted(positions[0], steps.pop() if steps else 1), len(positions))
    return flow.reshape(shape) if indices.shape else flow.without([axis], shape)


def _stops_at_old_end(exported: Operation, now: Operation) -> bool:
    """As the last step of an unrolled loop does, or an unfold."""
    old, new = (op.input("data").shape[_axis(op)] for op in (exported, now))
    return new != old > 1 and max(values.integers(now.input("indices")), default=0) == old - 1


_GATHER = Operator(inputs=Signature(table("data"), other("indices")), cost=taking, rows_indexed=_rows_indexed)

define("GatherElements", _GATHER)
define("GatherND", replace(_GATHER, shape=_gather_nd_shape))
define(
    "Gather",
    replace(
        _GATHER,
        shape=_gather_shape,
        field=_gather_field,
        moves=Moves.SELECTS,
        fixed_size=FixedSize(lambda op: op.input("indices").origin is Origin.CONSTANT, _stops_at_old_end),
        evaluate=lambda op, array, indices: np.take(array, indices, _axis(op)),
    ),
)


def _per_byte(op: Operation) -> int:
    """How many values one element of a quantised table holds."""
    return 8 // op.attributes.integer("bits", 4) if op.input("data").dtype == TensorProto.UINT8 else 1


def _quantised_shape(op: Operation) -> list[TensorType]:
    *outer, width = op.input("data").shape
    return [TensorType(op.input("scales").dtype, _gathered(op, (*outer, width * _per_byte(op))))]


@counted_as("FLOPs: 2 per output element; reads only what it takes")
def _quantised_cost(op: Operation) -> Cost:
    rows, taken = op.input("data").shape[_axis(op)], op.input("indices").size
    parts = {tensor: -(-tensor.size * taken // rows) for tensor in op.given(Role.TABLE, Role.QUANTISER)}
    return reading_only(op, parts, flops=2 * op.output.size)


define(
    MS + "GatherBlockQuantized",
    Operator(
        inputs=Signature(table("data"), other("indices"), quantiser("scales"), optional(quantiser("zero_points"))),
        shape=_quantised_shape,
        cost=_quantised_cost,
        unpacked_size=lambda op, index: op.input("data").size * _per_byte(op) if index == 0 else None,
        rows_indexed=_rows_indexed,
    ),
)


def _embedding_shape(op: Operation) -> list[TensorType]:
    """The result, the length of each sequence, and the sum before the norm."""
    ids, words = op.input("input_ids"), op.input("word_embedding")
    dtype = TensorProto.FLOAT if op.given(Role.QUANTISER) else words.dtype
    result = TensorType(dtype, (*ids.dims, words.dims[1]))
    return [result, TensorType(TensorProto.INT32, ids.dims[:1]), result]


@counted_as(f"FLOPs: {STANDARDISE + 2} per element, and 1 for each further table; reads only its rows")
def _embedding_cost(op: Operation) -> Cost:
    tables = dict.fromkeys(op.given(Role.TABLE), op.output.size)
    return reading_only(op, tables, flops=(STANDARDISE + 2 + len(tables) - 1) * op.output.size)


def _embedding_rows(op: Operation, index: int) -> int | None:
    tables = {"segment_ids": "segment_embedding", "position_ids": "position_embedding"}
    return _stored_rows(op.input(tables.get(op.signature.inputs[index].name, "word_embedding")), 0)


_EMBEDDING_INPUTS = (
    other("input_ids"),
    optional(other("segment_ids")),
    table("word_embedding"),
    table("position_embedding"),
    optional(table("segment_embedding")),
    affine("gamma"),
    affine("beta"),
    optional(other("mask")),
)
_QUANTISED_PARTS = ("word_embedding", "position_embedding", "segment_embedding", "gamma", "beta")
_EMBEDDING = Operator(
    inputs=Signature(*_EMBEDDING_INPUTS, optional(other("position_ids"))),
    shape=_embedding_shape,
    cost=_embedding_cost,
    rows_indexed=_embedding_rows,
    positions_used=lambda op: (op.input("input_ids").shape[1], op.input("position_embedding").shape[0]),
)

define(MS + "EmbedLayerNormalization", _EMBEDDING)
define(
    MS + "QEmbedLayerNormalization",
    replace(
        _EMBEDDING,
        inputs=Signature(
            *_EMBEDDING_INPUTS,
            quantiser("word_embedding_scale"),
            *(optional(quantiser(f"{part}_scale")) for part in _QUANTISED_PARTS[1:]),
            *(optional(quantiser(f"{part}_zero_point")) for part in _QUANTISED_PARTS),
        ),
    ),
)
define("OneHot", Operator(inputs=Signature(data("indices"), control("depth"), other("values")), cost=COPY))


@counted_as("moves data; FLOPs: 1 per update if it reduces")
def _scatter(op: Operation) -> Cost:
    return Cost(flops=0 if op.attributes.text("reduction", "none") == "none" else op.input("updates").size)


@counted_as("reads its update and writes it into the cache, with no FLOPs")
def _cache_update(op: Operation) -> Cost:
    return reading_only(op, {op.input("past_cache"): 0, op.output: op.input("update").size})


def _overwriting_field(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    """Known only for `x[:] = y`, which exporters write with the place of every element as its index."""
    indices = op.input("indices")
    *places, depth = indices.shape
    if indices.origin is Origin.DATA or tuple(places) != op.output.shape[:depth]:
        raise Unknown
    check_entries(indices.size)
    given = values.value(indices, most=MOST_ENTRIES)
    if not all((given[..., axis] == own).all() for axis, own in enumerate(np.indices(places, sparse=True))):
        raise Unknown
    return None if index == 0 and op.attributes.text("reduction", "none") == "none" else flow


_SCATTER = Operator(inputs=Signature(data("data"), other("indices"), data("updates")), shape=unchanged, cost=_scatter)

define(["Scatter", "ScatterElements"], _SCATTER)
define("ScatterND", replace(_SCATTER, field=_overwriting_field))
define(
    "TensorScatter",
    Operator(
        inputs=Signature(data("past_cache"), data("update"), optional(other("write_indices"))), cost=_cache_update
    ),
)
