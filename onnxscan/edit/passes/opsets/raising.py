"""A model in a newer opset, in which a provider has kernels that it lacks for the old one."""

from collections.abc import Callable

from onnx import ModelProto, NodeProto, helper, version_converter

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import OpsetBuilder
from onnxscan.edit.passes.opsets.lowering import set_opsets
from onnxscan.edit.passes.orphans import drop_orphans
from onnxscan.edit.passes.preparing import inline_functions
from onnxscan.edit.protos import set_attribute
from onnxscan.edit.shapes import Shapes
from onnxscan.graph.ir import Operation
from onnxscan.ops.onnx_shapes import schema_in_force


def raised(editor: Editor, shapes_of: Callable[[Editor], Shapes], opset: int) -> Editor:
    """Raise the opset with onnx's converter, which is right on the way up.

    It gets one node at a time, since it drops names and loads weights.
    """
    editor = inline_functions(editor)
    shapes = shapes_of(editor)
    for node, step in editor.steps().items():
        newer = None if node.domain or node.bodies or node.stored else schema_in_force(node.op_type, "", opset)
        if newer and newer.since_version > node.opset:
            _convert(editor, step, shapes.op_of(node), shapes, opset)
    set_opsets(editor, {"": opset})
    least_version = helper.find_min_ir_version_for([helper.make_opsetid("", opset)])
    if editor.proto.ir_version < least_version:
        editor.note("ir_version", f"The IR version is {least_version} in place of {editor.proto.ir_version}.")
        editor.proto.ir_version = least_version
    return editor.apply(drop_orphans).reopened()


def _convert(editor: Editor, step: Step, op: Operation, shapes: Shapes, opset: int) -> None:
    try:
        graph = version_converter.convert_version(_alone(step.proto, op, shapes), opset).graph
    except (RuntimeError, version_converter.ConvertError):
        raise CannotRewrite(f"{op} cannot be brought to opset {opset}", op.node.name) from None
    for node in graph.node:
        if node.op_type == "Resize" and op.node.opset < 11:  # The converter leaves these at their later defaults.
            set_attribute(node, "coordinate_transformation_mode", "asymmetric")
            set_attribute(node, "nearest_mode", "floor")
    if [_essence(node) for node in graph.node] == [_essence(step.proto)]:
        return
    build = OpsetBuilder(editor, step, [])
    names = {"": "", **{name: name for name in step.proto.input}}
    names |= {tensor.name: build("Constant", value=tensor) for tensor in graph.initializer}
    for node in graph.node:
        inputs = [names[name] for name in node.input]
        names |= {name: build.new_name(node.op_type) for name in node.output if name}
        outputs = [names[name] for name in node.output]
        build.nodes.append(helper.make_node(node.op_type, inputs, outputs, outputs[0]))
        build.nodes[-1].attribute.extend(node.attribute)
    editor.replace(step, build.nodes, [names[value.name] for value in graph.output])
    editor.note("opset", f"{op.key} has the attributes and inputs of opset {opset}.", step)


def _alone(node: NodeProto, op: Operation, shapes: Shapes) -> ModelProto:
    inputs, outputs = (
        [
            helper.make_tensor_value_info(x.name, x.dtype, None if x.type.dims is None else shapes.fixed_dims(x))
            for x in dict.fromkeys(tensors)
            if x.name
        ]
        for tensors in (op.inputs, op.outputs)
    )
    graph = helper.make_graph([node], "alone", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", op.node.opset)])


def _essence(node: NodeProto) -> tuple[str, list[str], dict[str, object]]:
    return node.op_type, list(node.input), {each.name: helper.get_attribute_value(each) for each in node.attribute}
