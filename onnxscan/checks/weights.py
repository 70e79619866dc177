"""Weights whose values harm a run."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from onnx import TensorProto

from onnxscan.checks.context import CheckContext
from onnxscan.graph import dtypes
from onnxscan.graph.ir import CONSTANT
from onnxscan.graph.signature import Role
from onnxscan.graph.weights import Stored, WeightsUnavailable
from onnxscan.ops.idioms import before_preparation
from onnxscan.render.text import counted
from onnxscan.report.check import Finding

_DENORMAL_SHARE = 0.01
"""A denormal factor can cost over a hundred cycles, and slows all 8 or 16 lanes of its vector."""
_CHUNK = 1 << 16
"""Elements. They stay in the cache between the passes over them."""


def nan_weights(context: CheckContext) -> Iterator[Finding]:
    """Infinities are left alone, since masks hold them. So is a lone NaN that an operator such as Where fills in."""
    if not context.reads_weights:
        return
    readers: dict[Stored, list[str]] = defaultdict(list)
    for op in context.graph.every_op:
        for tensor in op.inputs:
            is_a_filler = tensor.type.dims == () and not op.given(Role.WEIGHT, Role.BIAS)
            if tensor.stored and tensor.dtype in dtypes.FLOATS and not is_a_filler:
                readers[tensor.stored].append(op.node.name)
    if counts := {stored: count for stored in readers if (count := _nan_count(stored))}:
        nodes, first = tuple(dict.fromkeys(name for x in counts for name in readers[x])), next(iter(counts))
        message = (
            f"The weights of {counted(len(nodes), 'node')} hold NaN. "
            f"In {first.name}, which {nodes[0]} reads, it is {counts[first]:,} of {counted(first.size, 'value')}."
        )
        fix = "Export the model again, from a checkpoint without NaN."
        yield Finding(code="nan_weights", message=message, nodes=nodes, fix=fix)


def _nan_count(stored: Stored) -> int:
    with suppress(WeightsUnavailable):
        return sum(int(np.count_nonzero(np.isnan(chunk))) for chunk in stored.chunks(_CHUNK))
    return 0


def denormal_weights(context: CheckContext) -> Iterator[Finding]:
    if not context.reads_weights:
        return
    shares: dict[Stored, float] = {}
    layers: dict[str, float] = {}
    for op in context.graph.every_op:
        for weight in op.given(Role.WEIGHT) if op.origin is not CONSTANT else ():
            if stored := before_preparation(weight).stored:
                if stored not in shares:
                    shares[stored] = _denormal_share(stored)
                if shares[stored] >= _DENORMAL_SHARE:
                    layers[op.node.name] = max(shares[stored], layers.get(op.node.name, 0))
    if layers:
        worst = sorted(layers, key=layers.__getitem__, reverse=True)
        message = (
            f"Denormal weights can slow {counted(len(layers), 'layer')} many times over on some CPUs. "
            f"In {worst[0]}, {layers[worst[0]]:.0%} of the weights are denormal."
        )
        fix = 'Set the session option "session.set_denormal_as_zero" to "1", or save those weights as zeros.'
        yield Finding(code="denormal_weights", message=message, nodes=tuple(worst), fix=fix)


def _denormal_share(stored: Stored) -> float:
    """Shorter floats are widened before a CPU multiplies them, and are then normal."""
    if stored.dtype not in (TensorProto.FLOAT, TensorProto.DOUBLE) or not stored.size:
        return 0
    count = 0
    with suppress(WeightsUnavailable):
        for chunk in stored.chunks(_CHUNK):
            is_tiny = np.abs(chunk) < np.finfo(chunk.dtype).smallest_normal
            count += int(np.count_nonzero(chunk[is_tiny])) if is_tiny.any() else 0
    return count / stored.size
