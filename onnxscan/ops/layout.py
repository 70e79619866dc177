"""What the `weight` rules of operators are made of."""

from collections.abc import Iterable
from contextlib import suppress
from math import prod

import numpy as np
from onnx import TensorProto

from onnxscan.graph.faults import NO_RESULT, Invalid
from onnxscan.graph.ir import ABSENT, Operation, Origin, Tensor
from onnxscan.graph.weights import Array, WeightsUnavailable
from onnxscan.ops.entry import Moves, WeightLayout, entry_of
from onnxscan.ops.streams import dequantised, stream_of

PACKED_TYPES = (TensorProto.UINT8, TensorProto.UINT32)


def weight_of(op: Operation, index: int) -> WeightLayout:
    if fault := op.signature.fault(op.node.inputs):
        raise Invalid(fault)
    rule = entry_of(op.node).weight
    return rule(op, index) if rule else summed_over(op, index, [-1])


def as_stored(tensor: Tensor) -> Tensor:
    """The weight before it is repeated over a batch, or the stack that a Scan takes it from."""
    while tensor.producer and not tensor.producer.failed and entry_of(tensor.producer.node).moves is Moves.REPEATS:
        tensor = tensor.producer.inputs[0]
    return tensor


def summed_over(op: Operation, index: int, axes: Iterable[int], scaled_along: int | None = None) -> WeightLayout:
    """A weight with one element for each value, of which the op sums over these axes.

    If it is quantised with several scales, there is by default one for each output channel.
    """
    values = stream_of(as_stored(op.inputs[index]))
    rank = len(op.inputs[index].shape)
    extra = len(values.shape) - rank  # Axes at the front that only the stored form has or, if negative, lacks.
    summed = tuple(axis % rank + extra for axis in axes if axis % rank + extra >= 0)
    declared = op.signature.spread(len(op.inputs))[index]
    if declared.zero_point:
        scale = op.input(declared.scale) if declared.scale else ABSENT
        if scale.origin is Origin.DATA:  # It is not known, and moves no zero.
            scale = ABSENT
        outputs = [axis for axis in range(len(values.shape)) if axis not in summed] or [0]
        values = dequantised(
            values, scale, op.input(declared.zero_point), outputs[-1] if scaled_along is None else scaled_along
        )
    return WeightLayout(values, summed)


def inputs_by_outputs(op: Operation, index: int) -> WeightLayout:
    """A matrix with a row for each input channel."""
    return summed_over(op, index, [-2])


def unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis, with the lowest bits of each byte first."""
    if 8 % bits:
        raise WeightsUnavailable(f"codes of {bits} bits are not supported")
    if packed.dtype not in (np.uint8, np.int8):
        raise WeightsUnavailable("its codes are not in bytes")
    codes: Array = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return codes.reshape(*packed.shape[:-1], -1)


def symmetric_codes(tensor: Tensor, inner: int, bits: int) -> WeightLayout:
    """Packed codes with a row for each output, and no zero points. Only whether a weight is zero is kept."""
    packed = stream_of(as_stored(tensor))
    rows = packed.shape[0]
    by_rows = packed.reshape((rows, prod(packed.shape[1:]))).along(0)
    return WeightLayout(
        by_rows.map(lambda codes, _: unpacked(codes, bits)[:, :inner] != 2 ** (bits - 1), (rows, inner)), (1,)
    )


def unpacked_size(tensor: Tensor, reader: Operation) -> int:
    """The number of weights in a tensor. That is more than its elements if these are bytes that `reader` unpacks."""
    rule = entry_of(reader.node).unpacked_size
    if rule and tensor.dtype in PACKED_TYPES and tensor in reader.inputs:
        with suppress(*NO_RESULT):
            if (size := rule(reader, reader.inputs.index(tensor))) is not None:
                return size
    return tensor.size
