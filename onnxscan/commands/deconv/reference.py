"""The transposed convolution that every backend is held against."""

from collections.abc import Sequence
from math import prod, sqrt

import numpy as np

from onnxscan.commands.compare.arrays import largest_finite
from onnxscan.graph.weights import Array
from onnxscan.ops.windows import Window


def conv_transpose(x: Array, weight: Array, bias: Array | None, windows: Sequence[Window], groups: int) -> Array:
    """In float64: add each tap's product into a canvas, then cut the padding away."""
    (batch, channels, *size), outputs = x.shape, weight.shape[1]
    x = x.astype(np.float64).reshape(batch, groups, channels // groups, -1)
    weight = weight.astype(np.float64).reshape(groups, channels // groups, outputs, *weight.shape[2:])
    kept = [slice(window.before, window.before + (window.output or 0)) for window in windows]
    lengths = [max((n - 1) * w.stride + w.span, cut.stop) for n, w, cut in zip(size, windows, kept, strict=True)]
    canvas = np.zeros((batch, groups * outputs, *lengths))
    for tap in np.ndindex(*weight.shape[3:]):
        places = [
            slice(k * w.dilation, k * w.dilation + (n - 1) * w.stride + 1, w.stride)
            for k, n, w in zip(tap, size, windows, strict=True)
        ]
        canvas[:, :, *places] += (weight[..., *tap].swapaxes(1, 2) @ x).reshape(batch, -1, *size)
    result: Array = canvas[:, :, *kept]
    return result if bias is None else result + bias.reshape(-1, *(1,) * len(size))


def tolerance(x: Array, weight: Array, expected: Array, groups: int) -> float:
    """Rounding errors grow with the root of a sum's length, and with the size of its terms even if they cancel."""
    terms = x.shape[1] // groups * prod(weight.shape[2:])
    largest = max(largest_finite(expected), largest_finite(x) * largest_finite(weight))
    return 2 * float(np.finfo(x.dtype).eps) * (2 + sqrt(terms)) * largest
