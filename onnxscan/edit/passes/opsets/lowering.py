"""A model in an older opset. First all is written out that the opset lacks, and then each node takes its older form."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain

from onnx import NodeProto, TensorProto, defs, helper

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import OpsetBuilder
from onnxscan.edit.passes.opsets.older_forms import OLDER_FORMS, Lowered, NoOlderForm
from onnxscan.edit.passes.opsets.writing_out import write_out
from onnxscan.edit.passes.orphans import drop_orphans
from onnxscan.edit.passes.preparing import inline_functions
from onnxscan.edit.protos import remove_from, with_inner_nodes
from onnxscan.edit.shapes import Shapes
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.ops.onnx_shapes import LATER_VALUES, schema_in_force

LOWEST_OPSET = 11
"""Below it, Resize, Pad, Clip and the negative axes of many operators have no equivalent."""

_REDEFINED = {"MeanVarianceNormalization": 29, "HammingWindow": 29}
"""With its default attributes, the operator computes something else from this opset on."""
_IN_INT32 = "Add", "Sub", "Mul", "Div", "ReduceMax", "ReduceMin"
_SHORT_INTEGERS = TensorProto.BOOL, TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16


def lowered(editor: Editor, shapes_of: Callable[[Editor], Shapes], opsets: Mapping[str, int]) -> Editor:
    """Rewrite the model so that no domain is above its entry in `opsets`.

    Raises CannotRewrite, and leaves the given editor as it is.
    """
    opsets = {domain: opset for domain, opset in opsets.items() if editor.model.opsets.get(domain, 0) > opset}
    editor = editor.reopened()
    in_functions = with_inner_nodes(node for function in editor.proto.functions for node in function.node)
    if any(_has_changed(node, editor.model.opsets, opsets) for node in in_functions):
        editor = inline_functions(editor)
    while _write_out_what_is_lacking(editor, shapes := shapes_of(editor), opsets):
        editor = editor.apply(drop_orphans).reopened()
    for step, op in _changed_ops(editor, shapes, opsets):
        _take_older_form(editor, step, op, shapes, opsets[op.node.domain])
    set_opsets(editor, opsets)
    return editor.apply(drop_orphans).reopened()


def set_opsets(editor: Editor, opsets: Mapping[str, int]) -> None:
    for domain, opset in opsets.items():
        which = f"opset of {domain}" if domain else "opset"
        editor.note("opset", f"The {which} is {opset} in place of {editor.model.opsets[domain]}.")
    for entry in chain(editor.proto.opset_import, *(function.opset_import for function in editor.proto.functions)):
        entry.version = opsets.get("" if entry.domain == "ai.onnx" else entry.domain, entry.version)


def _has_changed(node: NodeProto, own: Mapping[str, int], older: Mapping[str, int]) -> bool:
    domain = "" if node.domain == "ai.onnx" else node.domain
    schema = schema_in_force(node.op_type, domain, own[domain]) if domain in older else None
    return schema is not None and schema.since_version > older[domain]


def _changed_ops(editor: Editor, shapes: Shapes, opsets: Mapping[str, int]) -> Iterator[tuple[Step, Operation]]:
    for node, step in editor.steps().items():
        if node.opset > defs.onnx_opset_version() and not node.domain and "" in opsets:
            raise CannotRewrite(f"the installed onnx does not know opset {node.opset}. Upgrade it")
        if _has_changed(step.proto, editor.model.opsets, opsets):
            yield step, shapes.op_of(node)


def _write_out_what_is_lacking(editor: Editor, shapes: Shapes, opsets: Mapping[str, int]) -> bool:
    """Write out the operators that the opsets lack, and tell if there were any. Their parts may lack in turn."""
    has_written = False
    for step, op in _changed_ops(editor, shapes, opsets):
        opset = opsets[op.node.domain]
        older = schema_in_force(op.node.op_type, op.node.domain, opset)
        is_lacking = older is None or older.deprecated or opset < _REDEFINED.get(op.key, 0) <= op.node.opset
        has_a_rule = any(key == op.key for key, _ in OLDER_FORMS)
        if older and not is_lacking and (has_a_rule or not _beyond(step.proto, op, older)):
            continue
        try:
            is_written = all(tensor.dtype for tensor in op.inputs if tensor.name) and write_out(editor, step, op)
        except NO_RESULT:
            is_written = False
        if is_written:
            editor.note("opset", f"{op.key} is written out with other operators.", step)
        elif is_lacking:
            raise _no_equivalent(editor, op, opset)
        has_written |= is_written
    return has_written


def _take_older_form(editor: Editor, step: Step, op: Operation, shapes: Shapes, opset: int) -> None:
    before = step.proto.SerializeToString()
    node = Lowered(editor, step, op, shapes, OpsetBuilder(editor, step, step.before, opset))
    try:
        for version in range(op.node.opset, opset, -1):
            if (op.key, version) in OLDER_FORMS and step.proto.op_type == op.node.op_type:
                OLDER_FORMS[op.key, version](node)
        if step.proto.op_type == op.node.op_type:
            _fit_to_the_schema(node)
    except NoOlderForm as what:
        raise _no_equivalent(editor, op, opset, f", since it has {what}") from None
    except NO_RESULT:
        raise _no_equivalent(editor, op, opset, ", since too little is known of its inputs") from None
    if step.proto.SerializeToString() != before:
        editor.note("opset", f"{op.key} has the attributes and inputs of opset {opset}.", step)


def _fit_to_the_schema(node: Lowered) -> None:
    op, proto, opset = node.op, node.step.proto, node.build.opset
    older = schema_in_force(op.node.op_type, op.node.domain, opset)
    assert older is not None
    if beyond := _beyond(proto, op, older):
        raise NoOlderForm(beyond)
    remove_from(proto.attribute, lambda attribute: attribute.name not in older.attributes)
    del proto.input[older.max_input :], proto.output[older.max_output :]
    for name, value in op.attributes.items():
        if isinstance(value, str) and LATER_VALUES.get((op.key, name, value), 0) > opset:
            raise NoOlderForm(f"{name}={value}")
    refused = _refused_types(proto, op, older)
    if refused and op.key in _IN_INT32 and op.output.dtype in _SHORT_INTEGERS:
        _compute_in_int32(node)
    elif refused:
        raise NoOlderForm(f"values of the type {refused[0]}")


def _beyond(proto: NodeProto, op: Operation, older: defs.OpSchema) -> str | None:
    """Name an attribute or an input that the older version lacks. An attribute at its default does not count."""
    own = schema_in_force(op.node.op_type, op.node.domain, op.node.opset)
    assert own is not None
    for attribute in [each for each in proto.attribute if each.name not in older.attributes]:
        default = own.attributes[attribute.name].default_value if attribute.name in own.attributes else None
        if not (default and default.name) or helper.get_attribute_value(default) != helper.get_attribute_value(
            attribute
        ):
            return f"the attribute {attribute.name}"
    if any(proto.input[older.max_input :]) or any(proto.output[older.max_output :]):
        return "an input or an output that came later"
    return None


def _refused_types(proto: NodeProto, op: Operation, older: defs.OpSchema) -> list[str]:
    found = []
    ends = (proto.input, op.inputs, older.inputs), (proto.output, op.outputs, older.outputs)
    for names, tensors, formals in ends:
        for place, (name, tensor) in enumerate(zip(names, tensors, strict=False)):
            allowed = formals[min(place, len(formals) - 1)].types  # The last may be repeated.
            if name and tensor.dtype and (text := _type_text(tensor)) and text not in allowed:
                found.append(text if tensor.type.kind == "sequence" else dtypes.NAMES[tensor.dtype])
    return found


def _type_text(tensor: Tensor) -> str | None:
    """Write the tensor's type as a schema does."""
    element = f"tensor({TensorProto.DataType.Name(tensor.dtype).lower()})"
    is_optional = tensor.producer is not None and tensor.producer.key == "Optional"
    return None if is_optional else {"tensor": element, "sequence": f"seq({element})"}.get(tensor.type.kind)


def _compute_in_int32(node: Lowered) -> None:
    """Compute in int32 and convert the result back.

    Short integers wrap around alike. The largest of no booleans is false, as is any integer below 1.
    """
    proto = node.step.proto
    dtype = node.op.output.dtype
    for place in range(1 if node.op.key.startswith("Reduce") else 2):
        proto.input[place] = node.build("Cast", proto.input[place], to=TensorProto.INT32)
    zero = node.build.number(0, TensorProto.INT32)
    if dtype == TensorProto.BOOL:
        node.editor.change_output(node.step, 0, lambda build, value: build("Greater", value, zero))
    else:
        node.editor.change_output(node.step, 0, lambda build, value: build("Cast", value, to=dtype))


def _no_equivalent(editor: Editor, op: Operation, opset: int, cause: str = "") -> CannotRewrite:
    host = editor.host_of(op.node.name)
    what = str(op) if host == op.node.name else f"the {op.key} that the node {host} is made of"
    return CannotRewrite(f"{what} has no equivalent in opset {opset}{cause}", host)
