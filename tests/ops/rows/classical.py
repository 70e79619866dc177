"""The ai.onnx.ml operators, mostly on 5 rows of 2 features."""

from tests.ops.row import ML, Row

X = "float[5,2]"
STUMP = """nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[0,0,0], nodes_values=[0.5,0.0,0.0],
    nodes_modes=["BRANCH_LEQ","LEAF","LEAF"], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0]"""
TWO_TREES = """n_targets=1, tree_roots=[0,2], nodes_featureids=[0,1,0], nodes_modes=uint8[3] {0,0,0},
    nodes_splits=float[3] {0.5,0.5,0.5}, nodes_truenodeids=[1,1,3], nodes_trueleafs=[0,1,1],
    nodes_falsenodeids=[0,2,4], nodes_falseleafs=[1,1,1], leaf_targetids=[0,0,0,0,0],
    leaf_weights=float[5] {1.0,2.0,3.0,4.0,5.0}"""
"""Their longest paths have 2 comparisons and 1."""
VECTORS = """kernel_type="RBF", kernel_params=[1.0,0.0,3.0], support_vectors=[1.0,2.0,3.0,4.0,5.0,6.0],
    coefficients=[1.0,2.0,3.0], rho=[0.0]"""

ROWS = [
    Row(ML + "LinearRegressor<coefficients=[1.0,2.0,3.0,4.0], intercepts=[0.0,0.0], targets=2>(x)", X, macs=5 * 4),
    Row(
        ML + "LinearClassifier<coefficients=[1.0,2.0,3.0,4.0,5.0,6.0], intercepts=[0.0,0.0,0.0], "
        "classlabels_ints=[0,1,2]>(x)",
        X,
        outputs="y, scores",
        macs=5 * 6,
    ),
    Row(ML + f"SVMRegressor<{VECTORS}, n_supports=3>(x)", X, macs=5 * (6 + 3)),
    Row(
        ML + f"SVMClassifier<{VECTORS}, vectors_per_class=[1,2], classlabels_ints=[0,1]>(x)",
        X,
        outputs="y, scores",
        macs=5 * (6 + 3),
    ),
    Row(
        ML + f"TreeEnsembleRegressor<{STUMP}, n_targets=1, target_treeids=[0,0], target_nodeids=[1,2], "
        "target_ids=[0,0], target_weights=[1.0,2.0]>(x)",
        X,
        opset=3,
        flops=5 * (1 + 1),
    ),
    Row(
        ML + f"TreeEnsembleClassifier<{STUMP}, classlabels_int64s=[0,1], class_treeids=[0,0], class_nodeids=[1,2], "
        "class_ids=[0,1], class_weights=[1.0,1.0]>(x)",
        X,
        outputs="y, scores",
        opset=3,
        flops=5 * (1 + 1),
    ),
    Row(ML + f"TreeEnsemble<{TWO_TREES}>(x)", X, opset=5, flops=5 * ((2 + 1) + (1 + 1))),
    Row(ML + "Binarizer(x)", X, flops=10),
    Row(ML + "Imputer<imputed_value_floats=[0.0], replaced_value_float=1.0>(x)", X, flops=10),
    Row(ML + "Scaler<offset=[1.0], scale=[2.0]>(x)", X, flops=10 * 2),
    Row(ML + 'Normalizer<norm="L1">(x)', X, flops=10 * 2),
    Row(ML + 'Normalizer<norm="L2">(x)', X, flops=10 * 3),
    Row(ML + "ArrayFeatureExtractor(x, i)", X, {"i": [1]}, dmas=10 + 1 + 5),
    Row(ML + "FeatureVectorizer<inputdimensions=[2,2]>(x, x)", X, dmas=10 + 10 + 20),
    Row(ML + 'CategoryMapper<cats_int64s=[1,2], cats_strings=["a","b"]>(x)', "int64[5]", dmas=5 + 5),
    Row(ML + "LabelEncoder<keys_int64s=[1,2], values_floats=[0.5,1.5]>(x)", "int64[5]", opset=2, dmas=5 + 5),
    Row(ML + "OneHotEncoder<cats_int64s=[0,1,2]>(x)", "int64[5]", dmas=5 + 5 * 3),
    Row(ML + "ZipMap<classlabels_int64s=[0,1]>(x)", X, dmas=10 + 10),
    Row(ML + "DictVectorizer<int64_vocabulary=[0,1,2]>(x)", "map(int64, float)", feed={1: 0.5}, dmas=3 + 3),
    Row(ML + 'CastMap<map_form="SPARSE", max_map=3>(x)', "map(int64, float)", feed={1: 0.5}, dmas=3 + 3),
]
