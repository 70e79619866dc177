"""Shapes by onnx's own inference, one node at a time."""

import contextlib
from functools import cache

import onnx
from onnx import TensorProto, defs, helper, numpy_helper

from onnxscan.graph.faults import Mismatch, Unknown
from onnxscan.graph.ir import ABSENT, Operation, Tensor, TensorType
from onnxscan.graph.signature import Role
from onnxscan.graph.types import tensor_type_of, type_proto_of
from onnxscan.graph.weights import Array
from onnxscan.ops import values

LATER_VALUES = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    ("ScatterND", "reduction", "max"): 18,
    ("ScatterND", "reduction", "min"): 18,
    ("ScatterND", "reduction", "mean"): 29,
    ("ScatterElements", "reduction", "mean"): 29,
    ("ScatterElements", "reduction", "max"): 18,
    ("ScatterElements", "reduction", "min"): 18,
}
"""The opset that brought a value of an older attribute."""


@cache
def schema_of(op_type: str, domain: str, opset: int) -> defs.OpSchema | None:
    """The definition in force at `opset`, else the first later one: onnxruntime's tools use operators early."""
    if not defs.has(op_type, domain):
        return None
    newest = defs.get_schema(op_type, domain)
    versions = range(min(max(opset, 1), newest.since_version), newest.since_version + 1)
    schemas = [defs.get_schema(op_type, version, domain) for version in versions if defs.has(op_type, version, domain)]
    return next((schema for schema in schemas if schema.has_type_and_shape_inference_function), schemas[0])


@cache
def schema_in_force(op_type: str, domain: str, opset: int) -> defs.OpSchema | None:
    return defs.get_schema(op_type, opset, domain) if defs.has(op_type, opset, domain) else None


def inferring_schema(op: Operation) -> defs.OpSchema | None:
    schema = schema_of(op.node.op_type, op.node.domain, op.node.opset)
    return schema if schema and schema.has_type_and_shape_inference_function else None


def may_hold_sizes(tensor: Tensor) -> bool:
    return tensor.dtype == TensorProto.INT64 and len(tensor.type.dims or ()) < 2


def by_onnx(op: Operation, schema: defs.OpSchema | None = None) -> list[TensorType]:
    """Ask onnx, giving it the values that are known to matter, and all small integers if that is not enough."""
    schema = schema or inferring_schema(op)
    if schema is None:
        raise Unknown
    wanted = _settings(op)
    types = _call(op, schema, _known_values(op, wanted))
    if not all(tensor_type.known for tensor_type in types):
        wanted += [index for index, tensor in enumerate(op.inputs) if may_hold_sizes(tensor)]
        types = _call(op, schema, _known_values(op, wanted))
    return types


def complaint_about(op: Operation) -> str | None:
    """What onnx's inference holds against the op in its own opset, however little is known of its shapes."""
    schema = schema_in_force(op.node.op_type, op.node.domain, op.node.opset)
    if schema is None or schema.deprecated or not schema.has_type_and_shape_inference_function or op.node.bodies:
        return None
    if op.key.startswith("Optional"):  # To us, a full optional is its content.
        return None
    try:
        _inferred(op, schema, _known_values(op, _settings(op)))
    except Unknown:
        return None
    except Mismatch as complaint:
        return str(complaint)
    return None


def _settings(op: Operation) -> list[int]:
    return [index for index, role in enumerate(op.roles) if role is Role.CONTROL]


def _known_values(op: Operation, wanted: list[int]) -> dict[int, Array]:
    given = {}
    for index in wanted:
        with contextlib.suppress(Unknown):
            given[index] = values.value(op.inputs[index])
    return given


def _call(op: Operation, schema: defs.OpSchema, given: dict[int, Array]) -> list[TensorType]:
    try:
        return _inferred(op, _as_written(op, schema), given)
    except Mismatch:
        if not all(tensor.type.known for tensor in op.inputs):
            raise Unknown from None
        raise


def _inferred(op: Operation, schema: defs.OpSchema, given: dict[int, Array]) -> list[TensorType]:
    if any(tensor is not ABSENT and not tensor.dtype for tensor in op.inputs):
        raise Unknown
    inputs = [f"input {index}" if tensor is not ABSENT else "" for index, tensor in enumerate(op.inputs)]
    outputs = [f"output {index}" if name else "" for index, name in enumerate(op.node.outputs)]
    node = helper.make_node(op.node.op_type, inputs, outputs, domain=op.node.domain)
    node.attribute.extend(a for a in op.node.config.proto.attribute if a.name in schema.attributes)
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema,
            node,
            {name: type_proto_of(tensor.type) for name, tensor in zip(inputs, op.inputs, strict=True) if name},
            {inputs[index]: numpy_helper.from_array(array) for index, array in given.items()},
            opset_imports=[helper.make_opsetid(op.node.domain, schema.since_version)],
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError) as error:
        raise Mismatch(" ".join(str(error).rpartition("Error] ")[2].split()).rstrip(".")) from None
    return [tensor_type_of(found[name]) if name in found else TensorType() if name else ABSENT.type for name in outputs]


def _as_written(op: Operation, schema: defs.OpSchema) -> defs.OpSchema:
    """MXNet and onnxruntime's 4-bit quantiser stamp a newer opset on nodes that they write in an older form."""
    node = op.node
    versions = range(schema.since_version, 0, -1)
    older = (schema_of(node.op_type, node.domain, version) for version in versions)
    return next((other for other in older if other and node.attributes.keys() <= other.attributes.keys()), schema)
