"""The weights and the worst cases of fused operators, which a row cannot state."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnxruntime.transformers.fusion_utils import FusionUtils
from onnxruntime.transformers.onnx_model_bert import BertOnnxModel

import onnxscan
from tests.ops.row import MS, i8
from tests.ops.rows.fusions import ADAPTED, LONGFORMER, PROJECTIONS, QLORA
from tests.support import build, codes, one


def test_what_the_transformers_optimiser_fuses_for_int8_is_counted():
    text = f"""(float[1,3,8] x) => (float[] y) {{
        a = QuantizeLinear(x, s, z) b = DequantizeLinear(a, s, z) c = LayerNormalization(b, gain, shift)
        d = QuantizeLinear(c, s, z) e = DequantizeLinear(d, s, z) v = DequantizeLinear(w, s, z)
        f = MatMul(e, v) g = Add(bias, f) h = QuantizeLinear(g, s, z) i = DequantizeLinear(h, s, z)
        j = {MS}Gelu(i) k = QuantizeLinear(j, s, z) y = DequantizeLinear(k, s, z) }}"""
    bert = BertOnnxModel(build(text, s=0.5, z=np.int8(0), gain=(8,), shift=(8,), w=i8(8, 4), bias=(4,)))
    for step in (bert.fuse_layer_norm, bert.fuse_gelu, bert.fuse_qordered_mamtul, bert.prune_graph):
        step()
    bert.topological_sort()
    report = onnxscan.scan(bert.model)
    assert sum(node.op_type.startswith("QOrdered") for node in report.nodes) == 3
    assert (codes(report), report.outputs[0].shape) == ([], (1, 3, 4))
    assert (report.totals.macs, report.totals.params) == (3 * 8 * 4, 2 * 8 + 8 * 4 + 4)


def test_a_weight_in_column_order_has_the_zeros_of_the_matrix_that_it_was_made_from():
    """Two of every four inputs are zero, which no longer shows if the bytes are read by rows."""
    matrix = np.int8([[1], [1], [0], [0]] * 2).repeat(4, 1)
    plain = one("MatMulInteger(x, w)", (1, 3, 8), dtype="int8", w=matrix)
    call = MS + "QOrderedMatMul<order_A=1, order_B=0, order_Y=1>(x, s, w, s, s)"
    fused = one(call, (1, 3, 8), dtype="int8", s=0.5)
    fused.graph.initializer.append(FusionUtils.transpose_2d_int8_tensor(numpy_helper.from_array(matrix, "w")))
    expected, found = (onnxscan.scan(model, sparsity=True).nodes[0] for model in (plain, fused))
    assert found.weight_structure == expected.weight_structure
    assert found.weight_structure.two_of_four is True


@pytest.mark.parametrize(
    ("changed", "zeros"),
    [
        ({"w": np.full((5, 2, 16), 0x88, np.uint8)}, 5 * 64),
        ({"a": np.full((3, 2, 32), 128, np.uint8)}, 3 * 64),
        ({"b": np.full((5, 1, 32), 128, np.uint8)}, 5 * 3),
        ({"a": np.ones((0, 2, 32), np.uint8), "b": np.ones((5, 0, 32), np.uint8)}, 0),
    ],
)
def test_the_base_and_the_adapter_are_each_unpacked_at_their_own_width(changed, zeros):
    report = onnxscan.scan(one(QLORA, (2, 64), **ADAPTED | changed), sparsity=True)
    assert (codes(report), report.totals.zeroed_params) == ([], zeros)


def test_every_token_counts_as_global_where_the_flags_are_data():
    model = build(f"(float[2,8,4] x, int32[2,8] flags) => (float[] y) {{ y = {LONGFORMER} }}", **PROJECTIONS)
    report = onnxscan.scan(model)
    assert codes(report) == ["worst_case_lengths"]
    assert report.totals.macs == 2 * (16 * 48 + 2 * 2 * 8 * 8 * (2 + 2))
