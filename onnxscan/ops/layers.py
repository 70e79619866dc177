"""The usual layers, by the operators that exporters write for them."""

from collections.abc import Sequence

from onnxscan.graph.ir import CONSTANT, Operation
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, kind_of

_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Pow", "Cast"}
_NORM = {*_ARITHMETIC, "ReduceMean", "Sqrt", "Reciprocal", "Transpose"}


def layer_of(ops: Sequence[Operation], is_leaf: bool) -> str | None:
    """From those of a module's own ops that cost something. A module with children can only be an attention."""
    names = {op.key for op in ops}
    kinds, matmul = list(map(kind_of, ops)), Kind.MATMUL
    matmuls = [op for op, kind in zip(ops, kinds, strict=True) if kind is matmul]
    weighted = [op for op in matmuls if any(tensor.origin is CONSTANT for tensor in op.given(Role.WEIGHT))]
    if "Softmax" in names and len(matmuls) - len(weighted) == 2:
        return "Attention"
    if Kind.ATTENTION in kinds and (len(names) > 2 or not is_leaf):
        return "Attention"
    if not is_leaf:
        return None
    if weighted and matmuls == weighted and names - {matmuls[0].key} <= {"Add", "Transpose"}:
        return "Linear" if len({op.given(Role.WEIGHT)[-1] for op in weighted}) == 1 else None
    if {"ReduceMean", "Sqrt"} <= names <= _NORM:
        return "LayerNorm" if "Sub" in names else "RMSNorm"
    is_exact, is_approximate = names - _ARITHMETIC == {"Erf"}, names - _ARITHMETIC == {"Tanh"} and len(ops) >= 7
    return "GELU" if "Mul" in names and (is_exact or is_approximate) else None
