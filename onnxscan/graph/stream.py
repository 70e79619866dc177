"""The values of a large tensor, a slab at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from onnxscan.graph.ir import Shape
from onnxscan.graph.weights import CHUNK, Array, Stored, WeightsUnavailable

MOST_AT_ONCE = 1 << 27
"""Elements of a weight that cannot be streamed, such as one that the graph assembles from slices."""


@dataclass(frozen=True, eq=False, repr=False)
class Stream:
    shape: Shape
    axis: int
    """The axis along which slabs come, in the order of the file."""
    slabs: Callable[[int], Iterator[Array]]
    """Takes the length of a slab along `axis`."""

    def whole(self) -> Array:
        check_size(self.shape)
        return next(self.slabs(max(1, self.shape[self.axis])), np.zeros(self.shape))

    def along(self, axis: int) -> "Stream":
        return self if axis == self.axis else of_array(self.whole(), axis)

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


def check_size(shape: Shape) -> None:
    if prod(shape) > MOST_AT_ONCE:
        raise WeightsUnavailable("the graph computes it, and it is too large to compute here")


def _leading(shape: Shape) -> int:
    return next((axis for axis, size in enumerate(shape) if size > 1), 0)


def of_array(array: Array, axis: int | None = None) -> Stream:
    array = np.atleast_1d(array)
    along = _leading(array.shape) if axis is None else axis
    return Stream(array.shape, along, lambda step: iter(np.split(array, range(step, array.shape[along], step), along)))


def of_stored(stored: Stored) -> Stream:
    return _of_flat(stored.chunks, stored.shape or (1,))


def _of_flat(chunks: Callable[[int], Iterable[Array]], shape: Shape) -> Stream:
    """`chunks` takes the size that is wanted, and may give chunks of any size."""
    axis = _leading(shape)

    def slabs(step: int) -> Iterator[Array]:
        size = step * prod(shape[axis + 1 :])
        if not size:
            return
        for chunk in _rechunked(chunks(size), size):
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
            left_over = held % size
            yield from joined[: held - left_over].reshape(-1, size)
            pending = [joined[held - left_over :]] if left_over else []
            held = left_over
    if held:
        yield np.concatenate(pending)
