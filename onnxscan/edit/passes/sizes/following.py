"""The shape that a Reshape, an Expand or a Resize should give at a second size."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from math import prod
from typing import NamedTuple

from onnxscan.edit.faults import CannotRewrite
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, DATA, Graph, Operation, Tensor, TensorType
from onnxscan.graph.model import Node
from onnxscan.infer.baked import leading_to
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, kind_of

_JOINING = "Add", "Sub", "Mul", "Div", "Sum", "Max", "Min", "Concat", "Where"
_LAYERS = Kind.CONVOLUTION, Kind.POOL, Kind.MATMUL


class Axis(NamedTuple):
    """An axis of a tensor at the second size."""

    tensor: Tensor
    number: int

    @property
    def size(self) -> int:
        return self.tensor.shape[self.number]


class Formula(NamedTuple):
    """A size, as the product of some axes and a number."""

    axes: tuple[Axis, ...]
    factor: int = 1

    @property
    def size(self) -> int:
        return self.factor * prod(axis.size for axis in self.axes)


class Follower:
    """A corrector for the walk. Each opened axis must have grown by a factor of its own, which tells them apart."""

    def __init__(self, traced: Graph, opened: Collection[tuple[str, int]], held: Node | None = None) -> None:
        """Follow the axes in `opened`, each an input and an axis. No guess is made for the node that is `held`."""
        self._traced, self._opened, self._held = traced, opened, held
        self._ops: list[Operation] = []
        self._merged: dict[tuple[int, int], list[tuple[int, Axis]]] = {}
        """For the two sizes of an axis that a Reshape has made of several, those with their traced sizes."""
        self.formulas: dict[Operation, list[Formula]] = {}
        self.guesses: list[Operation] = []
        """The ops with a size that was taken for an opened one only because the two are equal."""

    def types(self, op: Operation) -> list[TensorType] | None:
        self._ops.append(op)
        traced = self._traced.last_visits.get(op.node)
        rule = {"Reshape": self._reshape, "Expand": self._expand, "Resize": self._resize}.get(op.key)
        with suppress(*NO_RESULT):
            if rule and traced and (formulas := rule(traced, op)) and any(formula.axes for formula in formulas):
                self.formulas[op] = formulas
                return [TensorType(op.inputs[0].dtype, tuple(formula.size for formula in formulas))]
        return None

    def _reshape(self, traced: Operation, op: Operation) -> list[Formula] | None:
        before, after = traced.inputs[0].shape, traced.output.shape
        source = op.inputs[0]
        formulas = [Formula((), size) for size in after]
        for sources, targets in _matching_runs(before, after):
            axes = [Axis(source, number) for number in sources]
            if all(axis.size == before[axis.number] for axis in axes):
                continue
            sizes = prod(before[number] for number in sources), prod(axis.size for axis in axes)
            parts = self._merged.get(sizes, [])
            if len(targets) == 1:
                formulas[targets[0]] = Formula(tuple(axes))
                self._remember(sizes, [(before[axis.number], axis) for axis in axes])
            elif [size for size, _ in parts] == [after[number] for number in targets]:
                for number, (_, axis) in zip(targets, parts, strict=True):
                    formulas[number] = Formula((axis,))
            else:
                return None
        return formulas

    def _remember(self, sizes: tuple[int, int], parts: list[tuple[int, Axis]]) -> None:
        """Remember which axes were merged.

        After two merges in different orders, it cannot be told which a split restores.
        """
        if len(parts) > 1:
            earlier = self._merged.setdefault(sizes, parts)
            if [axis.size for _, axis in earlier] != [axis.size for _, axis in parts]:
                self._merged[sizes] = []

    def _expand(self, traced: Operation, op: Operation) -> list[Formula] | None:
        after = traced.output.shape
        source = op.inputs[0]
        if op.inputs[1].origin is not CONSTANT:
            return None
        formulas = []
        for number, size in enumerate(after):
            own = number - len(after) + len(source.shape)
            if own >= 0 and traced.inputs[0].shape[own] == size:
                formulas.append(Formula((Axis(source, own),)) if source.shape[own] != size else Formula((), size))
            else:
                formulas.append(self._as_its_partner(traced, number) or self._guess(traced, op, number))
        return formulas

    def _resize(self, traced: Operation, op: Operation) -> list[Formula] | None:
        if op.node.opset < 11 or not op.has("sizes") or not op.input("sizes").size or "axes" in op.attributes:
            return None
        if values.integers(op.input("sizes"))[2:] != list(traced.output.shape[2:]):
            return None
        return [self._resized(traced, op, number) for number in range(len(traced.output.shape))]

    def _resized(self, traced: Operation, op: Operation, number: int) -> Formula:
        """Tell what a Resize scales an axis to: a map that it is joined with, the input's size, or a whole multiple."""
        old, new = traced.inputs[0].shape[number], traced.output.shape[number]
        axis = Axis(op.inputs[0], number)
        if partner := self._as_its_partner(traced, number):
            return partner
        if axis.size == old:
            return self._guess(traced, op, number) if old == 1 < new else Formula((), new)
        is_a_first_step = not any(kind_of(x) in _LAYERS for x in leading_to([traced.inputs[0]], self._traced))
        if is_a_first_step and new % old == 0:
            raise CannotRewrite(f"{op} may be meant to give one size, or to scale by {new // old}", op.node.name)
        alike = [each for each in self._opened_axes(new) if each.size * old == axis.size * new]
        if alike and new != old:
            return Formula((alike[0],))
        return Formula((axis,), new // old) if new % old == 0 else Formula((), new)

    def _as_its_partner(self, traced: Operation, number: int) -> Formula | None:
        """Take the size of an earlier tensor that the result is added or joined to, if that has changed."""
        shape = traced.output.shape
        made = self._by_name()
        for reader in self._traced.readers.get(traced.output, ()):
            if reader.key not in _JOINING:
                continue
            others = [x for x in reader.inputs if x is not traced.output and x.origin is DATA and x.name in made]
            for other in others:
                if len(other.shape) == len(shape) and made[other.name].shape[number] != other.shape[number]:
                    return Formula((Axis(made[other.name], number),)) if other.shape[number] == shape[number] else None
        return None

    def _guess(self, traced: Operation, op: Operation, number: int) -> Formula:
        """Guess that an axis follows an opened one that had its size. One with the same number comes first."""
        size = traced.output.shape[number]
        equal = sorted(self._opened_axes(size), key=lambda axis: axis.number != number)
        if not equal or op.node is self._held:
            return Formula((), size)
        self.guesses.append(op)
        return Formula((equal[0],))

    def _opened_axes(self, traced_size: int) -> list[Axis]:
        traced = {tensor.name: tensor for tensor in self._traced.inputs}
        made = self._by_name()
        fitting = [(name, axis) for name, axis in self._opened if traced[name].shape[axis] == traced_size]
        return [Axis(made[name], axis) for name, axis in fitting if name in made]

    def _by_name(self) -> dict[str, Tensor]:
        """Give all tensors that the walk has come past, by name."""
        return {x.name: x for op in self._ops for x in (*op.inputs, *op.outputs) if x.type.known}


def _matching_runs(before: tuple[int, ...], after: tuple[int, ...]) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the shortest runs of axes that hold the same elements in both shapes. Axes of size 1 belong to none."""
    sources = [number for number, size in enumerate(before) if size != 1]
    targets = [number for number, size in enumerate(after) if size != 1]
    while sources and targets:
        left, right = [sources.pop(0)], [targets.pop(0)]
        while (held := prod(before[each] for each in left)) != (wanted := prod(after[each] for each in right)):
            if held < wanted:
                left.append(sources.pop(0))
            else:
                right.append(targets.pop(0))
        yield left, right
