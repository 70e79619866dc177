import csv
import io

import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from torch import nn
from torch.nn.utils import prune

import onnxscan
from onnxscan.analyses.sparsity import census
from tests.support import MODELS, build, cli, codes, export, from_nodes, one, save, session_of

MS = "com.microsoft."


def sparse(model, **options):
    return onnxscan.scan(model, sparsity=True, **options)


def pruned(shape, dtype=np.float32, zero=0):
    """Every third value is zero."""
    return np.where(np.arange(np.prod(shape)).reshape(shape) % 3 == 0, zero, np.add(zero, 1)).astype(dtype)


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.up = nn.Conv1d(4, 12, 3), nn.ConvTranspose1d(12, 96, 2, groups=2)
        self.fc, self.head = nn.Linear(96, 100), nn.Linear(100, 5)

    def forward(self, x):
        return self.head(self.fc(self.up(self.conv(x)).transpose(1, 2)).mean(1))


@pytest.mark.parametrize("permanent", [False, True])
@pytest.mark.parametrize("options", [{}, {"do_constant_folding": False}, {"dynamo": True}], ids=str)
def test_torchs_own_zero_counts(tmp_path, permanent, options):
    torch.manual_seed(0)
    net, expected = Mixed(), {}
    for amount, (name, layer) in zip((0.3, 0.5, 0.8, 0.9), net.named_children(), strict=True):
        prune.l1_unstructured(layer, "weight", amount)
        expected[name] = layer.weight.numel(), int((layer.weight == 0).sum())
        if permanent:
            prune.remove(layer, "weight")
    report = sparse(export(net, torch.zeros(1, 4, 9), tmp_path / "m.onnx", **options))
    assert {m.path: (m.prunable_params, m.zeroed_params) for m in report.modules if m.depth == 1} == expected
    assert report.totals.params == sum(parameter.numel() for parameter in net.parameters())
    uses = {"conv": 7, "up": 7, "fc": 8, "head": 1}
    assert report.totals.sparse_macs == sum((size - zeros) * uses[name] for name, (size, zeros) in expected.items())


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
def test_float_types_and_negative_zero(tmp_path, dtype, storage):
    weight = pruned((60, 50), dtype, zero=-0.0)
    weight[0, 1] = np.nan
    model = build("(float[2,60] x) => (float[] y) { c = Cast<to=1>(w) y = MatMul(x, c) }", w=weight)
    if storage == "typed":
        code = helper.np_dtype_to_tensor_dtype(weight.dtype)
        model.graph.initializer[0].CopyFrom(helper.make_tensor("w", code, weight.shape, weight.reshape(-1)))
    report = sparse(save(model, tmp_path, save_as_external_data=storage == "external"))
    assert (report.totals.zeroed_params, report.totals.sparse_macs, codes(report)) == (
        1000,
        4000,
        ["non_finite_weights"],
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_floats_that_are_multiplied_as_they_are(dtype):
    weight = pruned((6, 5), dtype, zero=-0.0)
    weight[0, 1:3] = -np.inf, np.nan
    node = sparse(one("MatMul(x, w)", (2, 6), dtype=np.dtype(dtype).name, w=weight)).nodes[0]
    assert (node.zeroed_params, node.weight_structure.non_finite) == (10, 2)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(
    ("attributes", "shape", "spread"),
    [
        ("axis=0", (), lambda z: z),
        ("axis=0", (70,), lambda z: z[:, None]),
        ("axis=-1", (45,), lambda z: z),
        ("axis=0, block_size=16", (5, 45), lambda z: z.repeat(16, 0)[:70]),
        ("axis=1, block_size=16", (70, 3), lambda z: z.repeat(16, 1)[:, :45]),
    ],
)
def test_zero_points(tmp_path, monkeypatch, dtype, attributes, shape, spread):
    monkeypatch.setattr(census, "CHUNK", 500)
    zero = np.asarray(np.random.default_rng(0).integers(1, 6, shape))
    graph = f"""(float[1,45] x) => (float[] y) {{
        d = DequantizeLinear<{attributes}>(q, s, z) t = Transpose(d) y = MatMul(x, t) }}"""
    model = build(
        graph, 21, q=pruned((70, 45), dtype, spread(zero)), s=np.ones(shape, np.float32), z=zero.astype(dtype)
    )
    assert sparse(save(model, tmp_path)).totals.zeroed_params == 70 * 15


Z = np.uint8([3, 4, 5])


@pytest.mark.parametrize(
    ("call", "shape", "more", "prunable", "saved"),
    [
        ("Gemm<transB=1>(x, w, b)", (2, 6), {"w": pruned((3, 6)), "b": [0.0] * 3}, 18, 12),
        ("MatMul(w, x)", (6, 2), {"w": pruned((3, 6))}, 18, 12),
        ('Einsum<equation="bi,io->bo">(x, w)', (2, 6), {"w": pruned((6, 3))}, 18, 12),
        ("LSTM<hidden_size=3>(x, w, r)", (5, 2, 6), {"w": pruned((1, 12, 6)), "r": (1, 12, 3)}, 108, 10 * 24),
        (MS + "Attention<num_heads=2>(x, w)", (1, 5, 4), {"w": pruned((4, 12))}, 48, 5 * 16),
        ('MatMulInteger(x, w, "", z)', (2, 6), {"dtype": "uint8", "w": pruned((6, 3), np.uint8, Z), "z": Z}, 18, 12),
        (
            'ConvInteger(x, w, "", z)',
            (1, 2, 4),
            {"dtype": "uint8", "w": pruned((3, 2, 3), np.uint8, Z[:, None, None]), "z": Z},
            18,
            12,
        ),
        (
            MS + "DynamicQuantizeMatMul(x, w, s, z)",
            (2, 6),
            {"w": pruned((6, 3), np.uint8, Z), "s": (3,), "z": Z},
            18,
            12,
        ),
    ],
)
def test_operators(call, shape, more, prunable, saved):
    totals = sparse(one(call, shape, **more)).totals
    assert (totals.prunable_params, totals.macs - totals.sparse_macs) == (prunable, saved)
    assert totals.flops - totals.sparse_flops == 2 * saved


CODES = np.random.default_rng(0).integers(0, 256, (5, 3, 8), np.uint8)


@pytest.mark.parametrize(
    ("call", "stored"),
    [
        ("MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w, s)", {"w": CODES, "s": (5, 3)}),
        ("MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w, s, z)", {"w": CODES, "s": (5, 3), "z": CODES[:, 0, :2]}),
        ("MatMulBnb4<K=40, N=5, quant_type=1, block_size=16>(x, w, s)", {"w": CODES.reshape(-1)[:100], "s": (13,)}),
        ("MatMulBnb4<K=40, N=5, quant_type=0, block_size=16>(x, w, s)", {"w": CODES.reshape(-1)[:100], "s": (13,)}),
    ],
)
def test_packed_4_bit_against_onnxruntime(call, stored):
    model = one(MS + call, (40, 40), **stored)
    (weight,) = session_of(model).run(None, {"x": np.eye(40, dtype=np.float32)})
    totals = sparse(model).totals
    assert (totals.prunable_params, totals.zeroed_params) == (200, np.count_nonzero(np.abs(weight) < 1e-6))


def test_a_weight_that_is_quantised_in_the_graph():
    graph = (
        "(float[1,2] x) => (float[] y) { q = QuantizeLinear(w, s, z) d = DequantizeLinear(q, s, z) y = MatMul(x, d) }"
    )
    assert sparse(build(graph, w=[[0.1, 0.9], [-0.2, 0.3]], s=0.5, z=np.int8(3))).totals.zeroed_params == 2


def test_a_sparse_initializer():
    model = from_nodes([helper.make_node("MatMul", ["x", "w"], ["y"])], [2, 4])
    values, indices = (
        numpy_helper.from_array(np.float32([1, 2]), "w"),
        numpy_helper.from_array(np.int64([[0, 1], [3, 1]])),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4, 3]))
    node = sparse(model).nodes[0]
    assert (node.zeroed_params, node.sparse_macs, node.weight_structure.zero_channels) == (10, 4, 2)


def test_weights_that_mxnet_assembles():
    model = onnx.load(MODELS / "lstm.mxnet.onnx")
    for tensor in model.graph.initializer:
        if tensor.name.endswith("h2h_weight"):
            tensor.CopyFrom(numpy_helper.from_array(pruned((48, 12)), tensor.name))
    totals = sparse(model).totals
    assert (totals.prunable_params, totals.zeroed_params) == (48 * 18 + 36, 192)


def test_a_shared_weight_is_prunable_once_and_saves_twice():
    graph = "(float[1,3] x) => (float[] y) { a = MatMul(x, w) t = Transpose(w) y = MatMul(a, t) }"
    totals = sparse(build(graph, w=pruned((3, 3)))).totals
    assert (totals.prunable_params, totals.zeroed_params, totals.sparse_macs) == (9, 3, 12)


@given(
    seed=st.integers(0, 999),
    layout=st.sampled_from(["MatMul", "Gemm<transB=1>", "Conv", "ConvTranspose"]),
    data=st.data(),
)
def test_patterns_against_plain_numpy(seed, layout, data):
    outputs, inputs, kernel = 5, data.draw(st.sampled_from([3, 4, 10, 16])), 3 if "Conv" in layout else 1
    random = np.random.default_rng(seed)
    weight = (random.random((outputs, inputs, kernel)) > data.draw(st.sampled_from([0, 0.5, 0.9]))).astype(np.float32)
    weight[random.random(outputs) < 0.2] = 0
    weight[:, :: data.draw(st.sampled_from([2, 99]))] = 0
    stored = {"MatMul": weight[..., 0].T, "Conv": weight, "ConvTranspose": weight.swapaxes(0, 1)}.get(
        layout, weight[..., 0]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(census, "CHUNK", 8)
        found = sparse(one(f"{layout}(x, w)", (1, inputs, 4)[: 2 + (kernel > 1)], w=stored)).nodes[0].weight_structure
    zeros = (weight[:, : inputs // 4 * 4] == 0).reshape(outputs, -1, 4, kernel).sum(2)
    assert (found.blocks, found.zero_blocks) == (zeros.size, (zeros == 4).sum())
    assert found.two_of_four == (inputs % 4 == 0 and (zeros >= 2).all())
    assert (found.channels, found.zero_channels) == (outputs, (weight == 0).all((1, 2)).sum())


def test_absent_weights_give_an_unknown_sparsity(tmp_path):
    path = save(one("MatMul(x, w)", (2, 40), w=(40, 50)), tmp_path, save_as_external_data=True, location="w.bin")
    (tmp_path / "w.bin").unlink()
    totals = sparse(path).totals
    assert (totals.prunable_params, totals.zeroed_params, totals.sparsity, totals.sparse_flops) == (
        2000,
        None,
        None,
        None,
    )
    assert "Zeroed params:       unknown" in cli(path, "--sparsity").stdout


def test_a_nan_in_a_bias():
    assert codes(sparse(one("Gemm(x, w, b)", (1, 2), w=(2, 2), b=[0.0, np.nan]))) == ["non_finite_weights"]


def test_the_rigl_convention():
    graph = """(float[1,2,4] x) => (float[] y) { c = Conv(x, w, b) n = BatchNormalization(c, b, b, b, b) s = Sigmoid(n)
        y = MaxPool<kernel_shape=[2], strides=[2]>(s) }"""
    report = sparse(build(graph, w=pruned((3, 2, 1)), b=(3,)), convention="rigl")
    assert [node.flops for node in report.nodes] == [2 * 24 + 12, 2 * 12, 12, 6 * 2]
    assert report.nodes[0].sparse_flops == 2 * 16 + 12


def test_output(tmp_path):
    path = save(one("MatMul(x, w)", (1, 4), w=[[0.0, 0.0], [0.0, 0.0], [1.0, 0.0], [1.0, 0.0]]), tmp_path)
    table = cli(path, "--sparsity", columns=80).stdout
    assert max(map(len, table.splitlines())) <= 80
    assert ["y", "MatMul", "yes", "50.0%", "1/2"] in [line.split() for line in table.splitlines()]
    assert next(csv.DictReader(io.StringIO(cli(path, "--sparsity", "--format", "csv").stdout)))["sparsity"] == "0.75"


def test_weights_that_are_graph_inputs_have_an_unknown_sparsity(tmp_path):
    net = nn.Sequential(nn.Conv1d(2, 3, 1), nn.Linear(4, 5), nn.Flatten(), nn.Linear(15, 2))
    report = onnxscan.scan(export(net, torch.zeros(1, 2, 4), tmp_path / "m.onnx", export_params=False), sparsity=True)
    totals = report.totals
    assert (totals.prunable_params, totals.zeroed_params, totals.sparse_macs) == (6 + 20 + 30, None, None)
    assert (totals.macs, codes(report)) == (24 + 60 + 30, ["weights_as_inputs"])


def test_a_matmul_of_two_inputs_has_no_weight():
    report = onnxscan.scan(build("(float[2,3] a, float[3,4] b) => (float y) { y = MatMul(a, b) }"), sparsity=True)
    assert (report.totals.sparse_macs, codes(report)) == (24, [])


def test_the_weights_of_an_unknown_operator_make_the_counts_lower_bounds(tmp_path):
    model = build("(float[2,4] x) => (float y) { h = MatMul(x, w) y = my.Odd(h, v) }", w=(4, 4), v=(4, 5))
    printed = " ".join(cli(save(model, tmp_path), "--sparsity").stdout.split())
    assert all(text in printed for text in ("Prunable params: ≥ 16", "Zeroed params: ≥ 0", "20 parameters, from Odd"))
