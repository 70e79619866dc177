"""Hyper-connections and Engram memory."""

import numpy as np

from tests.ops.row import MS, Row

HASHING = "<max_ngram_size=3, n_head_per_ngram=2, pad_id=0"
HASHES = {"m": [3, 5, 7], "sizes": [11, 13, 17, 19], "offsets": [0, 11, 24, 41]}
GATE = {"v": (1, 3, 4), "g": (2, 4)}

ROWS = [
    Row(MS + "BranchwiseRMSNorm<num_branches=2>(x, g)", "float[1,3,8]", {"g": (8,)}, flops=24 * (3 + 1), params=8),
    Row(MS + "BranchwiseRMSNorm(x)", "float[3,2,4]", flops=24 * 3),
    Row(MS + "HyperConnectionPreMix<num_branches=2>(x, x)", "float[1,3,8]", flops=24 * 2),
    Row(MS + "HyperConnectionPreMix(x, g)", "float[3,2,4]", {"g": (3, 2)}, flops=24 * 2),
    Row(MS + "HyperConnectionPostMix(x, b, g)", "float[3,2,4]", {"b": (3, 4), "g": (3, 2)}, flops=24 * 2),
    Row(
        MS + "HyperConnectionPostMix<num_branches=2>(x, b, g, mix)",
        "float[3,8]",
        {"b": (3, 4), "g": (3, 2), "mix": (3, 2, 2)},
        macs=24 * 2,
        flops=24 * 2,
    ),
    Row(MS + "EngramGate(x, x, v, g, g)", "float[1,3,2,4]", GATE, flops=24 * (4 + 4 + 2 + 1)),
    Row(MS + "EngramGate(x, x, v, g, g, g)", "float[1,3,2,4]", GATE, outputs="y, normed", flops=24 * (11 + 4)),
    Row(
        MS + f'NGramHashMapping{HASHING}>(x, m, sizes, "", offsets)',
        "int64[3,5]",
        HASHES,
        outputs="y, ids",
        flops=15 * (3 + 2) + 15 * 4 * 2,
        params=0,
    ),
    Row(
        MS + f"VarlenNGramHashMapping{HASHING}, state_update_capacity=4>"
        '(x, m, sizes, bounds, "", "", "", segments, "", captured)',
        "int64[5]",
        HASHES | {"bounds": np.int32([0, 2, 3, 5]), "segments": np.zeros(5, np.int32), "captured": np.int32([1, 1, 1])},
        outputs="y, ids, last_segments, updates",
        flops=5 * (3 + 2) + 5 * 4,
    ),
]
