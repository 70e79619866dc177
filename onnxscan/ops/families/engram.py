"""Engram memory: hashes of the latest tokens, which index a table, and the gate on what is found there."""

from onnx import TensorProto

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import ABSENT, Operation, TensorType
from onnxscan.graph.signature import Signature, affine, data, optional, other
from onnxscan.ops.entry import MS, Cost, Operator, counted_as, define
from onnxscan.ops.families.norm import ROOT_MEAN_SQUARE

_NORM = ROOT_MEAN_SQUARE + 1
_GATE = 2 * _NORM + 3
"""The norms of the key and of the query, their dot product, and the product with the value."""


def _history(op: Operation) -> int:
    """How many tokens an n-gram reaches back."""
    longest = op.attributes.integer("max_ngram_size")
    if longest < 2:
        raise Mismatch(f"an n-gram cannot have {longest} tokens")
    return longest - 1


def _hashes(op: Operation) -> TensorType:
    ids = op.input("input_ids")
    return TensorType(ids.dtype, (*ids.dims, _history(op) * op.attributes.integer("n_head_per_ngram")))


def _padded_shape(op: Operation) -> list[TensorType]:
    ids = op.input("input_ids")
    return [_hashes(op), TensorType(ids.dtype, (ids.dims[0], _history(op)))]


def _ragged_shape(op: Operation) -> list[TensorType]:
    """The hashes, the ids and the segments for the next step, and the ids after each captured token."""
    dtype, batch = op.input("input_ids").dtype, op.input("cumulative_sequence_length").size - 1
    history, captured = _history(op), op.attributes.integer("state_update_capacity", 0)
    return [
        _hashes(op),
        TensorType(dtype, (batch, history)),
        TensorType(TensorProto.INT32, (batch, history)),
        TensorType(dtype, (batch, captured, history)),
    ]


@counted_as("FLOPs: 2 × max_ngram_size − 1 per token, 1 per hash, and 1 more for an offset")
def _hashing_cost(op: Operation) -> Cost:
    mixing = (2 * _history(op) + 1) * op.input("input_ids").size
    return Cost(flops=mixing + (1 + op.has("head_offsets")) * op.output.size)


_REQUIRED = data("input_ids"), other("multipliers"), other("vocab_sizes")
_OPTIONAL = [optional(other(name)) for name in ("past_ids", "head_offsets", "eos_token_id", "segment_ids")]

define(
    MS + "NGramHashMapping", Operator(inputs=Signature(*_REQUIRED, *_OPTIONAL), shape=_padded_shape, cost=_hashing_cost)
)
define(
    MS + "VarlenNGramHashMapping",
    Operator(
        inputs=Signature(
            *_REQUIRED,
            other("cumulative_sequence_length"),
            *_OPTIONAL,
            optional(other("past_segment_ids")),
            optional(other("capture_count")),
        ),
        shape=_ragged_shape,
        cost=_hashing_cost,
    ),
)


@counted_as(f"FLOPs: {_GATE} per element of the keys, and {_NORM} more for a normalised result")
def _gate_cost(op: Operation) -> Cost:
    is_normalised = any(output is not ABSENT for output in op.outputs[1:])
    return Cost(flops=(_GATE + _NORM * is_normalised) * op.input("key").size)


define(
    MS + "EngramGate",
    Operator(
        inputs=Signature(
            data("key"),
            data("query"),
            data("value"),
            affine("key_norm_scale"),
            affine("query_norm_scale"),
            optional(affine("conv_norm_scale")),
        ),
        shape=lambda op: [op.input("key").type] * 2,
        cost=_gate_cost,
    ),
)
