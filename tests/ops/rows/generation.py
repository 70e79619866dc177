"""Searches around a decoder of one layer. Their cost is open, and their parameters are those of the decoder."""

import numpy as np

from tests.ops.row import MS, Row

DECODER = """eos_token_id=5, pad_token_id=5, decoder = step (
    int32[b,s] input_ids, int32[b,s] position_ids, int32[b,t] attention_mask, float[2,b,1,p,4] past_0
) => (float[b,s,6] logits, float[2,b,1,t,4] present_0) <float[4] gain = {1, 2, 3, 4}> {
    embedded = Gather(table, input_ids)
    scaled = Mul(embedded, gain)
    mixed, present_0 = com.microsoft.Attention<num_heads=1, unidirectional=1>(scaled, w, shift, attention_mask, past_0)
    logits = MatMul(mixed, head)
}"""
STORED = {
    "table": (6, 4),
    "w": (4, 12),
    "shift": (12,),
    "head": (4, 6),
    "longest": np.int32([7]),
    "beams": np.int32([3]),
    "one": np.float32([1]),
    "kept": np.int32([2]),
}
OPEN = {"macs": None, "params": 24 + 4 + 48 + 12 + 24}

ROWS = [
    Row(MS + f"GreedySearch<{DECODER}>(x, longest)", "int32[2,3]", STORED, **OPEN),
    Row(MS + f"Sampling<{DECODER}>(x, longest)", "int32[2,3]", STORED, **OPEN),
    Row(
        MS + f"BeamSearch<{DECODER}>(x, longest, kept, beams, kept, one, one)",
        "int32[2,3]",
        STORED,
        outputs="y, scores",
        **OPEN,
    ),
    Row(
        MS + f'WhisperBeamSearch<{DECODER}>(x, longest, "", beams, kept)',
        "float[2,8,10]",
        STORED,
        shapes={"y": (2, 2, 7)},
        loads=False,
        **OPEN,
    ),
]
