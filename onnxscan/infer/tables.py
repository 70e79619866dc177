"""Sizes at which a model would read past the end of a table of positions. Its shapes all fit, and yet it cannot run."""

import re
from contextlib import suppress

from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import ABSENT, CONSTANT, DATA, Graph, Operation, Origin, Tensor
from onnxscan.graph.signature import Role
from onnxscan.infer.given import has_given_value
from onnxscan.ops import values
from onnxscan.ops.entry import Moves, entry_of


def note_overrun(graph: Graph) -> None:
    """On the first op that does."""
    for op in graph.ops_where(lambda node: entry_of(node).positions_used or entry_of(node).rows_indexed):
        rule = entry_of(op.node).positions_used
        if graph.host_of(op) is op and not op.failed and (op.origin is DATA or op.inputs[0].origin is CONSTANT):
            with suppress(*NO_RESULT):
                needed, rows = rule(op) if rule else (0, 0)
                if needed <= rows:
                    needed, rows = _looked_up(graph, op)
                if needed > rows:
                    op.note("beyond_table", f"{op} needs {needed:,} positions, but has only {rows:,} to read from.")
                    graph.diagnostics.append(op.notes[-1])
                    return


def _looked_up(graph: Graph, op: Operation) -> tuple[int, int]:
    rule = entry_of(op.node).rows_indexed
    for index, (tensor, role) in enumerate(zip(op.inputs, op.roles, strict=True)):
        if rule and role is Role.OTHER and tensor is not ABSENT and tensor.dtype in dtypes.INTEGERS:
            rows = rule(op, index)
            if rows is not None and (needed := _positions(graph, tensor)) > rows:
                return needed, rows
    return 0, 0


def _positions(graph: Graph, indices: Tensor) -> int:
    """One more than the highest index, where that follows from the sizes."""
    if has_given_value(indices):
        return int(indices.cached.max(initial=-1)) + 1
    if indices.origin is Origin.SHAPE or (indices.origin is CONSTANT and indices.size == 1):
        positions = values.value(indices)
        return max(int(positions.max(initial=-1)) + 1, -int(positions.min(initial=0)))
    while indices.origin is DATA and indices.producer and entry_of(indices.producer.node).moves is Moves.ALL:
        indices = indices.producer.inputs[0]
    if indices not in graph.inputs or "position" not in indices.name.lower():
        return 0
    # Positions that are fed count on from the cache, whose length with the new tokens is that of the mask.
    masks = [tensor for tensor in graph.inputs if re.search(r"^(decoder_)?attention_mask$", tensor.name)]
    return max(tensor.shape[-1] for tensor in (indices, *masks[-1:]))
