"""The values of a weight as the op sees them, a slab at a time, through whatever the graph does to it first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxscan.graph.ir import ABSENT, Operation, Tensor
from onnxscan.graph.stream import Stream, check_size, of_array, of_stored
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.ops.entry import entry_of


def stream_of(tensor: Tensor) -> Stream:
    """Raises WeightsUnavailable or Unknown if the values cannot be had."""
    if tensor.stored:
        return of_stored(tensor.stored)
    if tensor.same_as:
        return stream_of(tensor.same_as)
    op = tensor.producer
    if op is None or op.failed:
        return of_array(values.value(tensor))
    rule = entry_of(op.node).stream
    stream = rule(op) if rule else None
    return stream or of_array(_computed(op, tensor, {}))


def whole(tensor: Tensor) -> Any:
    return None if tensor is ABSENT else stream_of(tensor).whole().reshape(tensor.shape)


def dequantised(codes: Stream, scale: Tensor, zero_point: Tensor, axis: int, block: int | None = None) -> Stream:
    """The scale and zero point may each be absent, one number, one for each index of `axis`, or one for each block."""

    def spread(tensor: Tensor, default: float) -> Callable[[slice], Array]:
        array = np.asarray(default if tensor is ABSENT else whole(tensor)).astype(np.float32)
        if array.size == 1:
            return lambda _: array.reshape(())
        own = axis % len(codes.shape)
        if array.ndim < len(codes.shape):  # Any further axes of it are batch axes, at the front.
            array = array.reshape(
                *array.shape[:-1], *(1,) * (own - array.ndim + 1), -1, *(1,) * len(codes.shape[own + 1 :])
            )

        def part(place: slice) -> Array:
            found = array
            for index in dict.fromkeys((codes.axis, own)):
                positions = np.arange(codes.shape[index])[place if index == codes.axis else slice(None)]
                if array.shape[index] > 1:
                    found = found.take(positions // (block if block and index == own else 1), index)
            return found

        return part

    scales, zero_points = spread(scale, 1), spread(zero_point, 0)
    return codes.map(lambda slab, place: (slab.astype(np.float32) - zero_points(place)) * scales(place))


def _computed(op: Operation, tensor: Tensor, known: dict[Tensor, Any]) -> Any:
    check_size(tensor.shape)
    for source in op.contents_read:
        if source not in known:
            inner = None if source.stored or source.same_as else source.producer
            known[source] = _computed(inner, source, known) if inner else whole(source)
    return values.evaluate(op, [known[source] for source in op.contents_read])[op.outputs.index(tensor)]
