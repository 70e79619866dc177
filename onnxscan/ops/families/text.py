"""Operators on strings and encoded files."""

from onnx import TensorProto

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Signature, data
from onnxscan.ops.entry import MS, Operator, define
from onnxscan.ops.traffic import COPY

define(
    ["ImageDecoder", "RegexFullMatch", "StringNormalizer", "StringSplit", "TfIdfVectorizer"],
    Operator(inputs=Signature(data("X")), cost=COPY),
)
define("StringConcat", Operator(inputs=Signature(data("X"), data("Y")), cost=COPY))


def _hashes_shape(op: Operation) -> list[TensorType]:
    dtype = TensorProto.UINT32 if op.attributes.flag("positive", default=True) else TensorProto.INT32
    return [TensorType(dtype, op.input("X").dims)]


def _tokens_shape(op: Operation) -> list[TensorType]:
    """The text decides how many tokens there are."""
    return [TensorType(TensorProto.STRING, (*op.input("X").dims, None))]


define(MS + "MurmurHash3", Operator(inputs=Signature(data("X")), shape=_hashes_shape, cost=COPY))
define(MS + "Tokenizer", Operator(inputs=Signature(data("X")), shape=_tokens_shape, cost=COPY))
