"""Operators that an older opset lacks, written out with others of the model's own opset."""

from collections.abc import Callable, Iterable
from typing import Any

from onnx import GraphProto, NodeProto, TensorProto, helper

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.nodes import OpsetBuilder
from onnxscan.edit.weights import NARROW_TYPES
from onnxscan.graph.ir import Operation
from onnxscan.graph.model import Body, Node
from onnxscan.infer.walk import function_nodes
from onnxscan.ops.shapes import axis_in


def write_out(editor: Editor, step: Step, op: Operation) -> bool:
    """Replace a node by other operators, and tell whether there was a way.

    Raises what NO_RESULT lists if too little is known of the op's inputs.
    """
    build = OpsetBuilder(editor, step, [])
    if op.key in _FORMULAS:
        results = _FORMULAS[op.key](build, op, *step.proto.input)
    elif nodes := function_nodes(op, op.node.opset):
        names = {"": "", **dict(zip(op.node.inputs, step.proto.input, strict=True))}
        build.nodes += _copies(nodes, names, build)
        results = [names.get(name, "") for name in op.node.outputs]
    else:
        return False
    editor.replace(step, build.nodes, results)
    return True


def _copies(nodes: Iterable[Node], names: dict[str, str], build: OpsetBuilder) -> list[NodeProto]:
    """Copy nodes. `names` gains a new name for each value that they make."""
    copies = []
    for node in nodes:
        attributes: dict[str, Any] = {name: _copy_of(body, names, build) for name, body in node.bodies.items()}
        if node.stored:
            attributes["value"] = node.stored.proto
        inputs = [names[name] for name in node.inputs]
        names.update({name: build.new_name(node.op_type) for name in node.outputs if name})
        outputs = [names[name] for name in node.outputs]
        copy = helper.make_node(node.op_type, inputs, outputs, outputs[0], domain=node.domain or None, **attributes)
        if not node.stored:
            copy.attribute.extend(each for each in node.config.proto.attribute if each.name not in node.bodies)
        copies.append(copy)
    return copies


def _copy_of(body: Body, names: dict[str, str], build: OpsetBuilder) -> GraphProto:
    names.update({name: build.new_name("input") for name in body.inputs})
    nodes = _copies(body.nodes, names, build)
    inputs, outputs = (
        [helper.make_value_info(names[name], body.declared[name]) for name in ends]
        for ends in (body.inputs, body.outputs)
    )
    return helper.make_graph(nodes, "body", inputs, outputs)


def _stash_type(op: Operation) -> int:
    """Give the type that statistics are taken in, which is float32 for narrow floats."""
    return TensorProto.FLOAT if op.inputs[0].dtype in NARROW_TYPES else op.inputs[0].dtype


def _layer_norm(build: OpsetBuilder, op: Operation, x: str, scale: str, bias: str = "") -> list[str]:
    """Write a layer norm in the form that runtimes fuse again.

    ONNX's own body loses the variance of values with a large mean.
    """
    dtype = op.inputs[0].dtype
    stash = _stash_type(op)
    axis = op.attributes.integer("axis", -1)
    axes = list(range(axis if axis < 0 else axis - len(op.inputs[0].dims), 0))
    wide = build.cast(x, dtype, stash)
    mean = build.mean(wide, axes)
    centred = build("Sub", wide, mean)
    variance = build.mean(build("Pow", centred, build.number(2, stash)), axes)
    deviation = build("Sqrt", build("Add", variance, build.number(op.attributes.get("epsilon", 1e-5), stash)))
    statistics = []
    if any(op.node.outputs[1:]):
        statistics = [build.cast(each, stash, TensorProto.FLOAT) for each in (mean, build("Reciprocal", deviation))]
    scaled = build("Mul", build.cast(build("Div", centred, deviation), stash, dtype), scale)
    return [build("Add", scaled, bias) if bias else scaled, *statistics]


def _group_norm(build: OpsetBuilder, op: Operation, x: str, scale: str, bias: str) -> list[str]:
    """Write a group norm as an instance norm of the groups.

    Before opset 21, the scale and the bias have a value for each group.
    """
    dtype = op.inputs[0].dtype
    stash = _stash_type(op)
    groups = op.attributes.integer("num_groups")
    ones, zeros = (
        build("Constant", value=helper.make_tensor("", stash, [groups], [value] * groups)) for value in (1, 0)
    )
    grouped = build.reshape(build.cast(x, dtype, stash), [0, groups, -1])
    normal = build("InstanceNormalization", grouped, ones, zeros, epsilon=op.attributes.get("epsilon", 1e-5))
    normal = build.cast(normal, stash, dtype)
    if op.node.opset < 21:
        shifted = build("Add", build("Mul", normal, build.unsqueeze(scale, [1])), build.unsqueeze(bias, [1]))
        return [build("Reshape", shifted, build("Shape", x))]
    space = range(1, len(op.inputs[0].dims) - 1)
    scaled = build("Mul", build("Reshape", normal, build("Shape", x)), build.unsqueeze(scale, list(space)))
    return [build("Add", scaled, build.unsqueeze(bias, list(space)))]


def _triangle(build: OpsetBuilder, op: Operation, x: str, diagonal: str = "") -> list[str]:
    """Write a Trilu as a selection, since a product would turn an infinity into NaN.

    onnxruntime's Where takes few types.
    """
    rank = len(op.inputs[0].dims)
    dtype = op.inputs[0].dtype
    rows, columns = (build.counting_to(build.size_of(x, axis_in(axis, rank))) for axis in (-2, -1))
    offsets = build("Sub", columns, build.unsqueeze(rows, [1]))
    comparison = "Less" if op.attributes.flag("upper", True) else "Greater"
    is_cut = build(comparison, offsets, diagonal or build.number(0))
    if dtype == TensorProto.BOOL:
        return [build("And", x, build("Not", is_cut))]
    return [build("Where", is_cut, build.number(0, dtype), x)]


_FORMULAS: dict[str, Callable[..., list[str]]] = {
    "LayerNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "Trilu": _triangle,
}
"""Our own formulas, for operators whose function body is absent or poor."""
