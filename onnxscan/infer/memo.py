"""Remember what each kind of node gave, so that its rules run once however often it recurs, at any input size.

A Fact is all that a rule can see of a tensor: its form, its origin and, if it is tiny, its values. Equal facts are
one object. So a node's setup and the facts of its inputs make a key that is quick to look up.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np
from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import ABSENT, CONSTANT, DATA, Form, Op, Origin, Shape, Tensor
from onnxscan.graph.limits import MAX_RANK
from onnxscan.graph.signature import Signature
from onnxscan.graph.weights import Array, Stored
from onnxscan.infer.given import has_given_value
from onnxscan.ops import values
from onnxscan.ops.entry import Operator
from onnxscan.ops.onnx_shapes import may_hold_sizes

_MOST_OUTCOMES = 100_000
"""A model that is evaluated at thousands of sizes starts afresh here, so that memory stays bounded."""


@dataclass(eq=False, repr=False, slots=True)
class Fact:
    form: Form
    after_gap: bool
    value: Array | None


@dataclass(eq=False, repr=False, slots=True)
class Outcome:
    signature: Signature
    origin: Origin
    facts: list[Fact]
    """One for each output."""


class Memo:
    def __init__(self) -> None:
        self.outcomes: dict[Hashable, Outcome] = {}
        self._facts: dict[Hashable, Fact] = {}
        self._stored: dict[Hashable, Fact] = {}

    def describe(self, tensor: Tensor) -> Fact:
        """Give the tensor its fact."""
        if has_given_value(tensor):  # What follows from it is computed for each node, so no other tensor is like it.
            tensor.fact = fact = Fact(tensor.form, tensor.after_gap, None)
            return fact
        value = tensor.cached
        if not isinstance(value, np.ndarray) or value.dtype == object or not _is_tiny(tensor.dtype, value.shape):
            value = None
        key = tensor.form, tensor.origin, tensor.after_gap, None if value is None else value.tobytes()
        if key not in self._facts:
            self._facts[key] = Fact(tensor.form, tensor.after_gap, value)
        fact = self._facts[key]
        if tensor is not ABSENT:
            tensor.fact = fact
        return fact

    def stored_tensor(self, name: str, stored: Stored) -> Tensor:
        """Tiny values are decoded once for all tensors that hold the same bytes."""
        tiny = _is_tiny(stored.dtype, stored.shape)
        content: Hashable = None
        if tiny:
            content = stored.proto.raw_data if isinstance(stored.proto, TensorProto) else None
            content = content or stored
        key = stored.dtype, stored.shape, content
        if (fact := self._stored.get(key)) is None:
            first = Tensor(name, Form(stored.dtype, stored.shape), CONSTANT, stored=stored)
            if tiny:
                with suppress(Unknown):
                    values.value(first)
            fact = self._stored[key] = self.describe(first)
        return Tensor(name, fact.form, CONSTANT, None, fact, fact.value, False, stored)

    def remember(self, key: Hashable, op: Op, entry: Operator) -> None:
        """Keep the outcome of an op that its rules have just been run on, if it follows from the key alone."""
        if op.notes or not entry.reusable or not _facts_suffice(op) or any(map(has_given_value, op.inputs)):
            return
        if op.origin is not DATA and entry.evaluate and all(map(_has_value, op.contents_read)):
            output = op.output
            if output.form.kind == "tensor" and output.form.known and _is_tiny(output.dtype, output.shape):
                with suppress(Unknown):
                    output.cached = values.computed(output, [tensor.cached for tensor in op.contents_read])
        if len(self.outcomes) >= _MOST_OUTCOMES:
            self.outcomes.clear()
            self._facts.clear()
        facts = [self.describe(tensor) for tensor in op.outputs]
        op.likeness = self.outcomes[key] = Outcome(op.signature, op.origin, facts)


def _is_tiny(dtype: int, shape: Shape) -> bool:
    """As large as a shape may be, or a single number of any type."""
    return prod(shape) <= (MAX_RANK if dtype in dtypes.INTEGERS else 1)


def _has_value(tensor: Tensor) -> bool:
    return tensor is ABSENT or (isinstance(tensor.fact, Fact) and tensor.fact.value is not None)


def _facts_suffice(op: Op) -> bool:
    """False if a rule may have read values that can be computed, but are not in the facts."""
    for tensor, declared in zip(op.inputs, op.signature.spread(len(op.inputs)), strict=True):
        may_be_read = declared.inspected or may_hold_sizes(tensor)
        if may_be_read and tensor.origin is not DATA and not _has_value(tensor):
            return False
    return True
