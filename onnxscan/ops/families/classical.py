"""The ai.onnx.ml operators, whose models are held in attributes. For most of them onnx infers a type at best."""

from collections.abc import Hashable
from dataclasses import replace
from math import prod
from typing import TypeAlias

from onnx import TensorProto

from onnxscan.graph.faults import Invalid, Unknown
from onnxscan.graph.ir import Form, Op, Tensor
from onnxscan.graph.signature import Signature, data, repeated
from onnxscan.ops.entry import ML, Cost, CostRule, Held, Operator, counted_as, define
from onnxscan.ops.shapes import unchanged
from onnxscan.ops.traffic import COPY

_X = Signature(data("X"))

Forks: TypeAlias = dict[Hashable, list[Hashable]]
"""The children of each node of a tree that is no leaf."""


def _rows(op: Op) -> int:
    return prod(op.inputs[0].shape[:-1])


def _floats(op: Op, *names: str) -> int:
    return sum(len(op.attributes.floats(name)) for name in names)


def _held(op: Op) -> Held:
    count = _floats(op, "coefficients", "intercepts", "support_vectors", "rho")
    return Held(params=count, nbytes=4 * count)


def _with_model(op: Op, macs: int, flops: int, stored: int) -> Cost:
    """The cost of an op that also reads `stored` floats from its attributes."""
    tensors = (*op.inputs, *op.outputs)
    dmas, moved = sum(tensor.size for tensor in tensors), sum(tensor.nbytes for tensor in tensors)
    return Cost(macs=macs, flops=flops, dmas=dmas + stored, bytes_moved=moved + 4 * stored)


@counted_as("MACs: rows × coefficients")
def _linear(op: Op) -> Cost:
    macs = _rows(op) * len(op.attributes.floats("coefficients", required=True))
    return _with_model(op, macs, 2 * macs, _held(op).params)


@counted_as("MACs: rows × (support vector elements + coefficients)")
def _support_vectors(op: Op) -> Cost:
    macs = _rows(op) * _floats(op, "support_vectors", "coefficients")
    return _with_model(op, macs, 2 * macs, _held(op).params)


def _regressor_shape(op: Op) -> list[Form]:
    return [Form(TensorProto.FLOAT, (_rows(op), op.attributes.integer("targets", 1)))]


def _svm_classifier_shape(op: Op) -> list[Form]:
    strings = op.attributes.texts("classlabels_strings")
    classes = len(strings or op.attributes.integers("classlabels_ints", required=True))
    pairwise = classes > 2 and op.attributes.integers("vectors_per_class") and not op.attributes.floats("prob_a")
    return [
        Form(TensorProto.STRING if strings else TensorProto.INT64, (_rows(op),)),
        Form(TensorProto.FLOAT, (_rows(op), classes * (classes - 1) // 2 if pairwise else classes)),
    ]


define(ML + "LinearClassifier", Operator(inputs=_X, cost=_linear, held=_held))
define(ML + "LinearRegressor", Operator(inputs=_X, shape=_regressor_shape, cost=_linear, held=_held))
define(ML + "SVMClassifier", Operator(inputs=_X, shape=_svm_classifier_shape, cost=_support_vectors, held=_held))
define(ML + "SVMRegressor", Operator(inputs=_X, shape=_regressor_shape, cost=_support_vectors, held=_held))

_TREE_FORMULA = "FLOPs: for each row and tree, the comparisons on its longest path and 1 to add the leaf"


def _depth(root: Hashable, forks: Forks) -> int:
    level = {root} & forks.keys()
    for depth in range(len(forks) + 1):
        if not level:
            return depth
        level = {child for node in level for child in forks[node] if child in forks}
    raise Invalid("a tree has a cycle")


def _forest_cost(op: Op, roots: list[Hashable], forks: Forks) -> Cost:
    steps = _rows(op) * sum(_depth(root, forks) + 1 for root in roots)
    return _with_model(op, 0, steps, steps)


@counted_as(_TREE_FORMULA)
def _ensemble(op: Op) -> Cost:
    forks: Forks = {}
    for side in ("true", "false"):
        children = op.attributes.integers(f"nodes_{side}nodeids", required=True)
        leaves = op.attributes.integers(f"nodes_{side}leafs", required=True)
        for node, (child, is_leaf) in enumerate(zip(children, leaves, strict=True)):
            forks.setdefault(node, []).append(None if is_leaf else child)
    return _forest_cost(op, list(op.attributes.integers("tree_roots", required=True)), forks)


@counted_as(_TREE_FORMULA)
def _older_ensemble(op: Op) -> Cost:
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


define(ML + "TreeEnsemble", Operator(inputs=_X, cost=_ensemble))
define([ML + "TreeEnsembleClassifier", ML + "TreeEnsembleRegressor"], Operator(inputs=_X, cost=_older_ensemble))


@counted_as("FLOPs: 1 per element")
def _comparing(op: Op) -> Cost:
    return Cost(flops=op.input("X").size)


@counted_as("FLOPs: 2 per element (an L2 norm: 3)")
def _scaling(op: Op) -> Cost:
    return Cost(flops=(3 if op.attributes.text("norm", "") == "L2" else 2) * op.input("X").size)


def _as_floats(op: Op) -> list[Form]:
    return [Form(TensorProto.FLOAT, op.input("X").dims)]


def _vectorised_shape(op: Op) -> list[Form]:
    return [Form(TensorProto.FLOAT, (_rows(op), sum(op.attributes.integers("inputdimensions", required=True))))]


def _extracted_shape(op: Op) -> list[Form]:
    x = op.input("X")
    return [Form(x.dtype, (*(x.dims[:-1] or (1,)), op.input("Y").size))]


define(ML + "Binarizer", Operator(inputs=_X, cost=_comparing))
define(ML + "Imputer", Operator(inputs=_X, shape=unchanged, cost=_comparing))
define([ML + "Scaler", ML + "Normalizer"], Operator(inputs=_X, shape=_as_floats, cost=_scaling))
define([ML + "CategoryMapper", ML + "LabelEncoder", ML + "OneHotEncoder"], Operator(inputs=_X, cost=COPY))
define(ML + "FeatureVectorizer", Operator(inputs=Signature(repeated(data("X"))), shape=_vectorised_shape, cost=COPY))
define(
    ML + "ArrayFeatureExtractor", Operator(inputs=Signature(data("X"), data("Y")), shape=_extracted_shape, cost=COPY)
)

_MAP_FORMULA = "moves its tensor to or from a map, with no FLOPs"


def _repacking(tensor: Tensor) -> Cost:
    return Cost(dmas=2 * tensor.size, bytes_moved=2 * tensor.nbytes)


def _dictionary_shape(op: Op) -> list[Form]:
    words = op.attributes.texts("string_vocabulary") or op.attributes.integers("int64_vocabulary", required=True)
    return [Form(op.input("X").dtype, (1, len(words)))]


def _cast_map_shape(op: Op) -> list[Form]:
    if op.attributes.text("map_form", "DENSE") == "DENSE":  # As long as the map, which is data.
        raise Unknown
    dtype = TensorProto.DataType.Value(op.attributes.text("cast_to", "TO_FLOAT").removeprefix("TO_"))
    return [Form(dtype, (1, op.attributes.integer("max_map", 1)))]


_FROM_MAP = Operator(inputs=_X, cost=CostRule(_MAP_FORMULA, lambda op: _repacking(op.output)))

define(ML + "ZipMap", Operator(inputs=_X, cost=CostRule(_MAP_FORMULA, lambda op: _repacking(op.input("X")))))
define(ML + "DictVectorizer", replace(_FROM_MAP, shape=_dictionary_shape))
define(ML + "CastMap", replace(_FROM_MAP, shape=_cast_map_shape))
