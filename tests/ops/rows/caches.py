"""Attention on caches and on ragged batches. The MACs are written as scores × (key width + value width)."""

import numpy as np

from tests.ops.row import MS, Row, i8, u8

GROUPED = MS + "GroupQueryAttention<num_heads=4, kv_num_heads=2"
SLIDING = GROUPED + ', sliding_window_cache=1, local_window_size=4>(x, "", "", p, q, last, total)'
PAGED = MS + "PagedAttention<num_heads=4, kv_num_heads=2"


def cache(slots, total):
    return {"p": (1, 2, slots, 8), "q": (1, 2, slots, 8), "last": np.int32([total - 1]), "total": np.int32(total)}


def half(*shape):
    return np.ones(shape, np.float16)


PAGES = {"p": half(6, 16, 2, 8), "q": half(6, 16, 2, 8), "blocks": np.int32([[0, 1], [2, 3]])}
PAGED_SHAPES = {"y": (5, 32), "k": (6, 16, 2, 8), "v": (6, 16, 2, 8)}
PACKING = {"offsets": np.int32([[0, 1, 3], [4, 5, 2]]), "bounds": np.int32([0, 2, 5])}
ONE_STEP = {"k": (1, 1, 8), "p": (1, 2, 9, 4), "q": (1, 2, 9, 4), "filled": np.int32([3])}

ROWS = [
    # 6 of 32 slots are read and 7 written, in each of two caches. A slot has 16 elements.
    Row(
        GROUPED + '>(x, "", "", p, q, last, total)',
        "float[1,1,64]",
        cache(32, 7),
        outputs="y, k, v",
        macs=4 * 7 * (8 + 8),
        flops=4 * 7 * 6,
        dmas=64 + 2 + 32 + 2 * (6 + 7) * 16,
    ),
    Row(SLIDING, "float[1,1,64]", cache(4, 100), outputs="y, k, v", macs=4 * 4 * (8 + 8), flops=4 * 4 * 6),
    Row(SLIDING, "float[1,1,64]", cache(4, 3), outputs="y, k, v", macs=4 * 3 * (8 + 8), flops=4 * 3 * 6),
    # Three new keys join the three that are in the first query's window.
    Row(SLIDING, "float[1,3,64]", cache(4, 100), outputs="y, k, v", macs=4 * 3 * 6 * (8 + 8), flops=4 * 3 * 6 * 6),
    # A prompt that is longer than the window is only masked.
    Row(SLIDING, "float[1,9,64]", cache(4, 9), outputs="y, k, v", macs=4 * 9 * 9 * (8 + 8), flops=4 * 9 * 9 * 6),
    # The seventh token leaves 4 keys in the 6 slots, and the eighth makes them 5.
    Row(SLIDING, "float[1,1,64]", cache(6, 8), outputs="y, k, v", macs=4 * 5 * (8 + 8), flops=4 * 5 * 6),
    *(
        Row(
            GROUPED + f', kv_cache_bit_width={bits}, k_quant_type="PER_TENSOR", v_quant_type="PER_TENSOR">'
            '(x, "", "", p, p, last, total, "", "", "", "", "", s, s)',
            "float[1,1,64]",
            {"p": codes, "last": np.int32([6]), "total": np.int32(7), "s": (1,)},
            outputs="y, k, v",
            macs=4 * 7 * (8 + 8),
            flops=4 * 7 * 6,
        )
        for bits, codes in [(8, i8(1, 2, 6, 8)), (4, u8(1, 2, 6, 4))]
    ),
    Row(
        MS + "SparseAttention<num_heads=4, kv_num_heads=2, sparse_block_size=16>"
        '(x, "", "", p, q, rows, columns, total, totals)',
        "float[1,1,64]",
        {**cache(32, 7), "rows": np.int32([[0, 1, 3]]), "columns": np.int32([[0, 0, 1]]), "totals": np.int32([7])},
        outputs="y, k, v",
        macs=4 * 7 * (8 + 8),
        flops=4 * 7 * 6,
        shapes={"y": (1, 1, 32), "k": (1, 2, 32, 8), "v": (1, 2, 32, 8)},
    ),
    Row(
        MS + 'DecoderMaskedMultiHeadAttention<num_heads=2, past_present_share_buffer=1>(x, k, k, "", "", p, q, filled)',
        "float[1,1,8]",
        ONE_STEP,
        outputs="y, keys, values",
        macs=2 * 4 * (4 + 4),
        flops=2 * 4 * 6,
        dmas=8 + 8 + 1 + 8 + 2 * (3 + 4) * 8,
    ),
    Row(
        MS + 'DecoderMaskedMultiHeadAttention<num_heads=2, past_present_share_buffer=1>(k, k, k, "", "", p, q, x)',
        "int32[1]",
        ONE_STEP,
        outputs="y, keys, values",
        macs=None,
    ),
    Row(
        MS + 'DecoderMaskedSelfAttention<num_heads=2, past_present_share_buffer=1>(x, w, b, "", p, "", filled)',
        "float[1,1,8]",
        {"w": (8, 24), "b": (24,), "p": (2, 1, 2, 9, 4), "filled": np.int32([3])},
        outputs="y, present",
        macs=8 * 24 + 2 * 4 * (4 + 4),
        flops=2 * 4 * 6,
        params=8 * 24 + 24,
        shapes={"y": (1, 1, 8), "present": (2, 1, 2, 9, 4)},
    ),
    # Two new tokens follow 10 cached ones, and three follow 20.
    Row(
        PAGED + ', do_rotary=1>(x, "", "", p, q, bounds, pasts, blocks, c, c)',
        "float16[5,64]",
        {**PAGES, "bounds": np.int32([0, 2, 5]), "pasts": np.int32([10, 20]), "c": half(40, 4)},
        outputs="y, k, v",
        macs=4 * (2 * 12 + 3 * 23) * (8 + 8),
        flops=4 * (2 * 12 + 3 * 23) * 6 + 5 * (4 + 2) * 8 * 3,
        dmas=5 * 64 + (3 + 2 + 4) + 5 * 4 + 2 * (30 + 5) * 16 + 5 * 32,
        params=0,
        shapes=PAGED_SHAPES,
    ),
    # The lengths are data, so each token meets the 2 × 16 keys of a row of the block table.
    Row(
        PAGED + '>(qkv, "", "", p, q, bounds, x, blocks)',
        "int32[2]",
        {**PAGES, "bounds": np.int32([0, 2, 5]), "qkv": half(5, 64)},
        outputs="y, k, v",
        macs=4 * 5 * 32 * (8 + 8),
        flops=4 * 5 * 32 * 6,
        shapes=PAGED_SHAPES,
    ),
    Row(
        MS + 'PackedMultiHeadAttention<num_heads=2>(x, "", "", "", offsets, bounds)',
        "float[5,2,3,4]",
        PACKING,
        macs=2 * (2 * 2 + 3 * 3) * (4 + 4),
        flops=2 * (2 * 2 + 3 * 3) * 6,
        shapes={"y": (5, 8)},
    ),
    Row(
        MS + 'PackedMultiHeadAttention<num_heads=2>(k, k, v, "", offsets, x)',
        "int32[3]",
        {**PACKING, "k": (5, 8), "v": (5, 6)},
        macs=2 * 5 * 3 * (4 + 3),
        flops=2 * 5 * 3 * 6,
        shapes={"y": (5, 6)},
    ),
    Row(
        MS + "PackedAttention<num_heads=2>(x, w, b, offsets, bounds)",
        "float[5,8]",
        {**PACKING, "w": (8, 24), "b": (24,)},
        macs=5 * 8 * 24 + 2 * (2 * 2 + 3 * 3) * (4 + 4),
        flops=2 * (2 * 2 + 3 * 3) * 6,
        params=8 * 24 + 24,
        shapes={"y": (5, 8)},
    ),
    Row(
        MS + "RemovePadding(x, counts)",
        "float[2,3,8]",
        {"counts": np.int32([2, 3])},
        outputs="y, offsets, bounds, longest",
        shapes={"y": (5, 8), "offsets": (2, 3), "bounds": (3,), "longest": (1,)},
    ),
    Row(MS + "RestorePadding(x, offsets)", "float[5,8]", PACKING, shapes={"y": (2, 3, 8)}),
    Row(
        MS + "RelativePositionBias<max_distance=8>(x, n, n)",
        "float[6,2]",
        {"n": np.int64(3)},
        shapes={"y": (1, 2, 3, 3)},
    ),
    Row(
        MS + "GatedRelativePositionBias<num_heads=2>(x, shift, positions, w, b, a)",
        "float[1,3,8]",
        {"shift": (8,), "positions": (1, 2, 3, 3), "w": (4, 6), "b": (6,), "a": (1, 2, 1, 1)},
        macs=3 * 2 * 4 * 6,
        flops=24 + 3 * 2 * (6 + 10) + 18,
        shapes={"y": (1, 2, 3, 3)},
    ),
]
