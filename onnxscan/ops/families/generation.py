"""Searches that generate text by running a decoder again and again. `infer/generation.py` walks their subgraphs."""

from dataclasses import replace

from onnx import TensorProto

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Input, Signature, control, optional, other
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Operator, counted_as, define
from onnxscan.ops.traffic import COPY


@counted_as("not counted, since the data decide how many tokens it makes; the parameters of its subgraphs count")
def _open(op: Operation) -> Cost:
    raise Unknown


def _batch(op: Operation) -> int | None:
    dims = op.input("input_ids").type.dims
    return dims[0] if dims else None


def _vocabulary(op: Operation) -> int | None:
    size = op.attributes.integer("vocab_size", -1)
    return size if size > 0 else None


def _scores(op: Operation, penalty: str, *dims: int | None) -> TensorType:
    return TensorType(op.input(penalty).dtype or TensorProto.FLOAT, dims)


def _single_shape(op: Operation) -> list[TensorType]:
    """The tokens, padded to the greatest length, and the last logits."""
    tokens = TensorType(TensorProto.INT32, (_batch(op), values.integer(op.input("max_length"))))
    return [tokens, _scores(op, "repetition_penalty", _batch(op), _vocabulary(op))]


def _beam_shape(op: Operation) -> list[TensorType]:
    """The tokens, each sequence's score, each step's scores, and for speech the alignments and the odds of silence."""
    batch = _batch(op)
    length, beams, kept = (
        values.integer(op.input(name)) for name in ("max_length", "num_beams", "num_return_sequences")
    )
    return [
        TensorType(TensorProto.INT32, (batch, kept, length)),
        _scores(op, "length_penalty", batch, kept),
        _scores(op, "length_penalty", None, batch, beams, _vocabulary(op)),
        TensorType(TensorProto.FLOAT),
        _scores(op, "length_penalty", batch),
    ]


def _settings(*names: str) -> list[Input]:
    return [optional(other(name)) for name in names]


_START = other("input_ids"), control("max_length"), *_settings("min_length")
_MASKS = _settings("repetition_penalty", "vocab_mask", "prefix_vocab_mask", "attention_mask")
_BEAMS = (
    *_START,
    control("num_beams"),
    control("num_return_sequences"),
    *_settings("length_penalty"),
    *_MASKS,
    *_settings("decoder_input_ids", "logits_processor"),
)
_GREEDY = Operator(inputs=Signature(*_START, *_MASKS), shape=_single_shape, cost=_open, reusable=False)

SEARCHES = {
    MS + "GreedySearch": _GREEDY,
    MS + "Sampling": replace(_GREEDY, inputs=Signature(*_START, *_MASKS, *_settings("presence_mask", "seed"))),
    MS + "BeamSearch": replace(_GREEDY, inputs=Signature(*_BEAMS), shape=_beam_shape),
    MS + "WhisperBeamSearch": replace(
        _GREEDY,
        inputs=Signature(*_BEAMS, *_settings("cross_qk_layer_head", "extra_decoding_ids", "temperature")),
        shape=_beam_shape,
    ),
}

for _key, _search in SEARCHES.items():
    define(_key, _search)
define(
    MS + "NGramRepeatBlock",
    Operator(
        inputs=Signature(other("input_ids"), other("scores")), shape=lambda op: [op.input("scores").type], cost=COPY
    ),
)
