"""Open a height, a width or a length: the targets of Reshape, Expand and Resize follow it.

The model is walked at a second size. Each of those nodes is given the shape that its inputs then call for, and is
rewritten if it gives another as it stands. Whatever still does not fit holds the size in a way that has no rewrite.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import prod
from typing import NamedTuple

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import Nodes, Size
from onnxscan.edit.passes.orphans import drop_orphans
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, DATA, Graph, Operation, Tensor, TensorType, show
from onnxscan.graph.signature import Role
from onnxscan.infer.inference import Inference, fault_of, misfit_of
from onnxscan.infer.inputs import Sizes
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.lanes import sliced_axes
from onnxscan.ops.shapes import axis_in


class Axis(NamedTuple):
    """Of a tensor at the second size."""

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


def open_sizes(
    editor: Editor, inference: Inference, traced: Sizes, second: Sizes, names: Mapping[tuple[str, int], str]
) -> None:
    """`names` has the dimension for each input and axis that is to be open. Raises CannotRewrite."""
    graph = inference.graph_at(traced)
    follower = _Follower(graph, names)
    moved, corrected = inference.corrected_at(second, follower)
    if misfit := misfit_of(moved):
        raise CannotRewrite(_why_it_is_held(misfit), misfit.node.name)
    for op in [each for each in moved.ops if each.node in graph.last_visits]:
        if reason := _holds_silently(graph.last_visits[op.node], op):
            raise CannotRewrite(f"{op} {reason}", op.node.name)
    steps = editor.steps()
    editor.note("open_size", f"The inputs take other sizes of {', '.join(dict.fromkeys(names.values()))}.")
    for op in corrected:
        _rewrite(editor, steps[op.node], op, follower.formulas[op])
    _declare(editor, graph, moved, names)
    drop_orphans(editor)


class _Follower:
    def __init__(self, traced: Graph, names: Mapping[tuple[str, int], str]) -> None:
        self._traced, self._names = traced, names
        self._inputs: dict[str, Tensor] = {}
        self._merged: dict[tuple[int, int], list[tuple[int, Axis]]] = {}
        """For the two sizes of an axis that a Reshape has made of several, those with their traced sizes."""
        self.formulas: dict[Operation, list[Formula]] = {}

    def types(self, op: Operation) -> list[TensorType] | None:
        self._inputs |= {x.name: x for x in op.inputs if x.producer is None and x.origin is DATA}
        traced = self._traced.last_visits.get(op.node)
        rule = {"Reshape": self._reshape, "Expand": self._expand, "Resize": self._resize}.get(op.key)
        with suppress(*NO_RESULT):
            if rule and traced and traced.inputs[0].shape != op.inputs[0].shape and (formulas := rule(traced, op)):
                self.formulas[op] = formulas
                return [TensorType(op.inputs[0].dtype, tuple(formula.size for formula in formulas))]
        return None

    def _reshape(self, traced: Operation, op: Operation) -> list[Formula] | None:
        before, after, source = traced.inputs[0].shape, traced.output.shape, op.inputs[0]
        formulas = [Formula((), size) for size in after]
        for sources, targets in _matching_runs(before, after):
            axes = [Axis(source, number) for number in sources]
            if all(axis.size == before[axis.number] for axis in axes):
                continue
            sizes = prod(before[number] for number in sources), prod(axis.size for axis in axes)
            parts = self._merged.get(sizes, [])
            if len(targets) == 1:
                formulas[targets[0]] = Formula(tuple(axes))
                if len(axes) > 1:
                    self._merged[sizes] = [(before[axis.number], axis) for axis in axes]
            elif [size for size, _ in parts] == [after[number] for number in targets]:
                for number, (_, axis) in zip(targets, parts, strict=True):
                    formulas[number] = Formula((axis,))
            else:
                return None
        return formulas

    def _expand(self, traced: Operation, op: Operation) -> list[Formula] | None:
        after, source = traced.output.shape, op.inputs[0]
        if op.inputs[1].origin is not CONSTANT:
            return None
        formulas = []
        for number, size in enumerate(after):
            own = number - len(after) + len(source.shape)
            if own >= 0 and traced.inputs[0].shape[own] == size:
                formulas.append(Formula((Axis(source, own),)))
            else:
                formulas.append(self._as_the_input(number, size) or Formula((), size))
        return formulas

    def _resize(self, traced: Operation, op: Operation) -> list[Formula] | None:
        """To the input's size, or by a whole factor. Any other size is taken to be meant, as in a preprocessing."""
        if op.node.opset < 11 or not op.has("sizes") or not op.input("sizes").size or "axes" in op.attributes:
            return None
        formulas, computed = [], values.integers(op.input("sizes"))
        for number, (old, new) in enumerate(zip(traced.inputs[0].shape, traced.output.shape, strict=True)):
            axis = Axis(op.inputs[0], number)
            if computed[number] != new:
                return None
            whole_factor = Formula((axis,), new // old) if new % old == 0 else None
            following = (new != old and self._as_the_input(number, new)) or whole_factor
            formulas.append(following if following and axis.size != old else Formula((), new))
        return formulas

    def _as_the_input(self, number: int, size: int) -> Formula | None:
        """An axis that is being opened, and had this size. One with the same number comes first."""
        traced = {tensor.name: tensor for tensor in self._traced.inputs}
        fitting = [(name, axis) for name, axis in self._names if traced[name].shape[axis] == size]
        for name, axis in sorted(fitting, key=lambda each: each[1] != number):
            if name in self._inputs:
                return Formula((Axis(self._inputs[name], axis),))
        return None


def _matching_runs(before: tuple[int, ...], after: tuple[int, ...]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in both shapes. Axes of size 1 belong to none."""
    sources, targets = ([number for number, size in enumerate(shape) if size != 1] for shape in (before, after))
    while sources and targets:
        left, right = [sources.pop(0)], [targets.pop(0)]
        while (held := prod(before[each] for each in left)) != (wanted := prod(after[each] for each in right)):
            if held < wanted:
                left.append(sources.pop(0))
            else:
                right.append(targets.pop(0))
        yield left, right


def _why_it_is_held(misfit: Operation) -> str:
    tables = [x for x in misfit.given(Role.DATA, Role.WEIGHT, Role.TABLE) if x.origin is CONSTANT and x.type.dims]
    if not tables:
        return f"at another size {fault_of(misfit) or f'{misfit} does not fit'}"
    table = f"the constant {tables[0].name} of {show(tables[0].type.dims)}"
    return f"{misfit} reads {table}, such as a table of positions, which has no values for another size"


def _holds_silently(traced: Operation, op: Operation) -> str | None:
    """It runs at another size, and no longer means the same."""
    with suppress(*NO_RESULT):
        before, now = traced.inputs[0].shape, op.inputs[0].shape
        changed = [axis for axis, size in enumerate(before) if size != now[axis]]
        if kind_of(op) is Kind.POOL and any(traced.output.shape[axis] < min(8, before[axis] // 2) for axis in changed):
            return "has a window that was worked out for the exported size, as an adaptive pool's is"
        if op.key == "Slice" and op.inputs[2].origin is CONSTANT:
            bounds = zip(sliced_axes(op), values.operand(op, "starts"), values.operand(op, "ends"), strict=True)
            for axis, start, end in bounds:
                if axis in changed and (start > before[axis] // 2 or 1 < end < 1 << 30):
                    return "cuts at places that were worked out for the exported size"
        if op.key == "Gather" and (axis := axis_in(op.attributes.integer("axis", 0), len(now))) in changed:
            return "picks places that were worked out for the exported size" if _picks_late(op, before[axis]) else None
    return None


def _picks_late(gather: Operation, length: int) -> bool:
    return gather.inputs[1].origin is CONSTANT and max(values.integers(gather.inputs[1])) >= max(1, length // 2)


def _rewrite(editor: Editor, step: Step, op: Operation, formulas: list[Formula]) -> None:
    """Sizes that the node already computes stay computed."""
    build, place = Nodes(editor, step, step.before), 3 if op.key == "Resize" else 1
    sizes: list[Size] = []
    for number, formula in enumerate(formulas):
        if formula.axes:
            sizes.append(build.product(formula.factor, *(build.size_of(x.name, axis) for x, axis in formula.axes)))
        elif op.inputs[place].origin is CONSTANT or op.inputs[place].size != len(formulas):
            sizes.append(-1 if _is_left_open(op, place, number) else formula.factor)
        else:
            sizes.append(build.element(step.proto.input[place], number))
    step.proto.input[place] = build.vector(sizes)
    editor.note("open_size", f"The target of {op.key} follows the size of its input.", step)


def _is_left_open(op: Operation, place: int, number: int) -> bool:
    return op.key == "Reshape" and values.integers(op.inputs[place])[number] == -1


def _declare(editor: Editor, traced: Graph, moved: Graph, names: Mapping[tuple[str, int], str]) -> None:
    """The inputs get the names. Any other axis that changes with them is left without a size."""
    sizes = {x.name: x.type.dims for op in traced.every_op for x in (*op.inputs, *op.outputs)}
    others = {x.name: x.type.dims for op in moved.every_op for x in (*op.inputs, *op.outputs)}
    for scope in editor.main.walk():
        for value in (*scope.proto.input, *scope.proto.value_info, *scope.proto.output):
            pairs = zip(sizes.get(value.name) or (), others.get(value.name) or (), strict=False)
            for axis, (dim, (old, new)) in enumerate(zip(value.type.tensor_type.shape.dim, pairs, strict=False)):
                if (value.name, axis) in names:
                    dim.dim_param = names[value.name, axis]
                elif old != new and not dim.dim_param:
                    dim.ClearField("value")
