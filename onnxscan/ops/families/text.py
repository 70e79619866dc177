"""Operators on strings and encoded files."""

from onnxscan.graph.signature import Signature, data
from onnxscan.ops.entry import Operator, define
from onnxscan.ops.traffic import COPY

define(
    ["ImageDecoder", "RegexFullMatch", "StringNormalizer", "StringSplit", "TfIdfVectorizer"],
    Operator(inputs=Signature(data("X")), cost=COPY),
)
define("StringConcat", Operator(inputs=Signature(data("X"), data("Y")), cost=COPY))
