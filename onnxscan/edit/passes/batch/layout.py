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
    """The size that the model was exported for."""
    axes: Mapping[str, int]
    """The batch's axis in each input that has one."""


class SampleAxis(NamedTuple):
    """The axis that holds the samples. With heads or windows merged into it, it runs through them `outer` times."""

    axis: int
    outer: int = 1

    def before(self, shape: Shape) -> int:
        """Count how often the elements run through the samples, in the order of memory."""
        return prod(shape[: self.axis]) * self.outer


class BatchLayout:
    def __init__(self, editor: Editor, shapes: Shapes, batch: Batch) -> None:
        self.editor, self.shapes, self.batch = editor, shapes, batch
        self.sample_axes = {x: SampleAxis(batch.axes[x.name]) for x in shapes.graph.inputs if x.name in batch.axes}

    @cached_property
    def count(self) -> str:
        """The name of the batch size of a run."""
        main = self.editor.main
        name, axis = next(iter(self.batch.axes.items()))
        return OpsetBuilder(self.editor, main.steps[0], main.first).size_of(name, axis)

    def has_its_own_axis(self, tensor: Tensor) -> bool:
        return tensor.shape[self.sample_axes[tensor].axis] == self.batch.size

    def shape_at(self, tensor: Tensor, count: int) -> Shape:
        """Give the tensor's shape for so many samples."""
        axis = self.sample_axes[tensor].axis
        shape = tensor.shape
        return (*shape[:axis], shape[axis] // self.batch.size * count, *shape[axis + 1 :])

    def sizes_of_one(self, build: OpsetBuilder, tensor: Tensor, value: str | None = None) -> list[Size]:
        """Give the tensor's shape for a single sample. `value` is its name, if that has changed."""
        axis = self.sample_axes[tensor].axis
        fixed = self.shapes.fixed_dims(tensor)
        sizes = build.sizes_of(value or tensor.name, fixed)
        if self.has_its_own_axis(tensor):
            sizes[axis] = 1
        else:
            sizes[axis] = build.quotient(sizes[axis], self.count if fixed[axis] is None else self.batch.size)
        return sizes


class BatchedNode:
    """Brings the samples in the inputs of one node to the axes that it needs them on."""

    def __init__(self, layout: BatchLayout, step: Step, op: Operation, after: bool = False) -> None:
        """Prepare to add nodes before this one, or `after` it."""
        self.layout, self.step, self.op = layout, step, op
        self.build = OpsetBuilder(layout.editor, step, step.after if after else step.before)

    def note(self, description: str) -> None:
        self.layout.editor.note("open_batch", description, self.step)

    def bring(self, place: int, sample_axis: SampleAxis) -> None:
        """Bring the samples of an input to this axis, which may be one that the input lacks, as for a broadcast."""
        tensor = self.op.inputs[place]
        value = self.step.proto.input[place]
        if tensor not in self.layout.sample_axes:
            self.step.proto.input[place] = self.repeated(value, tensor, sample_axis)
        elif self.layout.sample_axes[tensor] != sample_axis:
            self.step.proto.input[place] = self.moved(value, tensor, sample_axis)

    def moved(self, value: str, tensor: Tensor, sample_axis: SampleAxis) -> str:
        build = self.build
        old = self.layout.sample_axes[tensor]
        added = max(0, -sample_axis.axis)
        if self.layout.batch.size > 1:
            raise CannotRewrite(f"{self.op} mixes the samples of the batch", self.step.name)
        self.note("The samples are brought to an axis along which the node keeps them apart.")
        own = self.layout.sizes_of_one(build, tensor, value)
        sizes = [*[1] * added, *own]
        shape = (*[1] * added, *tensor.shape)
        sample_axis = sample_axis._replace(axis=sample_axis.axis + added)
        if old.before(tensor.shape) != sample_axis.before(shape):
            if old.before(tensor.shape) > 1:
                value = self._swapped(value, [self._before(own, tensor.shape, old), self.layout.count, -1])
            if sample_axis.before(shape) > 1:
                value = self._swapped(value, [self.layout.count, self._before(sizes, shape, sample_axis), -1])
        return build.reshape(value, [*sizes[: sample_axis.axis], -1, *sizes[sample_axis.axis + 1 :]])

    def _swapped(self, value: str, sizes: list[Size]) -> str:
        return self.build("Transpose", self.build.reshape(value, sizes), perm=[1, 0, 2])

    def _before(self, sizes: list[Size], shape: Shape, sample_axis: SampleAxis) -> Size:
        return self.build.product(
            *sizes[: sample_axis.axis], self.factors(sizes[sample_axis.axis], shape[sample_axis.axis], sample_axis)[0]
        )

    def factors(self, size: Size, traced: int, sample_axis: SampleAxis) -> tuple[Size, Size]:
        """Split an axis that is so long for one sample into the sizes before the samples and after them."""
        if sample_axis.outer == traced > 1:
            return size, 1
        return sample_axis.outer, self.build.quotient(size, sample_axis.outer)

    def repeated(self, value: str, tensor: Tensor, sample_axis: SampleAxis) -> str:
        """Repeat the first sample's part of a tensor of the export for every sample."""
        self.note("A tensor that was made for the exported batch is repeated for each sample.")
        build = self.build
        exported = self.layout.batch.size
        count = self.layout.count
        if sample_axis.axis < 0:
            return build("Expand", value, build.vector([count, *[1] * (len(tensor.shape) - sample_axis.axis - 1)]))
        length = tensor.shape[sample_axis.axis]
        along = [count if axis == sample_axis.axis else 1 for axis in range(len(tensor.shape))]
        if length % (exported * sample_axis.outer):
            raise CannotRewrite(f"{self.op} mixes the samples of the batch", self.step.name)
        if self._differs_between_samples(tensor, sample_axis):
            raise CannotRewrite(
                f"{self.op} reads {tensor.name}, which has other values for each sample", self.step.name
            )
        if exported == 1 and sample_axis.outer == 1:
            return build("Expand" if length == 1 and build.opset >= 8 else "Tile", value, build.vector(along))
        size = build.sizes_of(value, self.layout.shapes.fixed_dims(tensor))[sample_axis.axis]
        outer, inner = self.factors(build.quotient(size, exported), length // exported, sample_axis)
        places = build.reshape(build.counting_to(size), [outer, exported, inner])
        of_the_first = build("Expand", build.slice(places, [0], [1], [1]), build.vector([1, count, 1]))
        return build("Gather", value, build.reshape(of_the_first, [-1]), axis=sample_axis.axis)

    def _differs_between_samples(self, tensor: Tensor, sample_axis: SampleAxis) -> bool:
        """Whether a constant has other values for each sample.

        Integers never count: they can hold the number of their sample, which `indexing.py` puts back.
        """
        is_in_doubt = self.layout.batch.size > 1 and tensor.dtype != TensorProto.INT64 and tensor.size
        fixed = self.layout.shapes.fixed_value(tensor) if is_in_doubt else None
        if fixed is None:
            return False
        by_sample = fixed.reshape(sample_axis.before(tensor.shape), self.layout.batch.size, -1)
        return not (by_sample == by_sample[:, :1]).all()

    def owners(self, size: Size, traced: int, sample_axis: SampleAxis) -> str:
        """Build the number of the sample at each place of an axis, which is so long for one sample."""
        build = self.build
        outer, inner = self.factors(size, traced, sample_axis)
        numbers = build.counting_to(self.layout.count)
        if traced == 1:
            return numbers
        return build.reshape(build("Expand", build.reshape(numbers, [-1, 1]), build.vector([outer, 1, inner])), [-1])
