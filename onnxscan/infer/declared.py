"""Shapes stored in the file. They go stale, so they are used only for unknown operators, and only where they fit."""

from collections.abc import Mapping

from onnx import TypeProto

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Dims, Form, Op, Origin
from onnxscan.graph.types import Declared, contradicts, declared_dims, form_of
from onnxscan.infer.inputs import Sizes
from onnxscan.infer.symbols import solve


def stored_forms(op: Op, types: Mapping[str, TypeProto], sizes: Sizes) -> list[Form]:
    symbols = dict(sizes.symbols)
    sources = [tensor for tensor in op.inputs if tensor.origin is not Origin.CONSTANT]
    for tensor in sources:
        stored = declared_dims(types[tensor.name]) if tensor.name in types else None
        if contradicts(stored, tensor.form.dims) or (stored is None and sizes.overridden):
            raise Unknown
        for dim, size in zip(stored or (), tensor.form.dims or (), strict=False):
            if isinstance(dim, str) and size is not None:
                symbols[dim] = size
    forms = []
    for name in op.node.outputs:
        form = form_of(types[name]) if name in types else Form()
        stored = declared_dims(types[name]) if name in types else None
        if stored and sources and sizes.symbols and _is_frozen(stored, sources[0].form.dims):
            form = form._replace(dims=None)
        elif stored:
            form = form._replace(dims=tuple(solve(dim, symbols) if isinstance(dim, str) else dim for dim in stored))
        forms.append(form)
    return forms


def _is_frozen(stored: Declared, source: Dims | None) -> bool:
    """In a model with open sizes, a shape of plain numbers with another batch size is that of the export's example."""
    if not source or not all(isinstance(dim, int) for dim in stored):
        return False
    return source[0] != stored[0]
