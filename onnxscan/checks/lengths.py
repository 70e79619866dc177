"""Nodes that need a length which the data decide, as a TopK does after a threshold."""

from collections.abc import Callable
from contextlib import suppress
from math import prod

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph, Operation, Tensor
from onnxscan.infer.inference import certain_ops
from onnxscan.ops import values
from onnxscan.render.text import counted

_FILTERS = "NonZero", "NonMaxSuppression", "Compress", "Unique"


def needs_for_a_length(graph: Graph) -> dict[Operation, str]:
    """Map each such op to its need, such as "at least 10 elements".

    One inside an If may be guarded, and is left out.
    """
    if not graph.ops_where(lambda node: node.key in _FILTERS):
        return {}
    filtered: set[Tensor] = set()
    needs = {}
    for op in certain_ops(graph):
        is_filtered = bool(op.inputs) and op.inputs[0] in filtered and not op.inputs[0].type.known
        if is_filtered and op.key in _NEEDS:
            with suppress(*NO_RESULT):
                if need := _NEEDS[op.key](op):
                    needs[op] = need
        if op.key in _FILTERS or not filtered.isdisjoint(op.inputs):
            filtered.update(op.outputs)
    return needs


def _is_open(op: Operation, axis: int) -> bool:
    return op.inputs[0].dims[axis] is None


def _at_least(count: int) -> str | None:
    return f"at least {counted(count, 'element')}" if count > 0 else None


def _top_k(op: Operation) -> str | None:
    k = op.attributes.integer("k") if "k" in op.attributes else values.integers(op.inputs[1])[0]
    return _at_least(k) if _is_open(op, op.attributes.integer("axis", -1)) else None


def _gather(op: Operation) -> str | None:
    indices = values.integers(op.inputs[1])
    reach = max((index + 1 if index >= 0 else -index for index in indices), default=0)
    return _at_least(reach) if _is_open(op, op.attributes.integer("axis", 0)) else None


def _search(op: Operation) -> str | None:
    return _at_least(1) if _is_open(op, op.attributes.integer("axis", 0)) else None


def _reshape(op: Operation) -> str | None:
    target = values.integers(op.input("shape"))
    return f"exactly {counted(prod(target), 'element')}" if min(target, default=1) > 0 else None


def _squeeze(op: Operation) -> str | None:
    return "exactly 1 element" if any(_is_open(op, axis) for axis in values.operand(op, "axes")) else None


def _split(op: Operation) -> str | None:
    total = sum(values.operand(op, "split"))
    return f"exactly {counted(total, 'element')}" if total and _is_open(op, op.attributes.integer("axis", 0)) else None


_NEEDS: dict[str, Callable[[Operation], str | None]] = {
    "TopK": _top_k,
    "Gather": _gather,
    "ArgMax": _search,
    "ArgMin": _search,
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Split": _split,
}
