"""Every operator's rule, against the hand arithmetic in `rows`."""

import json
from contextlib import suppress

import numpy as np
import onnx
import pytest
import torch
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import onnxscan
from tests.ops.row import MS, u8
from tests.ops.rows import ALL_ROWS
from tests.support import build, cli, one, real_shapes, session_of, shapes, torch_macs


def test_every_operator_has_a_row():
    listed = json.loads(cli("ops", "--format", "json").stdout)["operators"]
    keys = {f"{entry['domain']}.{entry['op_type']}".removeprefix(".") for entry in listed}
    assert keys - {row.operator for row in ALL_ROWS} == set()


@pytest.mark.parametrize("row", ALL_ROWS, ids=lambda row: row.operator)
def test_rule(row):
    model, feeds = row.model(), {} if row.feed is None else {"x": row.feed}
    report = onnxscan.scan(model, sample=feeds if row.run else None)
    assert report.complete == (row.macs is not None), report.diagnostics
    expected, found = row.shapes or real_shapes(model, **feeds), shapes(report)
    for output in model.graph.output:
        assert found[output.name] == expected[output.name]
    if report.complete:
        totals = report.totals
        assert (totals.macs, totals.flops) == (row.macs, 2 * row.macs + row.flops)
        assert row.dmas in (None, totals.dmas)
    assert row.params in (None, report.totals.params)


@pytest.mark.parametrize("row", ALL_ROWS, ids=lambda row: row.operator)
def test_the_node_fits_its_schema(row):
    model = row.model()
    node = model.graph.node[-1]
    if onnx.defs.has(node.op_type, node.domain):
        del model.graph.output[:]  # The checker wants them typed.
        onnx.checker.check_model(model, full_check=True)
    elif row.loads:
        with suppress(NoKernel):  # onnxruntime checks the schema before it looks for a kernel.
            session_of(model)


@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
        ("...qd,...kd->...qk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("ij,jk", (3, 4), (4, 5)),
        ("abc, cd -> ad", (2, 3, 4), (4, 5)),
        ("bij,bjk->bik", (1, 3, 4), (2, 4, 5)),
        ("ij,ij->ij", (3, 4), (3, 4)),
    ],
)
def test_einsum_macs_equal_torchs(equation, left, right):
    report = onnxscan.scan(one(f'Einsum<equation="{equation}">(x, w)', left, w=right))
    assert report.totals.macs == torch_macs(torch.einsum, equation, torch.zeros(left), torch.zeros(right))
    assert report.complete


@pytest.mark.parametrize(
    ("graph", "dmas", "elements_moved"),
    [
        ("y = Conv(x, w, b)", 12 * 6 + 18 + 3 + 12, 12 + 18 + 3 + 12),
        ("y = MaxPool<kernel_shape=[3]>(x)", 8 * 3 + 8, 12 + 8),
        ("a = Neg(x) y = Relu(a)", 24 + 12, 48),
        ("a = Neg(x) r = Relu(a) y = Add(a, r)", 24 + 24 + 36, 84),
        ("a = Neg(x) b = Abs(a) r = Relu(a) y = Add(b, r)", 24 + 24 + 12 + 36, 108),
        ("a = Neg(x) v = Identity(a) r = Relu(v) y = Add(a, r)", 24 + 24 + 36, 84),
        ("y = Relu(x)", 24, 24),
        ("a = Add(x, x) b = Neg(x) y = Add(a, b)", 36 + 24 + 36, 24 + 24 + 36),
        ("y = Mul(x, x)", 36, 24),
        ("f = Flatten(x) d = Dropout(f) y = Cast<to=1>(d)", 0, 0),
        ("s = Shape(x) t = Transpose(w) y = Add(s, s)", 0, 0),
        ("y = Gather<axis=2>(x, i)", 2 + 1 + 2, 2 + 1 + 2),
    ],
)
def test_traffic(graph, dmas, elements_moved):
    model = build(f"(float[1,2,6] x) => (float y) {{ {graph} }}", w=(3, 2, 3), b=(3,), i=np.int32([1]))
    totals = onnxscan.scan(model).totals
    assert (totals.dmas, totals.bytes_moved) == (dmas, 4 * elements_moved)


def test_packed_weights_count_as_logical_elements():
    call = MS + "MatMulNBits<K=32, N=5, bits=4, block_size=16>(x, w, s)"
    totals = onnxscan.scan(one(call, (3, 32), w=u8(5, 2, 8), s=(5, 2))).totals
    assert (totals.params, totals.weight_bytes) == (160, 80 + 40)
