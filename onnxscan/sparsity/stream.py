"""The values of a weight as the op sees them, a slab at a time, through whatever the graph does to it first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from onnx import helper

from onnxscan.graph import values
from onnxscan.graph.ir import ABSENT, Op, Shape, Tensor
from onnxscan.graph.roles import DEQUANTISERS, QUANTISERS, VIEWS
from onnxscan.graph.weights import CHUNK, Array, Stored, WeightsUnavailable

MOST_AT_ONCE = 1 << 27
"""Elements of a weight that cannot be streamed, such as one that the graph assembles from slices."""


@dataclass(frozen=True)
class Stream:
    shape: Shape
    axis: int
    """The axis along which slabs come, in the order of the file."""
    slabs: Callable[[int], Iterator[Array]]
    """Takes the length of a slab along `axis`."""

    def whole(self) -> Array:
        _check_size(self.shape)
        return next(self.slabs(max(1, self.shape[self.axis])), np.zeros(self.shape))

    def along(self, axis: int) -> "Stream":
        return self if axis == self.axis else _of_array(self.whole(), axis)

    def map(self, function: Callable[[Array, slice], Array], shape: Shape | None = None) -> "Stream":
        """The function also gets the slab's place along `axis`."""

        def slabs(step: int) -> Iterator[Array]:
            for index, slab in enumerate(self.slabs(step)):
                yield function(slab, slice(index * step, index * step + slab.shape[self.axis]))

        return Stream(shape or self.shape, self.axis, slabs)

    def reshape(self, shape: Shape) -> "Stream":
        if shape == self.shape:
            return self
        source = self.along(_leading(self.shape))
        rows = max(1, CHUNK // max(1, prod(self.shape[source.axis + 1 :])))
        return _of_flat(lambda size: (slab.reshape(-1) for slab in source.slabs(rows)), shape)


def stream_of(tensor: Tensor) -> Stream:
    """Raises WeightsUnavailable or Unknown if the values cannot be had."""
    if tensor.stored:
        return _of_stored(tensor.stored)
    op = tensor.producer
    if tensor.same_as or op is None:
        return stream_of(tensor.same_as) if tensor.same_as else _of_array(values.value(tensor))
    if op.key in VIEWS - {"BitCast"}:
        return stream_of(op.inputs[0]).reshape(tensor.shape or (1,))
    if op.key in ("Cast", "CastLike"):
        dtype = helper.tensor_dtype_to_np_dtype(tensor.dtype)
        return stream_of(op.inputs[0]).map(lambda slab, _: slab.astype(dtype))
    if op.key == "Transpose":
        source, order = stream_of(op.inputs[0]), list(op.attr("perm") or range(len(tensor.shape))[::-1])
        return replace(source.map(lambda slab, _: slab.transpose(order), tensor.shape), axis=order.index(source.axis))
    if op.key in DEQUANTISERS:
        return dequantised(
            stream_of(op.inputs[0]), op.inputs[1], op.input(2), op.attr("axis", 1), op.attr("block_size")
        )
    if op.key in QUANTISERS and not op.attr("block_size") and op.inputs[1].size == 1:
        return stream_of(op.inputs[0]).map(lambda slab, _: values.evaluate(op, [slab, *map(whole, op.inputs[1:])])[0])
    if op.key == "Mul" and all(factor.shape == tensor.shape for factor in op.inputs):
        return _product(*map(stream_of, op.inputs))
    return _of_array(_computed(op, tensor, {}))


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


def _product(left: Stream, right: Stream) -> Stream:
    right = right.along(left.axis)
    return replace(left, slabs=lambda step: map(np.multiply, left.slabs(step), right.slabs(step)))


def _computed(op: Op, tensor: Tensor, known: dict[Tensor, Any]) -> Any:
    _check_size(tensor.shape)
    if op.key in ("Shape", "Size"):
        return values.value(tensor)
    for source in op.inputs:
        if source not in known:
            inner = None if source.stored or source.same_as else source.producer
            known[source] = _computed(inner, source, known) if inner else whole(source)
    return values.evaluate(op, [known[source] for source in op.inputs])[op.outputs.index(tensor)]


def _check_size(shape: Shape) -> None:
    if prod(shape) > MOST_AT_ONCE:
        raise WeightsUnavailable("the graph computes it, and it is too large to compute here")


def _leading(shape: Shape) -> int:
    return next((axis for axis, size in enumerate(shape) if size > 1), 0)


def _of_array(array: Array, axis: int | None = None) -> Stream:
    array = np.atleast_1d(array)
    along = _leading(array.shape) if axis is None else axis
    return Stream(array.shape, along, lambda step: iter(np.split(array, range(step, array.shape[along], step), along)))


def _of_stored(stored: Stored) -> Stream:
    return _of_flat(stored.chunks, stored.shape or (1,))


def _of_flat(chunks: Callable[[int], Iterable[Array]], shape: Shape) -> Stream:
    """`chunks` takes the size that is wanted, and may give chunks of any size."""
    axis = _leading(shape)

    def slabs(step: int) -> Iterator[Array]:
        size = step * prod(shape[axis + 1 :])
        for chunk in _rechunked(chunks(size), size) if size else ():
            yield chunk.reshape(*shape[:axis], -1, *shape[axis + 1 :])

    return Stream(shape, axis, slabs)


def _rechunked(chunks: Iterable[Array], size: int) -> Iterator[Array]:
    pending: list[Array] = []
    held = 0
    for chunk in chunks:
        pending.append(chunk)
        held += chunk.size
        if held >= size:
            joined = pending[0] if len(pending) == 1 else np.concatenate(pending)
            yield from joined[: held - held % size].reshape(-1, size)
            pending, held = [joined[held - held % size :]] * bool(held % size), held % size
    if held:
        yield np.concatenate(pending)
