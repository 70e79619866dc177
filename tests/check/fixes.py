"""For each cause of a fallback, a model that has it, and the same after the fix that `check` words."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from tests.support import build


class Case(NamedTuple):
    fix: str
    before: onnx.ModelProto
    after: onnx.ModelProto


def around(body, shape="1,4,8,8", opset=20, dtype="float", **stored):
    """The body goes from a to b, between two nodes that the GPU runs."""
    model = build(f"({dtype}[{shape}] x) => () {{ a = Neg(x) {body} y = Neg(b) }}", opset, **stored)
    model.graph.output.add(name="y")
    model.opset_import.append(helper.make_opsetid("com.microsoft.nchwc", 1))
    return model


def cell(call, gates):
    weights = {"w": (1, gates * 4, 4), "r": (1, gates * 4, 4), "p": (1, 12)}
    return around(f"b = {call}", "5,1,4", **{name: shape for name, shape in weights.items() if f", {name}" in call})


def attention(dtype):
    body = 'b, k, v = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>(a, a, a, "", "", last, total)'
    return around(body, "1,4,32", dtype=dtype, last=np.array([3], np.int32), total=np.int32(4))


POOL = "b = MaxPool<kernel_shape=[2,2]>(a)"
CONV = around("b = Conv(a, w)", w=(4, 4, 3, 3))
CODES = {"s": np.float32(0.1), "z": np.uint8(0), "w": np.ones((4, 4, 3, 3), np.uint8)}
FOUR_BITS = {"w": np.ones((8, 1, 16), np.uint8), "s": (8,)}
QDQ = "v = DequantizeLinear(w, s, z) b = Conv(a, v, bias)"
LSTM = cell("LSTM<hidden_size=4>(a, w, r)", 4)

CASES = {
    "opset": Case("at opset 21", around(POOL, opset=22), around(POOL, opset=21)),
    "type": Case("float16 in place of float32", attention("float"), attention("float16")),
    "uneven pads": Case(
        "even pads",
        around("b = ConvTranspose<pads=[0,0,0,1,1,1]>(a, w)", "1,4,8,8,8", w=(4, 4, 3, 3, 3)),
        around(
            "c = ConvTranspose(a, w) b = Slice(c, starts, ends, axes)",
            "1,4,8,8,8",
            w=(4, 4, 3, 3, 3),
            starts=[0, 0, 0],
            ends=[-1, -1, -1],
            axes=[2, 3, 4],
        ),
    ),
    "automatic pads": Case(
        "even pads",
        around('b = ConvTranspose<auto_pad="SAME_UPPER">(a, w)', w=(4, 4, 3, 3)),
        around("b = ConvTranspose<pads=[1,1,1,1]>(a, w)", w=(4, 4, 3, 3)),
    ),
    "integer convolution": Case(
        "use the float model",
        around(
            "q = QuantizeLinear(a, s, z) r = QLinearConv(q, s, z, w, s, z, s, z) b = DequantizeLinear(r, s, z)", **CODES
        ),
        CONV,
    ),
    "integer matmul": Case(
        "MatMulNBits",
        around(
            "q, s, z = DynamicQuantizeLinear(a) r = MatMulInteger(q, w, z) b = Cast<to=1>(r)",
            "8,32",
            w=np.ones((32, 8), np.int8),
        ),
        around("b = com.microsoft.MatMulNBits<K=32, N=8, bits=4, block_size=32>(a, w, s)", "8,32", **FOUR_BITS),
    ),
    "integer bias": Case(
        "QuantizeBias=False",
        around(f"bias = DequantizeLinear(codes, s) {QDQ}", codes=np.ones(4, np.int32), **CODES),
        around(QDQ, bias=(4,), **CODES),
    ),
    "saved for a CPU": Case("the original file", around("b = com.microsoft.nchwc.ReorderInput(a)", "1,16,8,8"), CONV),
    "last index": Case("Drop select_last_index", around("b = ArgMax<select_last_index=1>(a)"), around("b = ArgMax(a)")),
    "no kernel": Case("before or after the model", around("b = Det(a)"), around("b = Abs(a)")),
    "text": Case("outside the model", around("t = Cast<to=8>(a) b = Cast<to=1>(t)"), around("b = Abs(a)")),
    "clip": Case("no clip", cell("LSTM<hidden_size=4, clip=3.0>(a, w, r)", 4), LSTM),
    "peepholes": Case("without the input P", cell('LSTM<hidden_size=4>(a, w, r, "", "", "", "", p)', 4), LSTM),
    "reset": Case(
        "linear_before_reset=1",
        cell("GRU<hidden_size=4>(a, w, r)", 3),
        cell("GRU<hidden_size=4, linear_before_reset=1>(a, w, r)", 3),
    ),
}
