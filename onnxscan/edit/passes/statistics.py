"""Have a model report on the values of its tensors. They are reduced inside it, so none is kept alive or saved."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from onnxscan.edit.editor import Builder, Editor, Scope, Step
from onnxscan.graph.model import Node

_LARGEST = float(np.finfo(np.float32).max)

Measure: TypeAlias = Callable[[Builder, str], Sequence[str]]
"""Gives some scalars from 0 up. For a tensor in a loop, the largest of each over the passes is reported."""

_Scalars: TypeAlias = dict[Scope, list[str]]
_Vector: TypeAlias = tuple[str, list[str | None]]
"""A value, and the scalar that each of its elements is."""


class Operand(NamedTuple):
    """An input or an output of a node."""

    node: Node
    is_output: bool
    number: int


def add_statistics(editor: Editor, places: Iterable[Operand], measure: Measure) -> tuple[str, dict[Operand, list[int]]]:
    """Add a vector of statistics as an output. Give its name, and where the figures of each place are in it.

    The figures of a branch that is not taken are 0.
    """
    steps = editor.steps()
    scalars: _Scalars = defaultdict(list)
    measured: dict[tuple[str, Scope], Sequence[str]] = {}
    of_places = {}
    for place in places:
        step = steps[place.node]
        value = (step.proto.output if place.is_output else step.proto.input)[place.number]
        if (value, step.scope) not in measured:
            measured[value, step.scope] = measure(Builder(editor, step.name, step.after), value)
            scalars[step.scope] += measured[value, step.scope]
        of_places[place] = measured[value, step.scope]
    vector, order = _gathered(editor, editor.main, scalars)
    editor.main.proto.output.append(_declared(vector, len(order)))
    positions = {scalar: position for position, scalar in enumerate(order)}
    return vector, {place: [positions[x] for x in own] for place, own in of_places.items() if own[0] in positions}


def magnitudes(smallest: float, opset: int, build: Builder, value: str) -> list[str]:
    """Build the largest finite magnitude, the share of non-zero values that are below `smallest`, and the size."""

    def share_below(limit: float, sizes: str) -> str:
        return build("Cast", build("Less", sizes, build.constant(limit)), to=TensorProto.FLOAT)

    def total(flags: str) -> str:
        return build("ReduceSum", flags, keepdims=0)

    sizes = build("Abs", value)
    capped = build("Min", sizes, build.constant(_LARGEST)) if opset >= 8 else build("Clip", sizes, max=_LARGEST)
    peak = build("ReduceMax", build("Mul", capped, share_below(np.inf, sizes)), keepdims=0)
    is_not_zero = build("Cast", build("Greater", sizes, build.constant(0)), to=TensorProto.FLOAT)
    tiny = total(build("Mul", is_not_zero, share_below(smallest, sizes)))
    tiny_share = build("Div", tiny, build("Add", total(is_not_zero), build.constant(1e-9)))
    return [peak, tiny_share, build("Cast", build("Size", value), to=TensorProto.FLOAT)]


def _declared(vector: str, length: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(vector, TensorProto.FLOAT, [length])


def _gathered(editor: Editor, scope: Scope, scalars: _Scalars) -> _Vector:
    """Join the scalars of a graph and its subgraphs in a vector. It starts with a 0, so that it is never empty."""
    build = Builder(editor, "statistics", scope.last)
    one = build.constant([1], np.int64)
    order: list[str | None] = [None, *scalars[scope]]
    parts = [build.constant([0]), *(build("Reshape", scalar, one) for scalar in scalars[scope])]
    for step in [each for each in scope.steps if each.node and each.node.key in ("If", "Loop", "Scan")]:
        gather = _from_passes if "body" in step.bodies else _from_branches
        part, inner_order = gather(editor, step, scalars, build)
        parts.append(part)
        order += inner_order
    return build("Concat", *parts, axis=0), order


def _further_output(step: Step, build: Builder) -> str:
    step.proto.output.append(build.new_name("output"))
    return str(step.proto.output[-1])


def _from_branches(editor: Editor, step: Step, scalars: _Scalars, build: Builder) -> _Vector:
    """Bring the scalars out of an If. Each branch gives zeros for the other's."""
    branches = step.bodies["then_branch"], step.bodies["else_branch"]
    vectors = [_gathered(editor, branch, scalars) for branch in branches]
    order = [scalar for _, own in vectors for scalar in own]
    for branch, (vector, _) in zip(branches, vectors, strict=True):
        inner = Builder(editor, "statistics", branch.last)
        parts = [each if each == vector else inner.constant([0] * len(own)) for each, own in vectors]
        branch.proto.output.append(_declared(inner("Concat", *parts, axis=0), len(order)))
    return _further_output(step, build), order


def _from_passes(editor: Editor, step: Step, scalars: _Scalars, build: Builder) -> _Vector:
    """Bring the largest scalars out of a loop. Its passes are stacked, with a row of zeros in case there is none."""
    body = step.bodies["body"]
    vector, order = _gathered(editor, body, scalars)
    body.proto.output.append(_declared(vector, len(order)))
    for attribute in step.proto.attribute:
        if attribute.name in ("scan_output_axes", "scan_output_directions"):
            attribute.ints.append(0)
    rows = build("Concat", _further_output(step, build), build.constant([[0] * len(order)]), axis=0)
    if editor.model.opsets[""] >= 18:
        return build("ReduceMax", rows, build.constant([0], np.int64), keepdims=0), order
    return build("ReduceMax", rows, axes=[0], keepdims=0), order
