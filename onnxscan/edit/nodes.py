"""Nodes whose form depends on the opset, and arithmetic on sizes that may be known only in a run."""

from collections.abc import Sequence
from itertools import groupby
from math import prod
from typing import TypeAlias

import numpy as np
from onnx import NodeProto, TensorProto, helper

from onnxscan.edit.editor import Builder, Editor, Step
from onnxscan.graph.ir import Dims

Size: TypeAlias = int | str
"""A number, or the name of a vector of one int64."""

TO_THE_END = (1 << 63) - 1


class OpsetBuilder(Builder):
    def __init__(self, editor: Editor, step: Step, nodes: list[NodeProto], opset: int | None = None) -> None:
        """Build nodes for this opset, or by default for the model's own."""
        super().__init__(editor, step.name, nodes)
        self.opset = opset or editor.model.opsets[""]

    def constant(self, values: object, dtype: type = np.float32) -> str:
        if self.opset < 9 and dtype is np.int64:  # A Constant then held only floats.
            return self("Cast", super().constant(values, np.float64), to=TensorProto.INT64)
        return super().constant(values, dtype)

    def number(self, value: float, dtype: int = TensorProto.INT64) -> str:
        if dtype == TensorProto.INT64:
            return self.constant(value, np.int64)
        return self("Constant", value=helper.make_tensor("", dtype, [], [value]))

    def vector(self, sizes: Sequence[Size]) -> str:
        parts: list[str] = []
        for is_computed, run in groupby(sizes, key=lambda size: isinstance(size, str)):
            alike = list(run)
            parts += map(str, alike) if is_computed else [self.constant(alike, np.int64)]
        if len(parts) > 1:
            return self("Concat", *parts, axis=0)
        return parts[0] if parts else self.constant([], np.int64)

    def element(self, vector: str, place: int) -> str:
        return self("Gather", vector, self.vector([place]))

    def size_of(self, value: str, axis: int) -> str:
        return self.element(self("Shape", value), axis)

    def sizes_of(self, value: str, fixed: Dims) -> list[Size]:
        """Give the sizes of a value. Those that are not `fixed` are read in the run."""
        shape = self("Shape", value) if None in fixed else ""
        return [self.element(shape, axis) if size is None else size for axis, size in enumerate(fixed)]

    def product(self, *sizes: Size) -> Size:
        known = prod(size for size in sizes if not isinstance(size, str))
        factors = [size for size in sizes if isinstance(size, str)]
        if not factors:
            return known
        if known != 1:
            factors.append(self.vector([known]))
        result = factors[0]
        for factor in factors[1:]:
            result = self("Mul", result, factor)
        return result

    def quotient(self, size: Size, divisor: Size) -> Size:
        if isinstance(size, int) and isinstance(divisor, int):
            return size // divisor
        return size if divisor == 1 else self("Div", self.vector([size]), self.vector([divisor]))

    def counting_to(self, size: Size) -> str:
        """Build the vector 0, 1 and so on, below the size. Range came with opset 11."""
        if isinstance(size, int):
            return self.vector(range(size))
        if self.opset >= 11:
            return self("Range", self.number(0), self.reshape(size, []), self.number(1))
        ones = self("ConstantOfShape", size, value=helper.make_tensor("", TensorProto.FLOAT, [1], [1]))
        return self.reshape(self("NonZero", ones), [-1])

    def reshape(self, value: str, sizes: Sequence[Size]) -> str:
        return self("Reshape", value, self.vector(sizes))

    def cast(self, value: str, old: int, new: int) -> str:
        return value if old == new else self("Cast", value, to=new)

    def unsqueeze(self, value: str, axes: Sequence[int]) -> str:
        if not axes:
            return value
        return self("Unsqueeze", value, self.vector(axes)) if self.opset >= 13 else self("Unsqueeze", value, axes=axes)

    def mean(self, value: str, axes: Sequence[int]) -> str:
        return (
            self("ReduceMean", value, self.vector(axes)) if self.opset >= 18 else self("ReduceMean", value, axes=axes)
        )

    def slice(self, value: str, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int]) -> str:
        if self.opset >= 10:
            return self("Slice", value, self.vector(starts), self.vector(ends), self.vector(axes))
        return self("Slice", value, starts=starts, ends=ends, axes=axes)
