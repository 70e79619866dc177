"""Shapes by onnx's own inference, one node at a time."""

import contextlib
from collections.abc import Hashable
from functools import cache

import onnx
from onnx import TensorProto, TypeProto, defs, helper, numpy_helper

from onnxscan.graph import values
from onnxscan.graph.ir import ABSENT, Form, Mismatch, Op, Origin, Unknown
from onnxscan.graph.roles import Role, roles
from onnxscan.graph.weights import Array

Memo = dict[Hashable, list[Form]]


@cache
def schema_of(op_type: str, domain: str, opset: int) -> defs.OpSchema | None:
    """The definition in force at `opset`, else the first later one: onnxruntime's tools use operators early."""
    if not defs.has(op_type, domain):
        return None
    newest = defs.get_schema(op_type, domain)
    versions = range(min(max(opset, 1), newest.since_version), newest.since_version + 1)
    schemas = [defs.get_schema(op_type, version, domain) for version in versions if defs.has(op_type, version, domain)]
    return next((schema for schema in schemas if schema.has_type_and_shape_inference_function), schemas[0])


def form_of(declared: TypeProto) -> Form:
    kind = declared.WhichOneof("value")
    if kind == "optional_type":
        return form_of(declared.optional_type.elem_type)
    if kind == "sequence_type":
        item = form_of(declared.sequence_type.elem_type)
        return item if item.kind == "map" else item._replace(kind="sequence")
    if kind == "map_type":
        return Form(declared.map_type.value_type.tensor_type.elem_type, kind="map")
    tensor = declared.sparse_tensor_type if kind == "sparse_tensor_type" else declared.tensor_type
    if not tensor.HasField("shape"):
        return Form(tensor.elem_type)
    return Form(tensor.elem_type, tuple(d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim))


def type_of(form: Form) -> TypeProto:
    tensor = helper.make_tensor_type_proto(form.dtype, form.dims)
    return helper.make_sequence_type_proto(tensor) if form.kind == "sequence" else tensor


def infer(op: Op, schema: defs.OpSchema, memo: Memo) -> list[Form]:
    """Ask onnx, giving it the values that are known to matter, and all small integers if that is not enough."""
    wanted = [index for index, role in enumerate(roles(op)) if role is Role.CONTROL]
    forms = _ask(op, schema, wanted, memo)
    if not all(form.known for form in forms):
        small = [i for i, x in enumerate(op.inputs) if x.dtype == TensorProto.INT64 and len(x.form.dims or ()) < 2]
        forms = _ask(op, schema, wanted + small, memo)
    return forms


def _ask(op: Op, schema: defs.OpSchema, wanted: list[int], memo: Memo) -> list[Form]:
    given: dict[int, Array] = {}
    for index in wanted:
        if op.inputs[index].origin is not Origin.DATA:
            with contextlib.suppress(Unknown):
                given[index] = values.value(op.inputs[index])
    node = op.node
    key = (
        node.key,
        node.opset,
        tuple([tensor.form for tensor in op.inputs]),
        tuple([attribute.SerializeToString() for attribute in node.proto.attribute]),
        tuple([(index, array.tobytes()) for index, array in given.items()]),
        tuple(map(bool, node.outputs)),
    )
    if key not in memo:  # Equal nodes repeat throughout a transformer.
        memo[key] = _call(op, schema, given)
    return memo[key]


def _call(op: Op, schema: defs.OpSchema, given: dict[int, Array]) -> list[Form]:
    if any(tensor is not ABSENT and not tensor.dtype for tensor in op.inputs):
        raise Unknown
    if op.key == "Pad" and 3 in given:  # int32 axes are valid, but onnx reads only int64.
        given = {**given, 3: given[3].astype("int64")}
    inputs = [f"input {index}" if tensor is not ABSENT else "" for index, tensor in enumerate(op.inputs)]
    outputs = [f"output {index}" if name else "" for index, name in enumerate(op.node.outputs)]
    node = helper.make_node(op.node.op_type, inputs, outputs, domain=op.node.domain)
    schema = _as_written(op, schema)
    node.attribute.extend(a for a in op.node.proto.attribute if a.name in schema.attributes)
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema,
            node,
            {name: type_of(tensor.form) for name, tensor in zip(inputs, op.inputs, strict=True) if name},
            {inputs[index]: numpy_helper.from_array(array) for index, array in given.items()},
            opset_imports=[helper.make_opsetid(op.node.domain, schema.since_version)],
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError) as error:
        if not all(tensor.form.known for tensor in op.inputs):
            raise Unknown from None
        raise Mismatch(" ".join(str(error).rpartition("Error] ")[2].split()).rstrip(".")) from None
    return [form_of(found[name]) if name in found else Form() if name else ABSENT.form for name in outputs]


def _as_written(op: Op, schema: defs.OpSchema) -> defs.OpSchema:
    """MXNet and onnxruntime's 4-bit quantiser stamp a newer opset on nodes that they write in an older form."""
    node = op.node
    if node.key == "Split" and not op.has(1) and not node.attributes.keys() & {"num_outputs", "split"}:
        return defs.get_schema("Split", 13)
    versions = range(schema.since_version, 0, -1)
    older = (schema_of(node.op_type, node.domain, version) for version in versions)
    return next((other for other in older if other and node.attributes.keys() <= other.attributes.keys()), schema)
