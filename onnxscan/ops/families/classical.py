"""The ai.onnx.ml operators, whose models are held in attributes. For most of them onnx infers a type at best."""

from collections.abc import Hashable
from dataclasses import replace
from math import prod
from typing import TypeAlias

from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.faults import Invalid, Unknown
from onnxscan.graph.ir import Operation, Tensor, TensorType
from onnxscan.graph.signature import Signature, data, repeated
from onnxscan.ops.entry import ML, AttributeWeights, Cost, CostRule, Operator, ShapeRule, counted_as, define
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.shapes import unchanged
from onnxscan.ops.traffic import COPY

_X = Signature(data("X"))
_LEARNED = {
    *("coefficients", "intercepts", "support_vectors", "rho", "prob_a", "prob_b"),
    *("scale", "offset", "imputed_value_floats", "imputed_value_int64s"),
    *("nodes_values", "nodes_splits", "class_weights", "target_weights", "leaf_weights", "base_values"),
}

Forks: TypeAlias = dict[Hashable, list[Hashable]]
"""The children of each node of a tree that is no leaf."""


def _rows(op: Operation) -> int:
    return prod(op.inputs[0].shape[:-1])


def _floats(op: Operation, *names: str) -> int:
    return sum(len(op.attributes.floats(name)) for name in names)


def _numbers(value: object) -> int:
    if isinstance(value, TensorProto):
        return prod(value.dims)
    return len(value) if isinstance(value, tuple) else 0


def _bytes(value: object) -> int:
    """Of a list or a tensor. The file keeps a float in 4 bytes, and a runtime keeps an integer in 8."""
    if isinstance(value, TensorProto):
        return dtypes.byte_count(value.data_type, prod(value.dims)) if value.data_type in dtypes.BITS else 0
    if not isinstance(value, tuple) or not value:
        return 0
    if isinstance(value[0], str):
        return sum(len(text.encode()) for text in value)
    return len(value) * (4 if isinstance(value[0], float) else 8)


def _held(op: Operation) -> AttributeWeights:
    attributes = op.attributes
    params = sum(_numbers(value) for name, value in attributes.items() if name.removesuffix("_as_tensor") in _LEARNED)
    if "nodes_values" in attributes or "nodes_values_as_tensor" in attributes:  # A leaf has a slot, but no threshold.
        params -= attributes.texts("nodes_modes").count("LEAF")
    return AttributeWeights(params=max(params, 0), nbytes=sum(map(_bytes, attributes.values())))


_MODEL = Operator(inputs=_X, cost=COPY, held=_held)


def _with_model(op: Operation, macs: int, flops: int, stored: int) -> Cost:
    """The cost of an op that also reads `stored` floats from its attributes."""
    tensors = (*op.inputs, *op.outputs)
    dmas, moved = sum(tensor.size for tensor in tensors), sum(tensor.nbytes for tensor in tensors)
    return Cost(macs=macs, flops=flops, dmas=dmas + stored, bytes_moved=moved + 4 * stored)


@counted_as("MACs: rows × coefficients")
def _linear(op: Operation) -> Cost:
    macs = _rows(op) * len(op.attributes.floats("coefficients", required=True))
    return _with_model(op, macs, 2 * macs, _held(op).params)


@counted_as("MACs: rows × (support vector elements + coefficients)")
def _support_vectors(op: Operation) -> Cost:
    macs = _rows(op) * _floats(op, "support_vectors", "coefficients")
    return _with_model(op, macs, 2 * macs, _held(op).params)


def _regressor_shape(targets: str) -> ShapeRule:
    """Takes the attribute that holds the number of targets."""
    return lambda op: [TensorType(TensorProto.FLOAT, (_rows(op), op.attributes.integer(targets, 1)))]


def _svm_classifier_shape(op: Operation) -> list[TensorType]:
    strings = op.attributes.texts("classlabels_strings")
    classes = len(strings or op.attributes.integers("classlabels_ints", required=True))
    pairwise = classes > 2 and op.attributes.integers("vectors_per_class") and not op.attributes.floats("prob_a")
    return [
        TensorType(TensorProto.STRING if strings else TensorProto.INT64, (_rows(op),)),
        TensorType(TensorProto.FLOAT, (_rows(op), classes * (classes - 1) // 2 if pairwise else classes)),
    ]


define(ML + "LinearClassifier", replace(_MODEL, cost=_linear))
define(ML + "LinearRegressor", replace(_MODEL, shape=_regressor_shape("targets"), cost=_linear))
define(ML + "SVMClassifier", replace(_MODEL, shape=_svm_classifier_shape, cost=_support_vectors))
define(ML + "SVMRegressor", replace(_MODEL, shape=_regressor_shape("targets"), cost=_support_vectors))

_TREE_FORMULA = "FLOPs: for each row and tree, the comparisons on its longest path and 1 to add the leaf"


def _depth(root: Hashable, forks: Forks) -> int:
    level = {root} & forks.keys()
    for depth in range(len(forks) + 1):
        if not level:
            return depth
        level = {child for node in level for child in forks[node] if child in forks}
    raise Invalid("a tree has a cycle")


def _forest_cost(op: Operation, roots: list[Hashable], forks: Forks) -> Cost:
    steps = _rows(op) * sum(_depth(root, forks) + 1 for root in roots)
    return _with_model(op, 0, steps, steps)


@counted_as(_TREE_FORMULA)
def _ensemble(op: Operation) -> Cost:
    forks: Forks = {}
    for side in ("true", "false"):
        children = op.attributes.integers(f"nodes_{side}nodeids", required=True)
        leaves = op.attributes.integers(f"nodes_{side}leafs", required=True)
        for node, (child, is_leaf) in enumerate(zip(children, leaves, strict=True)):
            forks.setdefault(node, []).append(None if is_leaf else child)
    return _forest_cost(op, list(op.attributes.integers("tree_roots", required=True)), forks)


@counted_as(_TREE_FORMULA)
def _older_ensemble(op: Operation) -> Cost:
    trees, nodes, if_true, if_false = (
        op.attributes.integers(f"nodes_{name}", required=True)
        for name in ("treeids", "nodeids", "truenodeids", "falsenodeids")
    )
    modes = op.attributes.texts("nodes_modes", required=True)
    forks: Forks = {}
    for tree, node, mode, yes, no in zip(trees, nodes, modes, if_true, if_false, strict=True):
        if mode != "LEAF":
            forks[tree, node] = [(tree, yes), (tree, no)]
    children = {child for pair in forks.values() for child in pair}
    return _forest_cost(op, list(set(zip(trees, nodes, strict=True)) - children), forks)


def _forest_classifier_shape(op: Operation) -> list[TensorType]:
    strings = op.attributes.texts("classlabels_strings")
    classes = len(strings or op.attributes.integers("classlabels_int64s", required=True))
    label_type = TensorProto.STRING if strings else TensorProto.INT64
    return [TensorType(label_type, (_rows(op),)), TensorType(TensorProto.FLOAT, (_rows(op), classes))]


define(ML + "TreeEnsemble", replace(_MODEL, cost=_ensemble))
define(ML + "TreeEnsembleClassifier", replace(_MODEL, shape=_forest_classifier_shape, cost=_older_ensemble))
define(ML + "TreeEnsembleRegressor", replace(_MODEL, shape=_regressor_shape("n_targets"), cost=_older_ensemble))


@counted_as("FLOPs: 1 per element")
def _comparing(op: Operation) -> Cost:
    return Cost(flops=op.input("X").size)


@counted_as("FLOPs: 2 per element (an L2 norm: 3)")
def _scaling(op: Operation) -> Cost:
    per_element = 3 if op.attributes.text("norm", "") == "L2" else 2
    return _with_model(op, 0, per_element * op.input("X").size, _held(op).params)


def _as_floats(op: Operation) -> list[TensorType]:
    return [TensorType(TensorProto.FLOAT, op.input("X").dims)]


def _mapped_shape(op: Operation) -> list[TensorType]:
    return [by_onnx(op)[0]._replace(dims=op.input("X").dims)]


def _vectorised_shape(op: Operation) -> list[TensorType]:
    return [TensorType(TensorProto.FLOAT, (_rows(op), sum(op.attributes.integers("inputdimensions", required=True))))]


def _extracted_shape(op: Operation) -> list[TensorType]:
    x = op.input("X")
    return [TensorType(x.dtype, (*(x.dims[:-1] or (1,)), op.input("Y").size))]


define(ML + "Binarizer", replace(_MODEL, cost=_comparing))
define(ML + "Imputer", replace(_MODEL, shape=unchanged, cost=_comparing))
define([ML + "Scaler", ML + "Normalizer"], replace(_MODEL, shape=_as_floats, cost=_scaling))
define([ML + "CategoryMapper", ML + "LabelEncoder"], replace(_MODEL, shape=_mapped_shape))
define(ML + "OneHotEncoder", _MODEL)
define(ML + "FeatureVectorizer", replace(_MODEL, inputs=Signature(repeated(data("X"))), shape=_vectorised_shape))
define(ML + "ArrayFeatureExtractor", replace(_MODEL, inputs=Signature(data("X"), data("Y")), shape=_extracted_shape))

_MAP_FORMULA = "moves its tensor to or from a map, with no FLOPs"


def _repacking(tensor: Tensor) -> Cost:
    return Cost(dmas=2 * tensor.size, bytes_moved=2 * tensor.nbytes)


def _dictionary_shape(op: Operation) -> list[TensorType]:
    words = op.attributes.texts("string_vocabulary") or op.attributes.integers("int64_vocabulary", required=True)
    return [TensorType(op.input("X").dtype, (1, len(words)))]


def _cast_map_shape(op: Operation) -> list[TensorType]:
    if op.attributes.text("map_form", "DENSE") == "DENSE":  # As long as the map, which is data.
        raise Unknown
    dtype = TensorProto.DataType.Value(op.attributes.text("cast_to", "TO_FLOAT").removeprefix("TO_"))
    return [TensorType(dtype, (1, op.attributes.integer("max_map", 1)))]


_FROM_MAP = replace(_MODEL, cost=CostRule(_MAP_FORMULA, lambda op: _repacking(op.output)))

define(ML + "ZipMap", replace(_MODEL, cost=CostRule(_MAP_FORMULA, lambda op: _repacking(op.input("X")))))
define(ML + "DictVectorizer", replace(_FROM_MAP, shape=_dictionary_shape))
define(ML + "CastMap", replace(_FROM_MAP, shape=_cast_map_shape))
