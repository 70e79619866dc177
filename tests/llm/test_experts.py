"""Experts that a graph picks from a stacked weight with standard operators."""

import numpy as np
import pytest

import onnxscan
from tests.support import build, save

EXPERT = 16 * 24
FLAT = "flat = Reshape(chosen, one_row) cast = Cast<to=6>(flat)"


@pytest.mark.parametrize(
    ("picking", "idle"),
    [
        ("w = Gather(stack, chosen)", 6 * EXPERT),
        (f"{FLAT} w = Gather(stack, cast)", 6 * EXPERT),
        ("floats = DequantizeLinear(narrow, scale) w = Gather(floats, chosen)", 6 * EXPERT),
        ("rows = Unsqueeze(chosen, one_row) w = GatherND(stack, rows)", 6 * EXPERT),
        (
            "a, b = Split<axis=-1, num_outputs=2>(chosen) u = Gather(stack, a) v = Gather(stack, b) w = Add(u, v)",
            6 * EXPERT,
        ),
        ("w = Gather(stack, input_ids)", 0),
        ("u = Gather(stack, chosen) v = Gather(stack, input_ids) w = Add(u, v)", 0),
    ],
)
def test_only_the_two_chosen_of_eight_experts_are_active(tmp_path, picking, idle):
    text = f"""(int64[1,n] input_ids, float[1,1,past,16] past_key) => (float[] logits, float[] present_key) {{
        x = Gather(table, input_ids) key = Unsqueeze(x, one) present_key = Concat<axis=2>(past_key, key)
        scores = MatMul(x, router) top, chosen = TopK(scores, two) {picking}
        mean = ReduceMean<keepdims=0>(x, one) logits = MatMul(mean, w) }}"""
    stored = {"table": (8, 16), "router": (16, 8), "stack": (8, 16, 24), "narrow": np.ones((8, 16, 24), np.int8)}
    model = build(text, one=[1], two=[2], one_row=[-1], scale=np.float32(0.5), **stored)
    result = onnxscan.llm(save(model, tmp_path), 1, 1)
    assert (result.params, result.params - result.active_params) == (2 * 8 * 16 + 8 * EXPERT, idle)
