"""What the rows cannot say of caches and searches: types, diagnostics and sizes that are data."""

from dataclasses import replace

import numpy as np
import pytest

import onnxscan
from tests.ops.row import MS, Row, u8
from tests.ops.rows import caches, generation, hybrid
from tests.support import codes, session_of, shapes


@pytest.mark.parametrize("row", [row for row in caches.ROWS if "kv_cache_bit_width" in row.call])
def test_a_quantised_cache_keeps_its_type(row):
    real = session_of(row.model()).run(None, {"x": np.ones((1, 1, 64), np.float32)})
    assert [output.dtype for output in onnxscan.scan(row.model()).outputs] == [array.dtype.name for array in real]


@pytest.mark.parametrize(
    ("call", "slots"), [(caches.SLIDING, 6), (caches.GROUPED + '>(x, "", "", p, q, last, total)', 7)]
)
def test_a_cache_is_full_if_the_total_length_is_data(call, slots):
    stored = {"qkv": (1, 1, 64), "p": (1, 2, 6, 8), "q": (1, 2, 6, 8), "last": np.int32([6])}
    call = call.replace("(x,", "(qkv,").replace("total", "x")
    report = onnxscan.scan(Row(call, "int32[1]", stored, outputs="y, k, v").model())
    assert (report.totals.macs, shapes(report)["k"]) == (4 * slots * (8 + 8), (1, 2, slots, 8))


@pytest.mark.parametrize("row", [row for row in caches.ROWS if "Paged" in row.call or "Packed" in row.call])
def test_lengths_that_are_data_are_said_to_be_assumed(row):
    lengths_are_data = row.x.startswith("int32")
    assert ("worst_case_lengths" in codes(onnxscan.scan(row.model()))) == lengths_are_data


@pytest.mark.parametrize("row", generation.ROWS, ids=lambda row: row.operator)
def test_a_search_says_once_why_its_cost_is_open(row):
    report = onnxscan.scan(row.model())
    assert (codes(report), report.nodes[-1].macs, report.outputs[0].dtype) == (["open_generation"], None, "int32")


def test_a_search_whose_limit_is_data_has_an_open_length():
    stored = {**generation.STORED, "ids": np.int32([[1, 2, 3]] * 2)}
    report = onnxscan.scan(Row(MS + f"GreedySearch<{generation.DECODER}>(ids, x)", "int32[1]", stored).model())
    assert report.outputs[0].shape == (2, None)


def test_both_zeros_of_four_bit_floats_count():
    pairs = np.tile(np.uint8([0x80, 0x21, 0x08, 0x90]), (5, 4))  # 2 + 0 + 2 + 1 zeros, in 8 weights.
    row = Row(
        MS + "MatMulBlockQuantizedFp4Weight(x, w, s, all)", "float16[3,32]", {"w": pairs, "s": u8(5, 2), "all": 1.0}
    )
    assert onnxscan.scan(row.model(), sparsity=True).totals.zeroed_params == 5 * 4 * 5


def test_the_zeros_of_fused_projections_count():
    (row,) = [row for row in hybrid.ROWS if row.operator == MS + "MatMulNBitsMlp"]
    half_zero = replace(row, stored={**row.stored, "w": np.full((5, 1, 16), 0x38, np.uint8)})  # The code 8 is zero.
    totals = onnxscan.scan(half_zero.model(), sparsity=True).totals
    assert (totals.zeroed_params, totals.sparse_macs) == (5 * 16, 3 * 5 * (16 + 32))
