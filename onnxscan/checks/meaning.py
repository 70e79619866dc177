"""Exports that run, and do not compute what was meant, or not always."""

from collections.abc import Collection, Iterator

from onnxscan.checks.context import CheckContext
from onnxscan.checks.lengths import needs_for_a_length
from onnxscan.findings import Finding, one_for_each_code
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Graph, Operation
from onnxscan.graph.model import Body, Node
from onnxscan.ops import values
from onnxscan.ops.entry import entry_of
from onnxscan.render.text import first_few

_READ_ONLY_A_SHAPE = "Shape", "Size"
_KEEP_IT_A_TENSOR = (
    "Export the model again, and keep its input a tensor throughout: .numpy(), .item() and .data end a trace."
)
_GUARD = "Pad the tensor to that length, or put the node into an If that tests the length."


def training_mode(context: CheckContext) -> list[Finding]:
    graph = context.graph
    found = []
    for op in graph.ops_that_may_run(lambda node: node.op_type.endswith(("BatchNormalization", "Dropout"))):
        if harm := _harm_of_training(op, graph):
            fix = "Export the model again in evaluation mode, as after model.eval()."
            message = f"{op} was exported for training: {harm}."
            found.append(Finding(code="training_mode", message=message, nodes=(op.node.name,), fix=fix))
    return one_for_each_code(found)


def _harm_of_training(op: Operation, graph: Graph) -> str | None:
    if op.node.op_type == "BatchNormalization":
        trains = op.attributes.get("training_mode") if op.node.opset >= 14 else any(op.node.outputs[1:])
        is_harmed = trains and not _is_an_instance_norm(op, graph)
        return "it takes the statistics of each batch in place of the stored ones" if is_harmed else None
    if "training_mode" not in op.signature.places or not op.has("training_mode"):
        return None
    drops = not op.has("ratio") or values.scalar(op.input("ratio")) != 0
    return "it drops values at random" if drops and values.scalar(op.input("training_mode")) else None


def _is_an_instance_norm(op: Operation, graph: Graph) -> bool:
    """Whether this is PyTorch's instance norm: a norm over one sample, whose channels are the whole batch's."""
    around = [op.inputs[0].producer, *graph.readers.get(op.output, [None])]
    if not around[0] or not all(each and each.key == "Reshape" for each in around):
        return False
    before, after = around[0].inputs[0].type, op.inputs[0].type
    if not (before.known and after.known and len(before.dims or ()) > 2):
        return False
    batch, channels, *rest = around[0].inputs[0].shape
    return op.inputs[0].shape == (1, batch * channels, *rest)


def constant_output(context: CheckContext) -> Iterator[Finding]:
    """Report outputs that no input leads to.

    One may well be constant, as a detector's anchors are. That is a fault only beside an unused input.
    """
    model = context.graph.model
    varying = set(model.inputs)
    for node in model.body.nodes:
        if _draws_numbers(node) or not varying.isdisjoint(node.reads):
            varying.update(filter(None, node.outputs))
    constant = [name for name in model.body.outputs if name not in varying]
    read = {*model.body.outputs, *(name for node in _leading_to_outputs(model.body) for name in node.reads)}
    unused = [name for name in model.inputs if name not in read]
    if constant and (unused or len(constant) == len(model.body.outputs)):
        makers = tuple(node.name for node in model.body.nodes if not set(constant).isdisjoint(node.outputs))
        message = f"No input leads to {first_few(constant, 3)}, so every run gives the same there."
        if unused:
            message += f" Nothing uses the input {first_few(unused, 3)}."
        yield Finding(code="constant_output", message=message, nodes=makers, fix=_KEEP_IT_A_TENSOR)
    elif frozen := _frozen_input(context.graph):
        message = f"Only the shape or the type of the input {frozen} is read, and stored values stand in its place."
        yield Finding(code="constant_output", message=message, fix=_KEEP_IT_A_TENSOR)


def _frozen_input(graph: Graph) -> str | None:
    """Find an input of which only the shape is read, while stored values stand in its place.

    A generator of anchors reads only a shape too, but computes its output and has no stored batch of data.
    """
    leading = _leading_to_outputs(graph.model.body, through_shapes=False)
    read = {*graph.model.body.outputs, *(name for node in leading for name in _contents_read(node))}
    if not read.isdisjoint(graph.model.inputs) or any(map(_draws_numbers, leading)):
        return None
    stored = [each for op in graph.ops for each in op.inputs if each.name in read and each.stored]
    has_data = any(each.dtype in dtypes.FLOATS and len(each.shape) > 1 and each.size > 1 for each in stored)
    return next((each.name for each in graph.inputs if has_data and each.dtype in dtypes.FLOATS), None)


def _contents_read(node: Node) -> Collection[str]:
    if node.key in _READ_ONLY_A_SHAPE:
        return ()
    return node.inputs[:1] if node.key == "CastLike" else node.reads


def _draws_numbers(node: Node) -> bool:
    inside = [inner for branch in node.bodies.values() for body in branch.walk() for inner in body.nodes]
    return any(entry_of(each).random for each in (node, *inside))


def random_output(context: CheckContext) -> Iterator[Finding]:
    graph = context.graph
    if drawing := {op.node for op in graph.ops_where(lambda node: entry_of(node).random)}:
        leading = _leading_to_outputs(graph.model.body, through_shapes=False)
        if nodes := [node for node in reversed(leading) if node in drawing]:
            message = (
                f"{nodes[0].op_type} node {nodes[0].name} draws random numbers that reach an output, so runs differ."
            )
            fix = "If that is not meant, export the model in evaluation mode. Otherwise make the noise an input."
            yield Finding(code="random_output", message=message, nodes=tuple(node.name for node in nodes), fix=fix)


def _leading_to_outputs(body: Body, through_shapes: bool = True) -> list[Node]:
    """List the nodes that lead to an output, the last first, with those inside subgraphs."""
    needed = set(body.outputs)
    found = []
    for node in reversed(body.nodes):
        if not needed.isdisjoint(filter(None, node.outputs)):
            found.append(node)
            found += [inner for each in node.bodies.values() for inner in _leading_to_outputs(each, through_shapes)]
            needed.update(node.reads if through_shapes else _contents_read(node))
    return found


def lengths_from_the_data(context: CheckContext) -> list[Finding]:
    found = []
    for op, need in needs_for_a_length(context.graph).items():
        message = f"{op} needs {need}, where the data decide how many there are. It fails on inputs that give others."
        fix = "Limit k to the length of the axis, with a Min of the two." if op.key == "TopK" else _GUARD
        found.append(Finding(code="fails_on_some_data", message=message, nodes=(op.node.name,), fix=fix))
    return one_for_each_code(found)
