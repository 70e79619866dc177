"""The ai.onnx.ml operators, whose models are held in attributes."""

from collections.abc import Hashable
from math import prod

from onnxscan.cost.registry import Cost, rule
from onnxscan.graph.ir import Op, Tensor

ML = "ai.onnx.ml."


def _rows(op: Op) -> int:
    return prod(op.inputs[0].shape[:-1])


def _with_model(op: Op, macs: int, flops: int, stored: int) -> Cost:
    """The cost of an op that also reads `stored` floats from its attributes."""
    tensors = (*op.inputs, *op.outputs)
    dmas, moved = sum(tensor.size for tensor in tensors), sum(tensor.nbytes for tensor in tensors)
    return Cost(macs=macs, flops=flops, dmas=dmas + stored, bytes_moved=moved + 4 * stored)


@rule(ML + "LinearClassifier", ML + "LinearRegressor", formula="MACs: rows × coefficients")
def linear(op: Op) -> Cost:
    weights = len(op.attributes["coefficients"])
    return _with_model(op, _rows(op) * weights, 2 * _rows(op) * weights, weights + len(op.attr("intercepts", ())))


@rule(ML + "SVMClassifier", ML + "SVMRegressor", formula="MACs: rows × (support vector elements + coefficients)")
def support_vectors(op: Op) -> Cost:
    weights = len(op.attr("support_vectors", ())) + len(op.attr("coefficients", ()))
    return _with_model(op, _rows(op) * weights, 2 * _rows(op) * weights, weights + len(op.attr("rho", ())))


@rule(
    *(ML + name for name in ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")),
    formula="FLOPs: for each row and tree, the comparisons on its longest path and 1 to add the leaf",
)
def trees(op: Op) -> Cost:
    a = op.attributes
    forks: dict[Hashable, list[Hashable]] = {}
    roots: list[Hashable]
    if op.node.op_type == "TreeEnsemble":
        for side in ("true", "false"):
            for node, (child, leaf) in enumerate(zip(a[f"nodes_{side}nodeids"], a[f"nodes_{side}leafs"], strict=True)):
                forks.setdefault(node, []).append(None if leaf else child)
        roots = list(a["tree_roots"])
    else:
        columns = (a[f"nodes_{name}"] for name in ("treeids", "nodeids", "modes", "truenodeids", "falsenodeids"))
        rows = list(zip(*columns, strict=True))
        forks = {(tree, node): [(tree, yes), (tree, no)] for tree, node, mode, yes, no in rows if mode != "LEAF"}
        roots = list({(tree, node) for tree, node, *_ in rows} - {child for pair in forks.values() for child in pair})
    steps = sum(_depth(root, forks) + 1 for root in roots)
    return _with_model(op, 0, _rows(op) * steps, _rows(op) * steps)


def _depth(root: Hashable, forks: dict[Hashable, list[Hashable]]) -> int:
    level = {root} & forks.keys()
    for depth in range(len(forks) + 1):
        if not level:
            return depth
        level = {child for node in level for child in forks[node] if child in forks}
    raise ValueError("a tree has a cycle")


@rule(ML + "Binarizer", ML + "Imputer", formula="FLOPs: 1 per element")
def compare(op: Op) -> Cost:
    return Cost(flops=op.inputs[0].size)


@rule(ML + "Scaler", ML + "Normalizer", formula="FLOPs: 2 per element (an L2 norm: 3)")
def scale(op: Op) -> Cost:
    return Cost(flops=(3 if op.attr("norm") == "L2" else 2) * op.inputs[0].size)


@rule(
    *(ML + name for name in ("ArrayFeatureExtractor", "CategoryMapper", "FeatureVectorizer")),
    *(ML + name for name in ("LabelEncoder", "OneHotEncoder")),
    formula="moves data, with no FLOPs",
)
def lookup(op: Op) -> Cost:
    return Cost()


@rule(ML + "ZipMap", ML + "CastMap", ML + "DictVectorizer", formula="moves its tensor to or from a map, with no FLOPs")
def repack(op: Op) -> Cost:
    tensor: Tensor = op.inputs[0] if op.node.op_type == "ZipMap" else op.output
    return Cost(dmas=2 * tensor.size, bytes_moved=2 * tensor.nbytes)
