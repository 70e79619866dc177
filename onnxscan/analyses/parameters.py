"""Which stored tensors hold learned values, and which op each is counted on."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from onnxscan.analyses.uses import Use, trace_uses
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT, Unknown
from onnxscan.graph.ir import Graph, Operation, Tensor
from onnxscan.graph.model import Model
from onnxscan.graph.weights import Stored
from onnxscan.ops import idioms, values
from onnxscan.ops.entry import entry_of
from onnxscan.ops.layout import PACKED_TYPES, unpacked_size

_LEARNED_NAME = re.compile(r"(^|[._/])(weight|bias|gamma|beta)$")
_TORCH_CONSTANT = re.compile(r"/Constant(_\d+)?_output_0$")
"""onnxruntime's optimiser turns Constant nodes into initializers of the same name."""
_TORCH_NAME = re.compile(r"val_\d+$|/.*_output_0$")


class OwnedWeight(NamedTuple):
    """A stored tensor that adds to the model's size."""

    tensor: Tensor | None
    """None for the numbers that a node keeps in attributes."""
    owner: Operation
    params: int
    buffers: int
    nbytes: int


class ParameterCount(NamedTuple):
    params: int = 0
    buffers: int = 0
    nbytes: int = 0


def add_weights(held: Sequence[OwnedWeight | ParameterCount]) -> ParameterCount:
    return ParameterCount(sum(x.params for x in held), sum(x.buffers for x in held), sum(x.nbytes for x in held))


def owned_weights(graph: Graph) -> list[OwnedWeight]:
    uses, users = trace_uses(graph)
    from_torch = _is_from_torch(graph.model)
    packed = _packed(graph)
    found: dict[object, OwnedWeight] = {}
    for tensor, use in uses.items():
        stored = tensor.stored or idioms.stored_behind(tensor)
        if stored is None or stored.dtype not in dtypes.BITS or (stored.shape and min(stored.shape) < 0):
            continue
        user = users[tensor]
        params = buffers = 0
        if use is Use.BUFFER:
            buffers = stored.size
        elif use >= Use.OPERAND and _is_learned(graph, tensor, stored, use, user, from_torch):
            params = packed.get(tensor, stored.size)
        elif use is not Use.QUANTISER or stored.size <= 1:
            continue
        # A loop's body may be walked many times, and its tensors count once.
        identity = tensor.producer.node if tensor.producer and not tensor.stored else stored
        found[identity] = OwnedWeight(tensor, graph.host_of(user), params, buffers, stored.nbytes)
    for op in graph.ops_where(lambda node: entry_of(node).held):
        if rule := entry_of(op.node).held:
            with suppress(*NO_RESULT):
                held = rule(op)
                found[op.node] = OwnedWeight(None, graph.host_of(op), held.params, 0, held.nbytes)
    return list(found.values())


def _packed(graph: Graph) -> dict[Tensor, int]:
    """The weights in each tensor whose bytes are unpacked, also where it is first reshaped, cut or joined."""
    found: dict[Tensor, int] = {}
    for reader in graph.ops_where(lambda node: entry_of(node).unpacked_size):
        for given in reader.inputs:
            if given.dtype not in PACKED_TYPES or not given.type.known or not given.size:
                continue
            weights, pending, seen = unpacked_size(given, reader), [given], {given}
            while pending:
                tensor = pending.pop()
                if tensor.dtype == given.dtype and tensor.type.known:
                    found[tensor] = max(found.get(tensor, 0), tensor.size * weights // given.size)
                    if tensor.producer and entry_of(tensor.producer.node).moves:
                        pending += [source for source in tensor.producer.inputs if source not in seen]
                        seen.update(tensor.producer.inputs)
    return found


def _is_from_torch(model: Model) -> bool:
    """Whether PyTorch wrote the parameters as initializers. A quantiser signs the file itself, but keeps the names."""
    names_read = chain.from_iterable(node.inputs for node in model.body.nodes)
    written = model.proto.producer_name == "pytorch" or any(map(_TORCH_NAME.match, names_read))
    return written and any(
        stored.dtype in dtypes.FLOATS and stored.size > 1 and not _TORCH_CONSTANT.search(name)
        for name, stored in model.body.initializers.items()
    )


def _is_learned(graph: Graph, tensor: Tensor, stored: Stored, use: Use, user: Operation, from_torch: bool) -> bool:
    if not stored.shape:
        return False
    if use is Use.WEIGHT:  # An int64 that is worked on before it is multiplied is a position or an index.
        return stored.dtype != TensorProto.INT64 or user in graph.readers.get(tensor, ())
    if stored.dtype not in dtypes.FLOATS:
        return False
    if from_torch and use < Use.TABLE and _is_torchs_own(tensor, stored):
        return False
    if use is Use.OPERAND and stored.size == 1:
        return idioms.adds_a_bias(user) or bool(_LEARNED_NAME.search(stored.name))
    return True


def _is_torchs_own(tensor: Tensor, stored: Stored) -> bool:
    """PyTorch writes every parameter as an initializer, and what it makes up itself as a Constant or a `val_7`."""
    if stored.in_node or _TORCH_CONSTANT.search(tensor.name):
        return True
    return bool(_TORCH_NAME.match(tensor.name)) and _is_plain(tensor)


def _is_plain(tensor: Tensor) -> bool:
    """Whether a small tensor is all zeros or all ones, like the stand-in scale of a norm without one."""
    try:
        return tensor.size <= 4096 and np.unique(values.value(tensor)).tolist() in ([0], [1])
    except Unknown:
        return False
