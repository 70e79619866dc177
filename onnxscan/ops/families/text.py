"""Operators on strings and encoded files."""

from onnx import TensorProto

from onnxscan.graph.ir import Form, Op
from onnxscan.graph.signature import Signature, data
from onnxscan.ops.entry import MS, Operator, define
from onnxscan.ops.traffic import COPY

define(
    ["ImageDecoder", "RegexFullMatch", "StringNormalizer", "StringSplit", "TfIdfVectorizer"],
    Operator(inputs=Signature(data("X")), cost=COPY),
)
define("StringConcat", Operator(inputs=Signature(data("X"), data("Y")), cost=COPY))


def _hashes_shape(op: Op) -> list[Form]:
    dtype = TensorProto.UINT32 if op.attributes.flag("positive", default=True) else TensorProto.INT32
    return [Form(dtype, op.input("X").dims)]


def _tokens_shape(op: Op) -> list[Form]:
    """The text decides how many tokens there are."""
    return [Form(TensorProto.STRING, (*op.input("X").dims, None))]


define(MS + "MurmurHash3", Operator(inputs=Signature(data("X")), shape=_hashes_shape, cost=COPY))
define(MS + "Tokenizer", Operator(inputs=Signature(data("X")), shape=_tokens_shape, cost=COPY))
