"""Which stored tensors hold learned values, and which op each is counted on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from onnx import TensorProto

from onnxscan.graph import dtypes, values
from onnxscan.graph.ir import BIND, MALFORMED, Graph, Op, Origin, Tensor, Unknown
from onnxscan.graph.roles import CONTROL_FLOW, DEQUANTISERS, MS, SHAPE_READERS, Role, roles
from onnxscan.graph.structure import Model
from onnxscan.graph.weights import Stored


class Use(IntEnum):
    """The weightiest thing that a tensor's values end up being used for."""

    NONE = 0
    QUANTISER = 1
    BUFFER = 2
    OPERAND = 3
    AFFINE = 4
    TABLE = 5
    WEIGHT = 6


_USES = {
    Role.DATA: Use.OPERAND,
    Role.WEIGHT: Use.WEIGHT,
    Role.BIAS: Use.WEIGHT,
    Role.AFFINE: Use.AFFINE,
    Role.TABLE: Use.TABLE,
    Role.STATISTIC: Use.BUFFER,
    Role.QUANTISER: Use.QUANTISER,
    Role.CONTROL: Use.NONE,
    Role.OTHER: Use.NONE,
}
_ARITHMETIC = frozenset({"Add", "Sub", "Mul", "Div", "Pow"})
_LEARNED_ATTRIBUTES = ("coefficients", "intercepts", "support_vectors", "rho")
_LEARNED_NAME = re.compile(r"(^|[._/])(weight|bias|gamma|beta)$")
_TORCH_CONSTANT = re.compile(r"/Constant(_\d+)?_output_0$")
"""onnxruntime's optimiser turns Constant nodes into initializers of the same name."""
_TORCH_NAME = re.compile(r"^val_\d+$|^/.*_output_0$")


@dataclass(frozen=True)
class Holding:
    """A stored tensor that adds to the model's size."""

    tensor: Tensor | None
    """None for the coefficients that ai.onnx.ml keeps in attributes."""
    owner: Op
    params: int = 0
    buffers: int = 0
    nbytes: int = 0


def with_idle(graph: Graph, ops: list[Op], host: Op | None = None) -> Iterator[tuple[Op, Op]]:
    """Every op, run or not, with the op that it is reported on."""
    for op in ops:
        yield from with_idle(graph, graph.idle.get(op, []), host or op)
        yield op, host or op


def stored_behind(tensor: Tensor) -> Stored | None:
    """The stored tensor that this one is. PyTorch merges equal parameters into one and writes Identity nodes of it."""
    op = tensor.producer
    if op and op.key == "Identity" and op.inputs and op.inputs[0].stored and not op.inputs[0].stored.in_node:
        return op.inputs[0].stored
    return tensor.stored


def holdings(graph: Graph) -> list[Holding]:
    hosts = dict(with_idle(graph, graph.ops))
    uses, readers = _trace_uses(graph, list(hosts))
    from_torch = _is_from_torch(graph.model)
    found: dict[object, Holding] = {}
    for tensor, use in uses.items():
        stored = stored_behind(tensor)
        if stored is None or stored.dtype not in dtypes.BITS or min(stored.shape, default=0) < 0:
            continue
        reader = readers[tensor]
        identity = stored if tensor.stored else tensor.producer and tensor.producer.node
        if use is Use.QUANTISER and stored.size > 1:
            found[identity] = Holding(tensor, hosts[reader], nbytes=stored.nbytes)
        elif use is Use.BUFFER:
            found[identity] = Holding(tensor, hosts[reader], buffers=stored.size, nbytes=stored.nbytes)
        elif _is_learned(tensor, stored, use, reader, from_torch):
            elements = logical_size(tensor, tensor.readers[0] if tensor.readers else reader)
            found[identity] = Holding(tensor, hosts[reader], params=elements, nbytes=stored.nbytes)
    for op, host in hosts.items():
        if op.node.domain == "ai.onnx.ml":
            count = sum(len(a.floats) for a in op.node.proto.attribute if a.name in _LEARNED_ATTRIBUTES)
            found[op.node] = Holding(None, host, params=count, nbytes=4 * count)
    return list(found.values())


def _is_from_torch(model: Model) -> bool:
    """Whether PyTorch wrote the parameters as initializers. A quantiser signs the file itself, but keeps the names."""
    written = model.proto.producer_name == "pytorch" or any(
        _TORCH_NAME.search(name) for node in model.body.nodes for name in node.inputs
    )
    return written and any(
        stored.dtype in dtypes.FLOATS and stored.size > 1 and not _TORCH_CONSTANT.search(name)
        for name, stored in model.body.initializers.items()
    )


def logical_size(tensor: Tensor, reader: Op) -> int:
    """The number of weights in a tensor of bytes that `reader` unpacks."""
    try:
        if tensor.dtype in (TensorProto.UINT8, TensorProto.UINT32) and tensor in reader.inputs:
            role = roles(reader)[reader.inputs.index(tensor)]
            if reader.key in (MS + "MatMulNBits", MS + "MatMulBnb4") and role is Role.WEIGHT:
                return int(reader.attributes["K"] * reader.attributes["N"])
            if reader.key == MS + "GatherBlockQuantized" and role is Role.TABLE:
                return int(tensor.size * 8 // reader.attr("bits", 4))
            if reader.key == MS + "QMoE" and role is Role.WEIGHT:
                layer = {2: "fc1", 5: "fc2", 8: "fc3"}[reader.inputs.index(tensor)]
                bits = reader.attr(f"{layer}_expert_weight_bits") or reader.attr("expert_weight_bits", 4)
                return int(tensor.size * 8 // bits)
            if reader.key in ("DequantizePacked", "Unpack"):
                return reader.output.size
    except (Unknown, *MALFORMED):
        pass
    return tensor.size


def _trace_uses(graph: Graph, ops: list[Op]) -> tuple[dict[Tensor, Use], dict[Tensor, Op]]:
    """Go backwards, handing each use through the ops that only prepare weights. The first real reader is kept."""
    readers = {tensor: tensor.producer for tensor in graph.outputs if tensor.producer}
    uses = dict.fromkeys(readers, Use.OPERAND)
    for op in reversed(ops):
        if op.key in SHAPE_READERS or not op.inputs or (op.outputs and stored_behind(op.output)):
            continue
        onward = max([uses.get(tensor, Use.NONE) for tensor in op.outputs], default=Use.NONE)
        prepares = op.origin is Origin.CONSTANT or op.key == BIND
        if not onward and (prepares or op.origin is Origin.SHAPE):
            continue
        reader = next((readers[tensor] for tensor in op.outputs if tensor in readers), op) if prepares else op
        for index, (tensor, role) in enumerate(zip(op.inputs, roles(op), strict=True)):
            if use := _use(op, index, role, onward):
                uses[tensor] = max(use, uses.get(tensor, Use.NONE))
                readers[tensor] = reader
    return uses, readers


def _use(op: Op, index: int, role: Role, onward: Use) -> Use:
    """What the op does with one input, given what is done with its outputs."""
    tensor, use = op.inputs[index], _USES[role]
    if op.key in CONTROL_FLOW:  # The op only hands on what its body gives. The body's own ops read the rest.
        return onward if index >= len(op.node.inputs) else Use.NONE
    if use < Use.OPERAND:
        return use
    if op.key in DEQUANTISERS:  # Integers that stand for floats are weights, whatever they are then used for.
        return Use.WEIGHT if onward >= Use.OPERAND else onward
    if role is Role.TABLE and any(reader.key in DEQUANTISERS for reader in op.output.readers):
        return Use.WEIGHT
    if role in (Role.TABLE, Role.AFFINE) and op.key.startswith(MS):  # These may be quantised too.
        return Use.WEIGHT
    if op.origin is Origin.CONSTANT or op.key == BIND:
        if onward is Use.WEIGHT and tensor is _pruning_mask(op):
            return Use.BUFFER
        is_factor = op.key in _ARITHMETIC and tensor.form.dims == (1,)
        return min(onward, Use.OPERAND) if is_factor else onward
    return min(onward, use) if op.origin is Origin.SHAPE else use


def _pruning_mask(op: Op) -> Tensor | None:
    """Of two stored tensors of one shape that are multiplied to give a weight, the one that is the mask."""
    if op.key != "Mul" or op.origin is not Origin.CONSTANT or len({tensor.form.dims for tensor in op.inputs}) > 1:
        return None
    casts = [x for x in op.inputs if x.producer and x.producer.key == "Cast" and x.producer.inputs]
    named = [x for x in op.inputs if "mask" in (x.producer.inputs[0] if x.producer and x in casts else x).name.lower()]
    return (named or casts or op.inputs)[-1]


def _is_learned(tensor: Tensor, stored: Stored, use: Use, reader: Op, from_torch: bool) -> bool:
    if use < Use.OPERAND or not stored.shape:
        return False
    if use is Use.WEIGHT:  # An int64 that is worked on before it is multiplied is a position or an index.
        return stored.dtype != TensorProto.INT64 or reader in tensor.readers
    if stored.dtype not in dtypes.FLOATS:
        return False
    # PyTorch writes every parameter as an initializer, and what it makes up itself as a Constant or a `val_7`.
    is_constant = stored.in_node or _TORCH_CONSTANT.search(tensor.name)
    if from_torch and use < Use.TABLE and (is_constant or (_TORCH_NAME.search(tensor.name) and _is_plain(tensor))):
        return False
    if stored.size == 1 and use is Use.OPERAND:
        follows_product = any(x.producer and x.producer.key == "MatMul" for x in reader.inputs) and reader.key == "Add"
        return follows_product or bool(_LEARNED_NAME.search(stored.name))
    return True


def _is_plain(tensor: Tensor) -> bool:
    """Whether a small tensor is all zeros or all ones, like the stand-in scale of a norm without one."""
    try:
        return tensor.size <= 4096 and np.unique(values.value(tensor)).tolist() in ([0], [1])
    except Unknown:
        return False
