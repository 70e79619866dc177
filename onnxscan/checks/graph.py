"""Nodes that break their definition, and types and shapes that will cause trouble."""

from collections.abc import Iterator
from dataclasses import replace

import onnx

from onnxscan.backends.onnxruntime.damage import EXPORT_AGAIN
from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding, one_for_each_code
from onnxscan.graph.ir import BIND, show
from onnxscan.graph.model import Model, Node, NodeConfig
from onnxscan.graph.types import contradicts, declared_dims
from onnxscan.infer.inference import certain_ops
from onnxscan.ops.onnx_shapes import schema_in_force
from onnxscan.render.text import first_few

_FIXES = {
    "invalid_graph": EXPORT_AGAIN,
    "fixed_size": None,
    "batch_overridden": "Export the model with an open batch.",
}
"""The fix for each code that the walk through the graph reports."""


def faulty_nodes(context: CheckContext) -> Iterator[Finding]:
    """Report faulty nodes, apart from those that have an error for keeping the model from loading or running."""
    graph = context.graph
    named = {node for each in context.evidence.loading(context.release).refusals for node in each.nodes}
    named |= {op.node.name for op in certain_ops(graph) if op.failed}
    notes = (*graph.diagnostics, *context.evaluation.costs.diagnostics, *_refused_by_onnx(graph.model))
    found = [note for note in notes if note.code in _FIXES and named.isdisjoint(note.nodes)]
    for finding in one_for_each_code(dict.fromkeys(found)):
        yield replace(finding, fix=_FIXES[finding.code])


def _refused_by_onnx(model: Model) -> Iterator[Finding]:
    """Make onnx's checks node by node, since its whole-model checker would need the weights."""
    checker = onnx.checker.C.CheckerContext()
    checker.ir_version = max(model.proto.ir_version, 3)
    checker.opset_imports = {"ai.onnx": model.opsets[""], **model.opsets}
    complaints: dict[NodeConfig, str | None] = {}
    for body in model.body.walk():
        if body.reordered:
            yield Finding(code="invalid_graph", message="The nodes are not in an order in which they can run.")
        for node in body.nodes:
            if node.config not in complaints:
                complaints[node.config] = _complaint(node, checker)
            if complaint := complaints[node.config]:
                message = f"{node.op_type} node {node.name} breaks opset {node.opset}: {complaint}."
                yield Finding(code="invalid_graph", nodes=(node.name,), message=message)
            for name in body.initializers.keys() & node.outputs:
                message = f"The tensor {name} is stored, and the node {node.name} writes it too."
                yield Finding(code="invalid_graph", nodes=(node.name,), message=message)


def _complaint(node: Node, checker: onnx.checker.C.CheckerContext) -> str | None:
    has_tensors = any(each.HasField("t") or each.HasField("sparse_tensor") for each in node.config.proto.attribute)
    schema = schema_in_force(node.op_type, node.domain, node.opset)
    if has_tensors or node.bodies or node.stored or schema is None or schema.deprecated:  # The tables know those.
        return None
    try:
        onnx.checker.check_node(node.config.proto, checker)
    except (onnx.checker.ValidationError, ValueError) as error:
        return str(error).splitlines()[0].rstrip(".")
    return None


def stale_shapes(context: CheckContext) -> list[Finding]:
    """Report stored shapes that are wrong, unless the user overrode a fixed size, at which they cannot hold."""
    if context.case.sizes.overridden:
        return []
    declared = context.graph.model.body.declared
    found = []
    for op in [each for each in context.graph.ops if each.key != BIND]:
        for tensor in [each for each in op.outputs if each.name in declared and each.type.kind == "tensor"]:
            stored = declared_dims(declared[tensor.name])
            if stored is not None and contradicts(stored, tensor.type.dims):
                message = f"The file stores the shape {stored} for {tensor.name}, which is {show(tensor.type.dims)}."
                fix = "Correct the stored shapes, or delete the graph's value_info."
                found.append(Finding(code="stale_shapes", nodes=(op.node.name,), message=message, fix=fix))
    return one_for_each_code(found)


def float64_tensors(context: CheckContext) -> Iterator[Finding]:
    graph = context.graph
    tensors = {*graph.inputs, *(each for op in graph.ops if not op.free for each in (*op.inputs, *op.outputs))}
    names = {tensor.name for tensor in tensors if tensor.dtype == onnx.TensorProto.DOUBLE}
    names |= {each.name for each in graph.model.stored() if each.dtype == onnx.TensorProto.DOUBLE and each.size > 1}
    if names:
        message = f"{first_few(sorted(names), 3)}: float64, which most accelerators run slowly or not at all."
        yield Finding(code="float64_tensors", message=message, fix="Export the model in float32, if that is enough.")
