"""What a runtime works out once while loading, and a reader may still expect among the figures."""

from collections.abc import Iterator
from contextlib import suppress

from onnxscan.findings import Finding
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, Graph, Operation
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import entry_of
from onnxscan.ops.idioms import is_filled_in


def folded_notes(graph: Graph) -> Iterator[Finding]:
    layers = graph.ops_where(lambda node: Role.WEIGHT in (each.role for each in entry_of(node).inputs.inputs))
    matmuls = {op.node: macs for op in layers if op.origin is CONSTANT and (macs := _macs(op))}
    if matmuls:
        first = next(iter(matmuls))
        which = f"Node {first.name} multiplies" if len(matmuls) == 1 else f"{len(matmuls):,} nodes multiply"
        message = (
            f"{which} only stored values, which a runtime does once while loading. "
            f"Those {sum(matmuls.values()):,} MACs are left out."
        )
        yield Finding(code="constant_products", nodes=(first.name,), message=message)
    filled = {
        tensor: op
        for op in layers
        for tensor in op.inputs[1:]
        if tensor.producer and is_filled_in(tensor) and tensor.type.known and tensor in op.given(Role.WEIGHT)
    }
    if filled:
        message = (
            f"{sum(tensor.size for tensor in filled):,} weights are not stored, but filled in by ConstantOfShape, "
            "and so are in neither the parameters nor the model size."
        )
        yield Finding(code="generated_weights", nodes=(next(iter(filled.values())).node.name,), message=message)


def _macs(op: Operation) -> int:
    rule = entry_of(op.node).cost
    if rule and not op.failed:
        with suppress(*NO_RESULT):
            return rule.apply(op).macs
    return 0
