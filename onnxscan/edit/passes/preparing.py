"""Passes that change nothing that a model computes, so that others can reach all of it, or so that it can be run."""

from collections.abc import Sequence

from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnxscan.edit.editor import Editor, Scope
from onnxscan.edit.flatten import declare_rank, is_overridden
from onnxscan.edit.tracing import seed_random_nodes
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Body, Node


def expand_functions(editor: Editor) -> None:
    """Replace each call of a local function by its nodes, and put each graph in order."""
    _expand(editor, editor.main)
    if editor.proto.functions:
        del editor.proto.functions[:]
        imported = {"" if entry.domain == "ai.onnx" else entry.domain for entry in editor.proto.opset_import}
        further = {domain: version for domain, version in editor.model.opsets.items() if domain not in imported}
        editor.proto.opset_import.extend(helper.make_opsetid(*pair) for pair in further.items())


def inline_functions(editor: Editor) -> Editor:
    """Give a new editor, in which every node of the user's has a step."""
    editor = editor.reopened()
    if not editor.proto.functions:
        return editor
    editor.note("functions", "The local functions are inlined, so that each call can be rewritten.")
    return editor.apply(expand_functions).reopened()


def _expand(editor: Editor, scope: Scope) -> None:
    written = {step.node: step for step in scope.steps}
    expanded = [node for node in scope.body.nodes if node not in written]
    written |= {node: scope.step_of(_proto_of(node), node) for node in expanded if not node.stored}
    scope.steps = [written[node] for node in scope.body.nodes if node in written]
    for node in [each for each in expanded if each.stored]:
        editor.set_weight(scope, node.outputs[0], scope.weights[node.outputs[0]])
    for step in scope.steps:
        for inner in step.bodies.values():
            if step.node in expanded:
                for name in inner.body.initializers:
                    editor.set_weight(inner, name, inner.weights[name])
            _expand(editor, inner)


def _proto_of(node: Node) -> NodeProto:
    """Write a node as a proto, whose subgraphs have only their inputs and outputs."""
    proto = helper.make_node(node.op_type, node.inputs, node.outputs, node.name, domain=node.domain or None)
    proto.metadata_props.extend(node.metadata)
    proto.attribute.extend(each for each in node.config.proto.attribute if each.name not in node.bodies)
    for name, body in node.bodies.items():
        proto.attribute.add(name=name, type=AttributeProto.GRAPH, g=_ends_of(body, name))
    return proto


def _ends_of(body: Body, name: str) -> GraphProto:
    inputs, outputs = (
        [helper.make_value_info(x, body.declared[x]) for x in ends] for ends in (body.inputs, body.outputs)
    )
    return helper.make_graph([], name, inputs, outputs)


def freeze_weights(editor: Editor, graph: Graph) -> None:
    """Keep only the inputs that are fed. Old exporters list the weights too, which would tie each to its type."""
    main = editor.main
    fed = {tensor.name for tensor in graph.inputs}
    inputs = [value for value in main.proto.input if value.name in fed]
    if len(inputs) < len(main.proto.input):
        del main.proto.input[:]
        main.proto.input.extend(inputs)
    for name in fed:
        main.weights.pop(name, None)
    editor.proto.ir_version = max(4, editor.proto.ir_version)


def name_nodes(editor: Editor) -> None:
    """Give each node the name that reports give it."""
    for node, step in editor.steps().items():
        step.proto.name = node.name


def forget_shapes(editor: Editor, graph: Graph) -> None:
    """Drop declared shapes, so that a copy runs at the sizes of the graph, whatever the file declares."""
    for scope in editor.main.walk():
        del scope.proto.value_info[:]
    overridden = {tensor.name for tensor in graph.inputs if is_overridden(graph, tensor)}
    for value in (*editor.main.proto.output, *(each for each in editor.main.proto.input if each.name in overridden)):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")


def declare_outputs(editor: Editor, graph: Graph) -> None:
    """Give each output the type and the shape that onnx's checker wants. A shape that the file declares stays."""
    for value, tensor in zip(editor.main.proto.output, graph.outputs, strict=True):
        if not value.type.tensor_type.HasField("shape"):
            declare_rank(value, tensor)


def expose(editor: Editor, names: Sequence[str]) -> None:
    """Make these tensors of the main graph further outputs."""
    editor.main.proto.output.extend(ValueInfoProto(name=x) for x in names if x not in editor.model.body.outputs)


def seed_random(editor: Editor, seed: int) -> None:
    seed_random_nodes({node: step.proto for node, step in editor.steps().items()}, seed)


def store_weights(editor: Editor) -> None:
    """Turn the large Constants into initializers, which alone onnxruntime's quantiser takes for weights."""
    for scope in editor.main.walk():
        for name, weight in list(scope.weights.items()):
            if weight.stored.in_node and len(weight.stored.shape) > 1 and weight.dtype == TensorProto.FLOAT:
                editor.set_weight(scope, name, weight)
