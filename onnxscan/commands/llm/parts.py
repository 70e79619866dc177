"""Tell the attention, the MLPs and the head of a pass apart, by the graph and not by names."""

from collections.abc import Iterator
from typing import TypeAlias

from onnxscan.commands.llm.stage import ForwardPass
from onnxscan.graph.dtypes import FLOATS
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, kind_of

PARTS = ATTENTION, MLP, HEAD, REST = "attention", "mlp", "head", "rest"


Readers: TypeAlias = dict[Operation, list[Operation]]


def parts_of(found: ForwardPass, is_decoder: bool) -> dict[Operation, str]:
    """Tell which part each op belongs to. An op that is left out belongs to the rest."""
    multiplying = set(found.matmuls)
    pending = list(mixing_tokens(found))
    readers = _readers(found)
    has_head = is_decoder and "hidden" not in found.result.name
    parts = dict.fromkeys(found.matmuls[-1:] if has_head else [], HEAD) | dict.fromkeys(pending, ATTENTION)
    while pending:  # Up to the matmul that projects the result.
        for op in readers.get(pending.pop(), ()):
            if op not in parts:
                parts[op] = ATTENTION
                if op not in multiplying:
                    pending.append(op)
    parts |= {op: ATTENTION for op in found.matmuls if op not in readers}  # It only fills a cache.
    _spread_back(readers, parts, ATTENTION)
    parts |= {op: MLP for op in found.matmuls if op not in parts and kind_of(op) is not Kind.CONVOLUTION}
    _spread_back(readers, parts, MLP)
    return parts


def mixing_tokens(found: ForwardPass) -> Iterator[Operation]:
    """Yield the attentions, the matmuls of two activations, and the recurrences that replace them in a hybrid."""
    multiplying = set(found.matmuls)
    caches = {found.inputs[port.name] for port in found.stage.caches}
    activations: set[Tensor] = {tensor for tensor in found.graph.inputs if tensor.dtype in FLOATS}
    for op in found.graph.ops:
        factors = [tensor for tensor in op.contents_read if tensor in activations]
        if op in multiplying:
            has_activation_as_weight = len(factors) > 1 and any(x in activations for x in op.given(Role.WEIGHT))
            if kind_of(op) is Kind.ATTENTION or has_activation_as_weight or not caches.isdisjoint(factors):
                yield op
        if op in multiplying or factors:
            activations.update(tensor for tensor in op.outputs if tensor.dtype in FLOATS or op in multiplying)


def _readers(found: ForwardPass) -> Readers:
    """Map each op on the way to the result, the last first, to those of them that read it."""
    result = found.result
    while result.same_as:  # An If only hands on the result of its branch.
        result = result.same_as
    readers: Readers = {}
    for op in reversed(found.graph.ops):
        later = [reader for x in op.outputs for reader in found.graph.readers.get(x, ()) if reader in readers]
        if not op.free and (later or result in op.outputs):
            readers[op] = later
    return readers


def _spread_back(readers: Readers, parts: dict[Operation, str], part: str) -> None:
    """Give a part the ops that only it reads. That ends at the residual stream, which the next block reads too."""
    for op, later in readers.items():
        if op not in parts and later and all(parts.get(reader) == part for reader in later):
            parts[op] = part
