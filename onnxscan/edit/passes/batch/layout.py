"""Where the samples lie in each tensor, and the nodes that put them elsewhere."""

from collections.abc import Mapping
from functools import cached_property
from math import prod
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import OpsetBuilder, Size
from onnxscan.edit.shapes import Shapes
from onnxscan.graph.ir import Operation, Shape, Tensor


class Batch(NamedTuple):
    name: str
    size: int
    """The one that the model was exported for."""
    axes: Mapping[str, int]
    """Of each input that has it."""


class Seat(NamedTuple):
    """The axis that holds the samples. With heads or windows merged into it, it runs through them `outer` times."""

    axis: int
    outer: int = 1

    def before(self, shape: Shape) -> int:
        """How often the elements run through the samples, in the order of memory."""
        return prod(shape[: self.axis]) * self.outer


class BatchLayout:
    def __init__(self, editor: Editor, shapes: Shapes, batch: Batch) -> None:
        self.editor, self.shapes, self.batch = editor, shapes, batch
        self.seats = {x: Seat(batch.axes[x.name]) for x in shapes.graph.inputs if x.name in batch.axes}

    @cached_property
    def count(self) -> str:
        """The name of the batch size of a run."""
        main, (name, axis) = self.editor.main, next(iter(self.batch.axes.items()))
        return OpsetBuilder(self.editor, main.steps[0], main.first).size_of(name, axis)

    def has_its_own_axis(self, tensor: Tensor) -> bool:
        return tensor.shape[self.seats[tensor].axis] == self.batch.size

    def shape_at(self, tensor: Tensor, count: int) -> Shape:
        """For so many samples."""
        axis, shape = self.seats[tensor].axis, tensor.shape
        return (*shape[:axis], shape[axis] // self.batch.size * count, *shape[axis + 1 :])

    def sizes_of_one(self, build: OpsetBuilder, tensor: Tensor, value: str | None = None) -> list[Size]:
        """Its shape for a single sample. `value` is its name, if that has changed."""
        axis, fixed = self.seats[tensor].axis, self.shapes.fixed_dims(tensor)
        sizes = build.sizes_of(value or tensor.name, fixed)
        if self.has_its_own_axis(tensor):
            sizes[axis] = 1
        else:
            sizes[axis] = build.quotient(sizes[axis], self.count if fixed[axis] is None else self.batch.size)
        return sizes


class Seating:
    """Brings the inputs of one node to the seats that it needs them in."""

    def __init__(self, layout: BatchLayout, step: Step, op: Operation, after: bool = False) -> None:
        """The new nodes come before the node, or `after` it."""
        self.layout, self.step, self.op = layout, step, op
        self.build = OpsetBuilder(layout.editor, step, step.after if after else step.before)

    def note(self, description: str) -> None:
        self.layout.editor.note("open_batch", description, self.step)

    def bring(self, place: int, seat: Seat) -> None:
        """The axis of the seat may be one that the input lacks, as for a broadcast."""
        tensor, value = self.op.inputs[place], self.step.proto.input[place]
        if tensor not in self.layout.seats:
            self.step.proto.input[place] = self.repeated(value, tensor, seat)
        elif self.layout.seats[tensor] != seat:
            self.step.proto.input[place] = self.moved(value, tensor, seat)

    def moved(self, value: str, tensor: Tensor, seat: Seat) -> str:
        build, old, added = self.build, self.layout.seats[tensor], max(0, -seat.axis)
        if self.layout.batch.size > 1:
            raise CannotRewrite(f"{self.op} mixes the samples of the batch", self.step.name)
        self.note("The samples are brought to an axis along which the node keeps them apart.")
        own = self.layout.sizes_of_one(build, tensor, value)
        sizes, shape = [*[1] * added, *own], (*[1] * added, *tensor.shape)
        seat = seat._replace(axis=seat.axis + added)
        if old.before(tensor.shape) != seat.before(shape):
            if old.before(tensor.shape) > 1:
                value = self._swapped(value, [self._before(own, tensor.shape, old), self.layout.count, -1])
            if seat.before(shape) > 1:
                value = self._swapped(value, [self.layout.count, self._before(sizes, shape, seat), -1])
        return build.reshape(value, [*sizes[: seat.axis], -1, *sizes[seat.axis + 1 :]])

    def _swapped(self, value: str, sizes: list[Size]) -> str:
        return self.build("Transpose", self.build.reshape(value, sizes), perm=[1, 0, 2])

    def _before(self, sizes: list[Size], shape: Shape, seat: Seat) -> Size:
        return self.build.product(*sizes[: seat.axis], self.factors(sizes[seat.axis], shape[seat.axis], seat)[0])

    def factors(self, size: Size, traced: int, seat: Seat) -> tuple[Size, Size]:
        """What comes before the samples and after them, on an axis that is so long for one sample."""
        if seat.outer == traced > 1:
            return size, 1
        return seat.outer, self.build.quotient(size, seat.outer)

    def repeated(self, value: str, tensor: Tensor, seat: Seat) -> str:
        """A tensor of the export, with its first sample's part for every sample."""
        self.note("A tensor that was made for the exported batch is repeated for each sample.")
        build, exported, count = self.build, self.layout.batch.size, self.layout.count
        if seat.axis < 0:
            return build("Expand", value, build.vector([count, *[1] * (len(tensor.shape) - seat.axis - 1)]))
        length = tensor.shape[seat.axis]
        along = [count if axis == seat.axis else 1 for axis in range(len(tensor.shape))]
        if length % (exported * seat.outer):
            raise CannotRewrite(f"{self.op} mixes the samples of the batch", self.step.name)
        if self._differs_between_samples(tensor, seat):
            raise CannotRewrite(
                f"{self.op} reads {tensor.name}, which has other values for each sample", self.step.name
            )
        if exported == 1 and seat.outer == 1:
            return build("Expand" if length == 1 and build.opset >= 8 else "Tile", value, build.vector(along))
        size = build.sizes_of(value, self.layout.shapes.fixed_dims(tensor))[seat.axis]
        outer, inner = self.factors(build.quotient(size, exported), length // exported, seat)
        places = build.reshape(build.counting_to(size), [outer, exported, inner])
        of_the_first = build("Expand", build.slice(places, [0], [1], [1]), build.vector([1, count, 1]))
        return build("Gather", value, build.reshape(of_the_first, [-1]), axis=seat.axis)

    def _differs_between_samples(self, tensor: Tensor, seat: Seat) -> bool:
        """Integers may: they can hold the number of their sample, which `indexing.py` puts back."""
        is_in_doubt = self.layout.batch.size > 1 and tensor.dtype != TensorProto.INT64 and tensor.size
        fixed = self.layout.shapes.fixed_value(tensor) if is_in_doubt else None
        if fixed is None:
            return False
        by_sample = fixed.reshape(seat.before(tensor.shape), self.layout.batch.size, -1)
        return not (by_sample == by_sample[:, :1]).all()

    def owners(self, size: Size, traced: int, seat: Seat) -> str:
        """The number of the sample at each place of an axis, which is so long for one sample."""
        build, (outer, inner) = self.build, self.factors(size, traced, seat)
        numbers = build.counting_to(self.layout.count)
        if traced == 1:
            return numbers
        return build.reshape(build("Expand", build.reshape(numbers, [-1, 1]), build.vector([outer, 1, inner])), [-1])
