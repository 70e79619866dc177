"""Shapes of the ai.onnx.ml operators for which onnx infers a type at most."""

from math import prod

from onnx import TensorProto

from onnxscan.graph.ir import Form, Op, Unknown
from onnxscan.graph.shapes.registry import shape_rule

ML = "ai.onnx.ml."


def _rows(op: Op) -> int:
    return prod(op.inputs[0].shape[:-1])


@shape_rule(ML + "Scaler", ML + "Normalizer", ML + "Imputer")
def elementwise(op: Op) -> list[Form]:
    x = op.inputs[0]
    return [Form(x.dtype if op.node.op_type == "Imputer" else TensorProto.FLOAT, x.dims)]


@shape_rule(ML + "LinearRegressor", ML + "SVMRegressor")
def regressor(op: Op) -> list[Form]:
    return [Form(TensorProto.FLOAT, (_rows(op), op.attr("targets", 1)))]


@shape_rule(ML + "SVMClassifier")
def svm_classifier(op: Op) -> list[Form]:
    strings = op.attr("classlabels_strings")
    classes = len(strings or op.attributes["classlabels_ints"])
    pairwise = classes > 2 and op.attr("vectors_per_class") and not op.attr("prob_a")
    return [
        Form(TensorProto.STRING if strings else TensorProto.INT64, (_rows(op),)),
        Form(TensorProto.FLOAT, (_rows(op), classes * (classes - 1) // 2 if pairwise else classes)),
    ]


@shape_rule(ML + "FeatureVectorizer")
def feature_vectoriser(op: Op) -> list[Form]:
    return [Form(TensorProto.FLOAT, (_rows(op), sum(op.attributes["inputdimensions"])))]


@shape_rule(ML + "ArrayFeatureExtractor")
def feature_extractor(op: Op) -> list[Form]:
    x, indices = op.inputs
    return [Form(x.dtype, (*(x.dims[:-1] or (1,)), indices.size))]


@shape_rule(ML + "DictVectorizer")
def dict_vectoriser(op: Op) -> list[Form]:
    return [Form(op.inputs[0].dtype, (1, len(op.attr("string_vocabulary") or op.attributes["int64_vocabulary"])))]


@shape_rule(ML + "CastMap")
def cast_map(op: Op) -> list[Form]:
    if op.attr("map_form", "DENSE") == "DENSE":  # As long as the map, which is data.
        raise Unknown
    dtype = getattr(TensorProto, op.attr("cast_to", "TO_FLOAT").removeprefix("TO_"))
    return [Form(dtype, (1, op.attr("max_map", 1)))]
