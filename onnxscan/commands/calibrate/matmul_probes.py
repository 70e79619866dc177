"""Probes of each kind of matmul, at any size."""

import numpy as np

from onnxscan.commands.calibrate.probe import Probe
from onnxscan.hardware.rates import (
    KernelClass,
    Rate,
    speed,
)


def conv(rate: Rate, channels: int, side: int, kernel: int, groups: int = 1, rank: int = 2, layers: int = 6) -> Probe:
    layer = f"{{y}} = Conv<pads={[kernel // 2] * 2 * rank}, group={groups}>({{x}}, {{w}})"
    weight = (channels, channels // groups, *[kernel] * rank)
    return Probe(rate, (2, channels, *[side] * rank), layer, {"w": weight}, layers)


def bottleneck(channels: int, side: int, layers: int) -> Probe:
    layer = "{t} = Conv({x}, {w}) {u} = Relu({t}) {v} = Conv({u}, {z}) {y} = Add({v}, {x})"
    weights = {"w": (4 * channels, channels, 1, 1), "z": (channels, 4 * channels, 1, 1)}
    return Probe(speed(KernelClass.POINTWISE_CONV), (3, channels, side, side), layer, weights, layers)


def matmul(rate: Rate, rows: int, width: int, layers: int = 8) -> Probe:
    return Probe(rate, (1, rows, width), "{y} = MatMul({x}, {w})", {"w": (width, width)}, layers)


def attending(heads: int, tokens: int, width: int) -> Probe:
    layer = "{t} = Transpose<perm=[0,2,1]>({x}) {u} = MatMul({x}, {t}) {v} = Softmax({u}) {y} = MatMul({v}, x)"
    return Probe(speed(KernelClass.BATCHED_MATMUL), (heads, tokens, width), layer, layers=4)


def packed(rate: Rate, rows: int, width: int, layers: int) -> Probe:
    attributes = f"K={width}, N={width}, bits=4, block_size=32, accuracy_level=4"
    random = np.random.default_rng(0)
    codes = random.integers(0, 256, (width, width // 32, 16), np.uint8)
    scales = random.uniform(0.19, 0.21, width * width // 32) / width**0.5
    layer = f"{{y}} = com.microsoft.MatMulNBits<{attributes}>({{x}}, {{w}}, {{v}})"
    return Probe(rate, (1, rows, width), layer, {"w": codes, "v": scales}, layers)


def integer_depthwise(channels: int, side: int) -> Probe:
    """Many in a row, so that the conversions at both ends count for little."""
    count = 12
    operator, others = f"QLinearConv<pads=[1,1,1,1], group={channels}>", "{s}, {z}, {w}, {s}, {o}, {s}, {z}"
    steps = [f"q{place + 1} = {operator}(q{place}, {others})" for place in range(count)]
    layer = f"q0 = QuantizeLinear(x, {{s}}, {{z}}) {' '.join(steps)} {{y}} = DequantizeLinear(q{count}, {{s}}, {{z}})"
    codes = np.random.default_rng(0).integers(-64, 65, (channels, 1, 3, 3), np.int8)
    weights = {"w": codes, "s": np.array(0.01), "z": np.array(128, np.uint8), "o": np.array(0, np.int8)}
    return Probe(speed(KernelClass.INTEGER_DEPTHWISE_CONV), (1, channels, side, side), layer, weights, layers=1)


def recurrent(rate: Rate, batch: int, width: int) -> Probe:
    layer = f"{{t}} = LSTM<hidden_size={width}>({{x}}, {{w}}, {{r}}) {{y}} = Squeeze({{t}}, {{a}})"
    gates = (1, 4 * width, width)
    return Probe(rate, (32, batch, width), layer, {"w": gates, "r": gates, "a": np.array([1])}, layers=2)


def decoding(rate: Rate, tokens: int, layers: int) -> Probe:
    layer = (
        "{y}, {k}_new, {v}_new = com.microsoft.GroupQueryAttention<num_heads=16, kv_num_heads=4>"
        "({x}, {w}, {w}, {k}, {v}, {last}, {total})"
    )
    lengths = {"last": np.array([tokens - 1], np.int32), "total": np.array(tokens, np.int32)}
    caches = dict.fromkeys("kv", (1, 4, tokens, 64))
    return Probe(rate, (1, 1, 1024), layer, {"w": (1, 1, 256), **lengths}, layers, caches)
