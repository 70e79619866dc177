"""Shapes stored in the file. They go stale, so they are used only for unknown operators, and only where they fit."""

from collections.abc import Mapping

from onnx import TypeProto

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Dims, Operation, Origin, TensorType
from onnxscan.graph.types import Declared, contradicts, declared_dims, tensor_type_of
from onnxscan.infer.inputs import Sizes
from onnxscan.infer.symbols import solve


def stored_types(op: Operation, declared_types: Mapping[str, TypeProto], sizes: Sizes) -> list[TensorType]:
    symbols = dict(sizes.symbols)
    sources = [tensor for tensor in op.inputs if tensor.origin is not Origin.CONSTANT]
    for tensor in sources:
        stored = declared_dims(declared_types[tensor.name]) if tensor.name in declared_types else None
        if contradicts(stored, tensor.type.dims) or (stored is None and sizes.overridden):
            raise Unknown
        for dim, size in zip(stored or (), tensor.type.dims or (), strict=False):
            if isinstance(dim, str) and size is not None:
                symbols[dim] = size
    types = []
    for name in op.node.outputs:
        tensor_type = tensor_type_of(declared_types[name]) if name in declared_types else TensorType()
        stored = declared_dims(declared_types[name]) if name in declared_types else None
        if stored and sources and sizes.symbols and _is_frozen(stored, sources[0].type.dims):
            tensor_type = tensor_type._replace(dims=None)
        elif stored:
            tensor_type = tensor_type._replace(
                dims=tuple(solve(dim, symbols) if isinstance(dim, str) else dim for dim in stored)
            )
        types.append(tensor_type)
    return types


def _is_frozen(stored: Declared, source: Dims | None) -> bool:
    """In a model with open sizes, a shape of plain numbers with another batch size is that of the export's example."""
    if not source or not all(isinstance(dim, int) for dim in stored):
        return False
    return source[0] != stored[0]
