"""Have a model report on the values of its tensors. They are reduced inside it, so none is kept alive or saved."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import onnx_ir as ir
from onnx import TensorProto

from onnxscan.edit.editor import FLOAT, Builder, Editor
from onnxscan.graph.model import Node

OUTPUT = "onnxscan_statistics"
_LARGEST = float(np.finfo(np.float32).max)

Measure: TypeAlias = Callable[[Builder, ir.Value], Sequence[ir.Value]]
"""Gives some scalars from 0 up. For a tensor in a loop, the largest of each over the passes is reported."""


class Place(NamedTuple):
    """An input or an output of a node."""

    node: Node
    is_output: bool
    number: int


def add_statistics(editor: Editor, places: Iterable[Place], measure: Measure) -> dict[Place, list[int]]:
    """Adds the output OUTPUT, a vector, and gives where the figures of each place are in it."""
    scalars: dict[ir.Graph, list[ir.Value]] = defaultdict(list)
    measured: dict[tuple[ir.Value, ir.Graph], Sequence[ir.Value]] = {}
    of_places = {}
    for place in places:
        node = editor.nodes[place.node]
        value, graph = (node.outputs if place.is_output else node.inputs)[place.number], node.graph
        assert value is not None and graph is not None
        if (value, graph) not in measured:
            build = Builder(editor)
            measured[value, graph] = measure(build, value)
            graph.insert_after(node, build.nodes)
            scalars[graph] += measured[value, graph]
        of_places[place] = measured[value, graph]
    vector, order = _gathered(editor, editor.model.graph, scalars)
    vector.name = OUTPUT
    editor.model.graph.outputs.append(vector)
    positions = {scalar: position for position, scalar in enumerate(order)}
    return {place: [positions[each] for each in own] for place, own in of_places.items() if own[0] in positions}


def magnitudes(smallest: float, opset: int, build: Builder, value: ir.Value) -> list[ir.Value]:
    """The largest finite magnitude, and the share of the values other than 0 that are below `smallest`."""

    def share_below(limit: float, sizes: ir.Value) -> ir.Value:
        return build("Cast", build("Less", sizes, build.constant(limit)), to=TensorProto.FLOAT)

    def total(flags: ir.Value) -> ir.Value:
        return build("ReduceSum", flags, keepdims=0)

    sizes = build("Abs", value)
    capped = build("Min", sizes, build.constant(_LARGEST)) if opset >= 8 else build("Clip", sizes, max=_LARGEST)
    peak = build("ReduceMax", build("Mul", capped, share_below(np.inf, sizes)), keepdims=0)
    is_not_zero = build("Cast", build("Greater", sizes, build.constant(0)), to=TensorProto.FLOAT)
    tiny = total(build("Mul", is_not_zero, share_below(smallest, sizes)))
    return [peak, build("Div", tiny, build("Add", total(is_not_zero), build.constant(1e-9)))]


def extremes(build: Builder, value: ir.Value) -> list[ir.Value]:
    """How far the values go below 0, and above it."""
    lowest, highest = (build(reduction, value, keepdims=0) for reduction in ("ReduceMin", "ReduceMax"))
    return [build("Relu", build("Neg", lowest)), build("Relu", highest)]


def _gathered(
    editor: Editor, graph: ir.Graph, scalars: dict[ir.Graph, list[ir.Value]]
) -> tuple[ir.Value, list[ir.Value | None]]:
    """A vector of the scalars in the graph and its subgraphs, and which each is. It starts with a 0, never empty."""
    build = Builder(editor)
    one = build.constant([1], np.int64)
    order: list[ir.Value | None] = [None, *scalars[graph]]
    parts = [build.constant([0]), *(build("Reshape", scalar, one) for scalar in scalars[graph])]
    for node in [each for each in graph if each.domain == "" and each.op_type in ("If", "Loop", "Scan")]:
        part, inner_order = (_from_branches if node.op_type == "If" else _from_passes)(editor, node, scalars, build)
        parts.append(part)
        order += inner_order
    vector = build("Concat", *parts, axis=0)
    vector.type, vector.shape = ir.TensorType(FLOAT), ir.Shape([len(order)])
    graph.extend(build.nodes)
    return vector, order


def _from_branches(
    editor: Editor, node: ir.Node, scalars: dict[ir.Graph, list[ir.Value]], build: Builder
) -> tuple[ir.Value, list[ir.Value | None]]:
    """Each branch gives zeros for the other's."""
    branches = [node.attributes[name].as_graph() for name in ("then_branch", "else_branch")]
    (first, first_order), (second, second_order) = (_gathered(editor, branch, scalars) for branch in branches)
    for branch in branches:
        inner = Builder(editor)
        parts = (
            (first, inner.constant([0] * len(second_order)))
            if branch is branches[0]
            else (inner.constant([0] * len(first_order)), second)
        )
        branch.outputs.append(inner("Concat", *parts, axis=0))
        branch.extend(inner.nodes)
    return editor.further_output(node), [*first_order, *second_order]


def _from_passes(
    editor: Editor, node: ir.Node, scalars: dict[ir.Graph, list[ir.Value]], build: Builder
) -> tuple[ir.Value, list[ir.Value | None]]:
    """The vectors of all passes are stacked, with a row of zeros in case there is none."""
    body = node.attributes["body"].as_graph()
    vector, order = _gathered(editor, body, scalars)
    body.outputs.append(vector)
    for name in [name for name in ("scan_output_axes", "scan_output_directions") if name in node.attributes]:
        node.attributes[name] = ir.AttrInt64s(name, [*node.attributes[name].as_ints(), 0])
    rows = build("Concat", editor.further_output(node), build.constant([[0] * len(order)]), axis=0)
    if editor.opset >= 18:
        return build("ReduceMax", rows, build.constant([0], np.int64), keepdims=0), order
    return build("ReduceMax", rows, axes=[0], keepdims=0), order
