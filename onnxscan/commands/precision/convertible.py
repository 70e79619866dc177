"""Which inputs and outputs of each node a conversion makes narrow."""

from collections.abc import Mapping

from onnx import TensorProto

from onnxscan.backends.onnxruntime.fusions import crashes_the_optimiser_in_float16
from onnxscan.backends.onnxruntime.releases.table import Parameter, Schema, newest
from onnxscan.backends.onnxruntime.support import FLOAT, FLOAT16, Support
from onnxscan.backends.onnxruntime.usage import tensor_of, usage_of
from onnxscan.edit.passes.narrow_operands import Narrow, NarrowOperands
from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA, Operation, Tensor
from onnxscan.graph.limits import MAX_RANK
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.idioms import is_a_cast
from onnxscan.ops.traffic import COPY, FREE
from onnxscan.runtime.provider import CPU, CUDA


def as_converted(ops: Mapping[Node, Operation], dtype: int) -> dict[Node, NarrowOperands]:
    """Make operands narrow wherever an operator takes float16.

    bfloat16 is judged in the same places, although older opsets lack it.
    """
    found = {}
    for node, op in ops.items():
        schema = newest().schema(node.key, node.opset)
        if schema and _can_be_converted(op):
            inputs = _places(op.inputs, schema.inputs, schema)
            outputs = _places(op.outputs, schema.outputs, schema)
            if (is_a_cast(op) and outputs) or (inputs and _outputs_follow(inputs, outputs, op)):
                found[node] = NarrowOperands(dict.fromkeys(inputs, dtype), dict.fromkeys(outputs, dtype))
    return found


def writable(narrow: Narrow, ops: Mapping[Node, Operation], dtype: int) -> dict[Node, NarrowOperands]:
    """Pick the nodes that onnxruntime loads in that type: float16 on the CPU, bfloat16 (which it lacks) on CUDA."""
    support = Support(newest(), CUDA if dtype == TensorProto.BFLOAT16 else CPU)
    name = tensor_of(dtype)
    found = {}
    for node, operands in narrow.items():
        op = ops[node]
        usage = usage_of(op)
        converted = usage._replace(
            inputs=tuple(name if place in operands.inputs else each for place, each in enumerate(usage.inputs)),
            outputs=tuple(name if place in operands.outputs else each for place, each in enumerate(usage.outputs)),
        )
        has_a_type_of_its_own = not is_a_cast(op) and (not operands.inputs or "dtype" in op.attributes)
        if _can_be_converted(op) and not has_a_type_of_its_own and not support.verdict(converted, op).is_refusal:
            found[node] = operands
    if dtype != TensorProto.FLOAT16:
        return found
    for reader in ops.values():
        for maker in (tensor.producer for tensor in reader.inputs if tensor.producer):
            if crashes_the_optimiser_in_float16(maker, reader):
                found.pop(maker.node, None)
    return found


def computes(op: Operation) -> bool:
    """Whether an op makes new values, as a cast of integers does. No harm starts at one that only hands them on."""
    entry = entry_of(op.node)
    if is_a_cast(op):
        return op.inputs[0].dtype not in dtypes.FLOATS
    return not (entry.moves or entry.cost in (COPY, FREE) or op.signature.looks_only)


def _can_be_converted(op: Operation) -> bool:
    """Whether an op may be made narrow. Arithmetic on a few sizes may not, since a rounded size is another shape."""
    if (
        op.node.bodies
        or op.node.stored
        or Role.SHAPE in op.roles[:1]
        or kind_of(op) in (Kind.QUANTISER, Kind.DEQUANTISER)
        or entry_of(op.node).random
    ):
        return False
    tensors = (*op.inputs, *op.outputs)
    if any(tensor.type.kind in ("sequence", "map") for tensor in tensors):
        return False
    return op.origin is DATA or not all(tensor.type.known and tensor.size <= MAX_RANK for tensor in tensors)


def _places(tensors: tuple[Tensor, ...], parameters: list[Parameter], schema: Schema) -> dict[int, str]:
    """Map the place of each float32 tensor that may be float16 to its type parameter."""
    pairs = {place: parameters[min(place, len(parameters) - 1)] for place in range(len(tensors)) if parameters}
    return {
        place: parameter.type
        for place, parameter in pairs.items()
        if tensors[place].dtype == TensorProto.FLOAT and {FLOAT, FLOAT16} <= schema.allowed(parameter)
    }


def _outputs_follow(inputs: dict[int, str], outputs: dict[int, str], op: Operation) -> bool:
    """Whether the outputs take the type of the narrow inputs, and not one that an attribute or another input sets."""
    return set(outputs.values()) <= set(inputs.values()) or bool(op.attributes.get("stash_type", 0))
