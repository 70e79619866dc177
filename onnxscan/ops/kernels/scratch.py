"""The memory that a kernel takes for itself while it runs."""

from collections.abc import Callable
from contextlib import suppress
from math import prod

import numpy as np

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import MS, DetailedCost, Kind, entry_of
from onnxscan.ops.kernels.draft import Kernel

_FLOAT_BYTES = 4


def scratch_on_a_cpu(kernel: Kernel) -> list[int]:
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
    if kernel.kind is Kind.RECURRENT:  # The gates of all steps come from one product.
        x, weights = op.input("X"), op.input("W")
        return [_FLOAT_BYTES * prod(x.shape[:2]) * weights.size // x.shape[2]]
    if op.key == "Softmax" and op.attributes.integer("axis", -1) not in (-1, len(op.output.shape) - 1):
        return [op.output.nbytes] * 2 if op.node.opset >= 13 else []
    if op.key == "Where":  # It selects from each side into a buffer, and merges the two.
        return [op.output.bytes_of(prod(np.broadcast_shapes(op.inputs[0].shape, x.shape))) for x in op.inputs[1:]]
    if op.key in (MS + "BiasGelu", MS + "FastGelu", "DepthToSpace") or kernel.name == "BiasGelu":
        return [_FLOAT_BYTES * op.output.size]
    if op.key == "Einsum":
        return [tensor.nbytes for tensor in (*op.inputs, op.output)]
    if op.key in (MS + "DynamicQuantizeMatMul", MS + "MatMulNBits"):
        return [op.inputs[0].size]
    return []


def attention_scores(op: Operation) -> int:
    rule = entry_of(op.node).cost
    cost = rule.apply(op) if rule else None
    return cost.scores if isinstance(cost, DetailedCost) else 0


def scratch_on_a_gpu(kernel: Kernel, nbytes: Callable[[Tensor], int]) -> list[int]:
    """cuDNN picks its algorithm on the GPU. The fast ones copy their tensors into a layout with the channels last."""
    if kernel.kind in (Kind.CONVOLUTION, Kind.RECURRENT):
        return [sum(map(nbytes, (*kernel.reads, *kernel.writes)))]
    if kernel.kind is Kind.ATTENTION:  # Its fused kernels keep no scores.
        return [3 * nbytes(kernel.writes[0])]
    return []
