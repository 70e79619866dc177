"""Weights that cannot be read, or whose values harm a run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding, one_for_each_code
from onnxscan.graph import dtypes
from onnxscan.graph.ir import CONSTANT, Graph, Operation, Tensor
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.graph.weights import Stored, WeightsUnavailable
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.idioms import adds_a_bias, before_preparation
from onnxscan.render.text import counted

FROM_THE_WEIGHTS = "nan_weights", "denormal_weights"
"""A gate on one of these makes it worth fetching the weights from the hub."""

_DENORMAL_SHARE = 0.01
"""A denormal factor can cost over a hundred cycles, and slows all 8 or 16 lanes of its vector."""
_CHUNK = 1 << 16
"""Elements. They stay in the cache between the passes over them."""
_LEARNED = (Role.WEIGHT, Role.BIAS, Role.AFFINE, Role.STATISTIC, Role.QUANTISER)
_USUAL_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_EXPORT_AGAIN = "Export the model again, from a checkpoint whose weights are finite."
_FILLING_IN = ("Where", "Pad", "Equal", "IsNaN", "ScatterND", "ScatterElements")
"""A lone NaN that only these read marks missing values on purpose."""
_MAY_BE_NAN = ("value", "replaced_value_float", "keys_floats", "values_floats", "default_float", "nodes_values")
"""Attributes in which a NaN marks missing values on purpose."""


class Oddities(NamedTuple):
    """How many values of each odd kind one tensor has."""

    nans: int
    infinities: int
    positive_infinities: int
    denormals: int


def harmful_weights(context: CheckContext) -> Iterator[Finding]:
    """Report weights that are missing, not finite or denormal.

    Each tensor is read once. One that cannot be read does not keep the others from being judged.
    """
    found: dict[Stored, Oddities] = {}
    unreadable, of_newer_types = [], []
    for stored in context.graph.model.stored():
        if stored.dtype in dtypes.FLOATS and not dtypes.can_be_read(stored.dtype):
            of_newer_types.append(dtypes.NAMES[stored.dtype])
        elif stored.dtype in dtypes.FLOATS or _holds_integers_inline(stored):
            try:
                found[stored] = _oddities_in(stored)
            except WeightsUnavailable as reason:
                unreadable.append(str(reason))
    if context.has_weights_on_the_hub:
        message = "The values of the weights are not checked, since they were not fetched from the hub."
        yield Finding(code="weights_not_read", message=message, fix="Add --fail-on nan_weights to fetch them.")
    elif cause := context.graph.model.why_weights_are_missing or next(iter(unreadable), None):
        fix = "Put the whole file of weights beside the model, for example with git lfs pull, or export it again."
        yield Finding(code="weights_missing", message=f"The weights cannot be read: {cause}.", fix=fix)
    if of_newer_types:
        message = f"The values of the weights are not checked, since this onnx cannot read {of_newer_types[0]}."
        yield Finding(code="weights_not_read", message=message, fix="Upgrade onnx.")
    yield from _not_finite(context.graph, found)
    yield from one_for_each_code(_nan_attributes(context.graph))
    yield from _denormal(context.graph, found)


def _holds_integers_inline(stored: Stored) -> bool:
    """Whether integers are stored inside the model's file, where only reading shows that they are all there."""
    return stored.dtype in dtypes.INTEGERS and dtypes.can_be_read(stored.dtype) and not stored.may_lie_outside


def _oddities_in(stored: Stored) -> Oddities:
    """Count a tensor's odd values. Shorter floats are widened before a CPU multiplies them, and are then normal."""
    nans = infinities = positive_infinities = denormals = 0
    for chunk in stored.chunks(_CHUNK):
        if stored.dtype in dtypes.FLOATS and not np.isfinite(chunk).all():
            nans += int(np.count_nonzero(np.isnan(chunk)))
            infinities += int(np.count_nonzero(np.isinf(chunk)))
            positive_infinities += int(np.count_nonzero(chunk == np.inf))
        if stored.dtype in (TensorProto.FLOAT, TensorProto.DOUBLE):
            is_tiny = np.abs(chunk) < np.finfo(chunk.dtype).smallest_normal
            denormals += int(np.count_nonzero(chunk[is_tiny])) if is_tiny.any() else 0
    return Oddities(nans, infinities, positive_infinities, denormals)


def _not_finite(graph: Graph, found: Mapping[Stored, Oddities]) -> Iterator[Finding]:
    odd = {stored: each for stored, each in found.items() if each.nans or each.infinities}
    if not odd:
        return
    readers: dict[Stored, list[str]] = defaultdict(list)
    for op in graph.every_op:
        for tensor, role in zip(op.inputs, op.roles, strict=False):
            stored = before_preparation(tensor).stored
            if stored and stored in odd and _is_harmed(graph, op, tensor, role, odd[stored]):
                readers[stored].append(op.node.name)
    if readers:
        nodes = tuple(dict.fromkeys(name for names in readers.values() for name in names))
        first = next(iter(readers))
        kind = "NaN or infinity" if any(odd[stored].infinities for stored in readers) else "NaN"
        share = f"{odd[first].nans + odd[first].infinities:,} of {counted(first.size, 'value')}"
        message = (
            f"The weights of {counted(len(nodes), 'node')} hold {kind}. "
            f"In {first.name}, which {nodes[0]} reads, it is {share}."
        )
        yield Finding(code="nan_weights", message=message, nodes=nodes, fix=_EXPORT_AGAIN)


def _is_harmed(graph: Graph, op: Operation, tensor: Tensor, role: Role, oddities: Oddities) -> bool:
    """Whether a tensor's odd values harm the op that reads it.

    An infinity does no harm in a mask, nor does a lone NaN that an operator such as Where fills in.
    """
    is_lone = tensor.type.known and tensor.size == 1
    if role in _LEARNED or kind_of(op) is Kind.DEQUANTISER or (op.key == "Mul" and not is_lone):
        return True
    if oddities.positive_infinities and (role is Role.TABLE or adds_a_bias(op)):  # Minus infinity may mask there.
        return True
    if op.origin is CONSTANT and not is_lone and op.key != "Where" and _becomes_a_weight(graph, op):
        return True
    return bool(oddities.nans) and not (is_lone and _only_fills_in(graph, op))


def _becomes_a_weight(graph: Graph, op: Operation) -> bool:
    """Whether an op's result ends up as a weight, as when three projections are joined, or in a weight norm."""
    for tensor in op.outputs:
        for reader in graph.readers.get(tensor, ()):
            if tensor in reader.given(*_LEARNED) or (reader.origin is CONSTANT and _becomes_a_weight(graph, reader)):
                return True
    return False


def _only_fills_in(graph: Graph, op: Operation) -> bool:
    """Whether a NaN that this op reads or makes ends up as a filler, perhaps after it was expanded or cast."""
    if op.key in _FILLING_IN:
        return True
    hands_it_on = (entry_of(op.node).moves or op.key == "ConstantOfShape") and op.output not in graph.outputs
    return bool(hands_it_on) and all(_only_fills_in(graph, reader) for reader in graph.readers.get(op.output, ()))


def _nan_attributes(graph: Graph) -> Iterator[Finding]:
    """Report NaN in attributes, where the models of classical machine learning keep their weights."""
    for op in graph.ops_where(lambda node: _attribute_with_nan(node) is not None):
        if op.key != "ConstantOfShape" or not _only_fills_in(graph, op):
            message = f"The attribute {_attribute_with_nan(op.node)} of {op} holds NaN."
            yield Finding(code="nan_weights", message=message, nodes=(op.node.name,), fix=_EXPORT_AGAIN)


def _attribute_with_nan(node: Node) -> str | None:
    for attribute in node.config.proto.attribute:
        if node.key == "ConstantOfShape" and attribute.t.data_type in _USUAL_FLOATS:
            with suppress(ValueError, TypeError):  # A damaged node has a finding of its own.
                return attribute.name if np.isnan(numpy_helper.to_array(attribute.t)).any() else None
        if attribute.name not in _MAY_BE_NAN and np.isnan([attribute.f, *attribute.floats]).any():
            return str(attribute.name)
    return None


def _denormal(graph: Graph, found: Mapping[Stored, Oddities]) -> Iterator[Finding]:
    shares = {stored: each.denormals / stored.size for stored, each in found.items() if each.denormals}
    layers: dict[str, float] = {}
    for op in [each for each in graph.every_op if each.origin is not CONSTANT]:
        for stored in filter(None, (before_preparation(weight).stored for weight in op.given(Role.WEIGHT))):
            if shares.get(stored, 0) >= _DENORMAL_SHARE:
                layers[op.node.name] = max(shares[stored], layers.get(op.node.name, 0))
    if layers:
        worst = sorted(layers, key=layers.__getitem__, reverse=True)
        message = (
            f"Denormal weights can slow {counted(len(layers), 'layer')} many times over on some CPUs. "
            f"In {worst[0]}, {layers[worst[0]]:.0%} of the weights are denormal."
        )
        fix = 'Set the session option "session.set_denormal_as_zero" to "1", or save those weights as zeros.'
        yield Finding(code="denormal_weights", message=message, nodes=tuple(worst), fix=fix)
