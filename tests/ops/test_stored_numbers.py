"""Weights that are packed, or kept in attributes."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import onnxscan
from tests.ops.row import ML, MS, u8
from tests.support import build, codes, one, real_shapes, save, shapes

N_BITS = MS + "MatMulNBits<K=32, N=5, bits=4, block_size=16>"


@pytest.mark.parametrize(
    ("nodes", "stored", "params"),
    [
        (f"p = Reshape(w, to) y = {N_BITS}(x, p, s)", {"w": u8(80), "to": [5, 2, 8]}, 160),
        (f"p = Concat<axis=0>(w, v) y = {N_BITS}(x, p, s)", {"w": u8(2, 2, 8), "v": u8(3, 2, 8)}, 160),
        (f"y = {N_BITS}(x, w, s)", {"w": u8(0)}, 0),
        (
            f"t = Reshape(w, to) e = {MS}GatherBlockQuantized<block_size=16>(t, i, s) y = {N_BITS}(e, w, s)",
            {"w": u8(5, 2, 8), "to": [5, 16]},
            160,
        ),
    ],
)
def test_a_packed_weight_counts_its_values_whatever_it_passes(nodes, stored, params):
    model = build(f"(float[3,32] x, int64[3] i) => (float[] y) {{ {nodes} }}", s=(5, 2), **stored)
    assert onnxscan.scan(model).totals.params == params


STUMP = """nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[0,0,0], nodes_values=[0.5,0.0,0.0],
    nodes_modes=["BRANCH_LEQ","LEAF","LEAF"], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0]"""
STUMP_BYTES = 5 * 3 * 8 + 3 * 4 + 18


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize(
    ("call", "outputs", "params", "size"),
    [
        ("Scaler<offset=[1.0,2.0], scale=[2.0,3.0]>(x)", "y", 4, 16),
        (
            f"""TreeEnsembleRegressor<{STUMP}, n_targets=1, target_treeids=[0,0], target_nodeids=[1,2],
            target_ids=[0,0], target_weights=[1.0,2.0]>(x)""",
            "y",
            1 + 2,
            STUMP_BYTES + 3 * 2 * 8 + 2 * 4,
        ),
        (
            f"""TreeEnsembleClassifier<{STUMP}, classlabels_int64s=[0,1,2], class_treeids=[0,0], class_nodeids=[1,2],
            class_ids=[0,2], class_weights=[1.0,2.0]>(x)""",
            "label, y",
            1 + 2,
            STUMP_BYTES + 3 * 8 + 3 * 2 * 8 + 2 * 4,
        ),
    ],
)
def test_numbers_in_attributes_are_parameters_and_size(version, call, outputs, params, size):
    model = one(ML + call, (5, 2), outputs=outputs)
    model.opset_import[2].version = version
    report = onnxscan.scan(model)
    assert report.complete is True
    assert report.totals.params == params
    assert report.totals.weight_bytes == size
    assert shapes(report) == real_shapes(model)


def test_a_large_tensor_in_an_attribute_is_counted_and_runs(tmp_path):
    model = one(f"{ML}TreeEnsembleRegressor<{STUMP}, n_targets=300>(x)", (5, 2))
    leaves = {"target_treeids": [0] * 300, "target_nodeids": [1] * 300, "target_ids": range(300)}
    leaves["target_weights_as_tensor"] = numpy_helper.from_array(np.ones(300, np.float32))
    model.graph.node[0].attribute.extend(helper.make_attribute(*item) for item in leaves.items())
    report = onnxscan.scan(save(model, tmp_path), run=True)
    assert (report.totals.params, codes(report)) == (1 + 300, [])


@pytest.mark.parametrize("per_channel", [False, True])
def test_each_direction_of_a_quantised_lstm_has_its_own_zero_point(per_channel):
    zero = np.uint8([3, 7]).repeat(8).reshape(2, 8) if per_channel else np.uint8([3, 7])
    codes_ = {name: np.full((2, rows, 8), 3, np.uint8) for name, rows in (("w", 5), ("r", 2))}
    call = MS + 'DynamicQuantizeLSTM<hidden_size=2, direction="bidirectional">(x, w, r, "", "", "", "", "", s, z, s, z)'
    totals = onnxscan.scan(one(call, (4, 1, 5), s=zero.shape, z=zero, **codes_), sparsity=True).totals
    assert (totals.zeroed_params, totals.sparse_macs) == (7 * 8, 4 * 7 * 8)
