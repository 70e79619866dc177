"""The work of passes, and the sizes of a language model's weights and caches."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import prod

import numpy as np

from onnxscan.commands.llm.parts import PARTS, REST, parts_of
from onnxscan.commands.llm.stage import ForwardPass
from onnxscan.commands.llm.steps import added
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, Operation, Tensor
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.traffic import operands
from onnxscan.report.llm import Phase, Work
from onnxscan.runtime.ports import Port, Position

_FIGURES = 3
"""MACs, FLOPs and bytes."""


def counts_of(found: ForwardPass, is_decoder: bool = True) -> list[int]:
    """Count a pass into one flat list: the MACs, FLOPs and bytes of the first part, then those of the next."""
    parts = parts_of(found, is_decoder)
    sums = {part: [0] * _FIGURES for part in PARTS}
    for node, op in found.graph.last_visits.items():
        if work := found.costs.of_nodes[node]:
            figures = work.macs, work.flops, work.bytes_moved and work.bytes_moved - _never_unpacked(op)
            part = parts.get(op, REST)
            sums[part] = [before + figure for before, figure in zip(sums[part], figures, strict=True)]
    return [figure for part in PARTS for figure in sums[part]]


def _never_unpacked(op: Operation) -> int:
    """Count the bytes that a matmul saves by reading QDQ weights as stored, and not as the graph's floats."""
    saved = 0
    with suppress(*NO_RESULT):
        if kind_of(op) is Kind.MATMUL:
            for tensor in operands(op):
                if dequantiser := _dequantiser_of(tensor):
                    saved += tensor.nbytes - sum(stored.nbytes for stored in operands(dequantiser))
    return saved * (op.repeat or 0)


def _dequantiser_of(tensor: Tensor) -> Operation | None:
    maker = tensor.producer
    return maker if maker and tensor.origin is CONSTANT and kind_of(maker) is Kind.DEQUANTISER else None


def as_phase(*passes: Sequence[int]) -> Phase:
    """Add up the counts of these passes into one phase."""
    counts = added(passes)
    parts = {part: Work(*counts[place * _FIGURES :][:_FIGURES]) for place, part in enumerate(PARTS)}
    macs, flops, bytes_moved = (sum(counts[place::_FIGURES]) for place in range(_FIGURES))
    return Phase(macs, flops, bytes_moved, parts)


def embedding_copies(prefill: ForwardPass, passes: Iterable[ForwardPass]) -> list[int]:
    """List the parameters of each further copy of the largest table that has a row or a column for every token."""
    vocabulary = (prefill.result.type.dims or (None,))[-1]
    owned_weights = [held for each in passes for held in each.evaluation.structure.owned_weights]
    tables = [
        x.params
        for x in owned_weights
        if x.tensor and len(dims := x.tensor.type.dims or ()) == 2 and vocabulary in dims
    ]
    return [size for size in tables if size == max(tables)][1:]


def bytes_of(ports: Iterable[Port], at: Position) -> int:
    return sum(prod(port.shape_at(at)) * np.dtype(port.dtype).itemsize for port in ports)
