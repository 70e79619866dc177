"""The memory that a kernel of the CPU provider takes for itself while it runs."""

from contextlib import suppress
from math import prod

import numpy as np

from onnxscan.analyses.cost import attention_scores
from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import MS, Kind, entry_of

_FLOAT_BYTES = 4
_CUBIC_ENTRY_BYTES = 40
"""Measured. They are entries of a hash table."""


def workspace_on_a_cpu(kernel: Kernel) -> list[int]:
    """The bytes of each buffer."""
    with suppress(*NO_RESULT):
        if kernel.ops and not kernel.lead.failed:
            return _on_a_cpu(kernel, kernel.lead)
    return []


def _on_a_cpu(kernel: Kernel, op: Operation) -> list[int]:
    if rule := entry_of(op.node).workspace:
        return [rule(op)]
    if kernel.kind is Kind.ATTENTION:  # The heads are taken apart, and the result is put together from them.
        heads = [tensor.size for tensor in op.given(Role.DATA)]
        if op.given(Role.WEIGHT):
            heads = [3 * op.output.size]
        return [_FLOAT_BYTES * size for size in (*heads, attention_scores(op), op.output.size)]
    if kernel.kind is Kind.RECURRENT:  # The gates of all steps come from one matmul.
        x, weights = op.input("X"), op.input("W")
        return [_FLOAT_BYTES * prod(x.shape[:2]) * weights.size // x.shape[2]]
    if op.key == "Softmax" and op.attributes.integer("axis", -1) not in (-1, len(op.output.shape) - 1):
        return [op.output.nbytes] * 2 if op.node.opset >= 13 else []
    if op.key == "Where":  # It selects from each side into a buffer, and merges the two.
        return [op.output.bytes_of(prod(np.broadcast_shapes(op.inputs[0].shape, x.shape))) for x in op.inputs[1:]]
    if op.key in (MS + "BiasGelu", MS + "FastGelu", "DepthToSpace") or kernel.name == "BiasGelu":
        return [_FLOAT_BYTES * op.output.size]
    if op.key == "Resize":
        return _of_a_resize(op)
    if op.key == "Einsum":
        return [tensor.nbytes for tensor in (*op.inputs, op.output)]
    if op.key in (MS + "DynamicQuantizeMatMul", MS + "MatMulNBits"):
        return [op.inputs[0].size]
    return []


def _of_a_resize(op: Operation) -> list[int]:
    """These two kinds first resize the rows, and keep them: with antialiasing those of all channels."""
    old, new = op.inputs[0].shape, op.output.shape
    if op.attributes.flag("antialias"):
        return [op.output.bytes_of(prod(old[1:-1]) * new[-1])]
    if op.attributes.text("mode", "nearest") == "cubic":
        return [_CUBIC_ENTRY_BYTES * prod(old[-2:-1]) * new[-1]]
    return []
