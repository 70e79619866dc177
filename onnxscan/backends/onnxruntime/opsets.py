"""What an exporter can write of a node at another opset."""

from onnx import helper

from onnxscan.backends.onnxruntime.releases.table import Release, Schema, newest
from onnxscan.backends.onnxruntime.usage import LEFT_OUT, UNKNOWN, Usage
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation
from onnxscan.infer.walk import expand
from onnxscan.ops.onnx_shapes import LATER_VALUES, schema_of

_NEVER_NEEDED = {("Split", "num_outputs"), ("Reshape", "allowzero"), ("Shape", "start"), ("Shape", "end")}
"""Exporters say the same without these."""


def keeps_its_meaning(usage: Usage, op: Operation | None, schema: Schema, opset: int) -> bool:
    """Whether the node can be this version of its operator. Attributes and inputs may trade places."""
    key, own = usage.config.key, newest().schema(usage.config.key, usage.opset)
    if key == "GridSample" and op and len(op.inputs[0].type.dims or ()) > 4 and opset < 20:
        return False
    places = {each.name: each for each in schema.inputs}
    own_inputs = own.inputs if own else []
    for formal, given in zip(own_inputs, usage.inputs, strict=False):
        if formal.name in places and given not in (UNKNOWN, LEFT_OUT, *schema.allowed(places[formal.name])):
            return False
    if any(LATER_VALUES.get((key, *pair), 0) > opset for pair in _texts_of(usage)):
        return False
    needed = {name for name in _changed_attributes(usage) if (key, name) not in _NEVER_NEEDED}
    if own and len(usage.inputs) > schema.input_counts[-1]:
        further = list(zip(own.inputs, usage.inputs, strict=False))[schema.input_counts[-1] :]
        needed |= {each.name.removeprefix("constant_") for each, given in further if given != LEFT_OUT}
    return needed <= {*schema.attributes, *(each.name for each in schema.inputs)}


def can_be_written_out(op: Operation | None, release: Release, opset: int) -> bool:
    """Whether that opset lacks the operator, and has all the operators of its function body."""
    if op is None or ((schema := release.schema(op.key, opset)) and not schema.is_deprecated):
        return False
    try:
        body = expand(op)
    except NO_RESULT:
        return False
    return body is not None and all(
        release.schema(inner.key, opset) or can_be_written_out(inner, release, opset) for inner in body.ops
    )


def _texts_of(usage: Usage) -> list[tuple[str, str]]:
    return [(name, value) for name, value in usage.config.attributes.items() if isinstance(value, str)]


def _changed_attributes(usage: Usage) -> list[str]:
    """Those that do not have their default value."""
    config = usage.config
    defined = getattr(schema_of(config.op_type, config.domain, usage.opset), "attributes", {})
    changed = []
    for attribute in config.proto.attribute:
        default = defined[attribute.name].default_value if attribute.name in defined else None
        value = helper.get_attribute_value(attribute)
        is_plain = attribute.name == "dilations" and set(attribute.ints) == {1}
        if not is_plain and not (default and default.name and helper.get_attribute_value(default) == value):
            changed.append(str(attribute.name))
    return changed
