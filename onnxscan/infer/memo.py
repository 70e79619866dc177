"""Remember what each kind of node gave, so that its rules run once however often it recurs, at any input size.

A TensorKey is all that a rule can see of a tensor: its type, its origin and, if it is tiny, its values. Equal keys
are one object. So a node's config and the keys of its inputs are quick to look up.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np
from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import ABSENT, CONSTANT, DATA, Operation, Origin, Shape, Tensor, TensorType
from onnxscan.graph.limits import MAX_RANK
from onnxscan.graph.signature import Signature
from onnxscan.graph.weights import Array, Stored
from onnxscan.infer.given import has_given_value
from onnxscan.ops import values
from onnxscan.ops.entry import Operator
from onnxscan.ops.onnx_shapes import may_hold_sizes

_MOST_CACHED = 100_000
"""A model that is evaluated at thousands of sizes starts afresh here, so that memory stays bounded."""


@dataclass(eq=False, repr=False, slots=True)
class TensorKey:
    type: TensorType
    after_gap: bool
    value: Array | None


@dataclass(eq=False, repr=False, slots=True)
class CachedOutputs:
    signature: Signature
    origin: Origin
    keys: list[TensorKey]
    """One for each output."""


class Memo:
    def __init__(self) -> None:
        self.outputs: dict[Hashable, CachedOutputs] = {}
        self._tensor_keys: dict[Hashable, TensorKey] = {}
        self._stored: dict[Hashable, TensorKey] = {}

    def describe(self, tensor: Tensor) -> TensorKey:
        """Give the tensor its key."""
        if has_given_value(tensor):  # What follows from it is computed for each node, so no other tensor is like it.
            tensor.key = tensor_key = TensorKey(tensor.type, tensor.after_gap, None)
            return tensor_key
        value = tensor.cached
        if not isinstance(value, np.ndarray) or value.dtype == object or not _is_tiny(tensor.dtype, value.shape):
            value = None
        key = tensor.type, tensor.origin, tensor.after_gap, None if value is None else value.tobytes()
        if key not in self._tensor_keys:
            self._tensor_keys[key] = TensorKey(tensor.type, tensor.after_gap, value)
        tensor_key = self._tensor_keys[key]
        if tensor is not ABSENT:
            tensor.key = tensor_key
        return tensor_key

    def stored_tensor(self, name: str, stored: Stored) -> Tensor:
        """Tiny values are decoded once for all tensors that hold the same bytes."""
        tiny = _is_tiny(stored.dtype, stored.shape)
        content: Hashable = None
        if tiny:
            content = stored.proto.raw_data if isinstance(stored.proto, TensorProto) else None
            content = content or stored
        key = stored.dtype, stored.shape, content
        if (tensor_key := self._stored.get(key)) is None:
            first = Tensor(name, TensorType(stored.dtype, stored.shape), CONSTANT, stored=stored)
            if tiny:
                with suppress(Unknown):
                    values.value(first)
            tensor_key = self._stored[key] = self.describe(first)
        return Tensor(name, tensor_key.type, CONSTANT, None, tensor_key, tensor_key.value, False, stored)

    def remember(self, key: Hashable, op: Operation, entry: Operator) -> None:
        """Keep the outputs of an op that its rules have just been run on, if it follows from the key alone."""
        if op.notes or not entry.reusable or not _keys_suffice(op) or any(map(has_given_value, op.inputs)):
            return
        if op.origin is not DATA and entry.evaluate and all(map(_has_value, op.contents_read)):
            output = op.output
            if output.type.kind == "tensor" and output.type.known and _is_tiny(output.dtype, output.shape):
                with suppress(Unknown):
                    output.cached = values.computed(output, [tensor.cached for tensor in op.contents_read])
        if len(self.outputs) >= _MOST_CACHED:
            self.outputs.clear()
            self._tensor_keys.clear()
        tensor_keys = [self.describe(tensor) for tensor in op.outputs]
        op.memo_key = self.outputs[key] = CachedOutputs(op.signature, op.origin, tensor_keys)


def _is_tiny(dtype: int, shape: Shape) -> bool:
    """As large as a shape may be, or a single number of any type."""
    return prod(shape) <= (MAX_RANK if dtype in dtypes.INTEGERS else 1)


def _has_value(tensor: Tensor) -> bool:
    return tensor is ABSENT or (isinstance(tensor.key, TensorKey) and tensor.key.value is not None)


def _keys_suffice(op: Operation) -> bool:
    """False if a rule may have read values that can be computed, but are not in the keys."""
    for tensor, declared in zip(op.inputs, op.signature.spread(len(op.inputs)), strict=True):
        may_be_read = declared.inspected or may_hold_sizes(tensor)
        if may_be_read and tensor.origin is not DATA and not _has_value(tensor):
            return False
    return True
