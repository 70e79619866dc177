"""The tensors whose shapes onnxruntime knows before a run. It reuses a buffer only for a tensor of the same shape."""

from collections.abc import Hashable, Sequence
from contextlib import suppress

from onnxscan.backends.kernels.fused_graph import FusedGraph, Kernel, open_axes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.graph.types import declared_dims
from onnxscan.ops import values
from onnxscan.ops.entry import Kind

_CALCULATE_SIZES = ("Resize", "Upsample", "Pad", "Slice", "Split", "Concat", "DepthToSpace", "SpaceToDepth", "Tile")


def static_shapes(fused: FusedGraph, order: Sequence[Kernel]) -> dict[Tensor, Hashable]:
    """Its inference passes a named size on, but does not calculate with one."""
    graph = fused.graph
    axes = open_axes(graph)
    open_sizes = {size for x in graph.inputs for axis, size in enumerate(x.type.dims or ()) if axis in axes}
    known: dict[Tensor, Hashable] = {tensor: tensor.type.dims for tensor in graph.inputs if _is_named(fused, tensor)}
    for kernel in order:
        follows = all(tensor in known for tensor in fused.varying(kernel))
        if fused.has_open_sizes and follows:
            follows = _passes_names_on(fused, kernel, axes, open_sizes)
        for tensor in kernel.writes:
            if follows or not fused.has_open_sizes or _is_named(fused, tensor):
                known[tensor] = tensor.type.dims
    return known


def _is_named(fused: FusedGraph, tensor: Tensor) -> bool:
    """Whether the file gives each axis a size or a name."""
    declared = fused.graph.model.body.declared.get(tensor.name)
    dims = None if declared is None else declared_dims(declared)
    return dims is not None and None not in dims and not any("unk__" in str(dim) for dim in dims)


def _passes_names_on(fused: FusedGraph, kernel: Kernel, axes: set[int], open_sizes: set[int | None]) -> bool:
    """A tensor whose shape is known has an open axis only where it has the size of an input's open axis."""
    if not kernel.ops:
        return True
    if not all(map(fused.is_constant, kernel.lead.given(Role.CONTROL))):
        return False
    if kernel.name == "Reshape":
        return _copies_open_axes(kernel.lead, axes)
    if axes <= {0}:
        return True
    if kernel.name in _CALCULATE_SIZES:
        pairs = zip(kernel.lead.inputs[0].type.dims or (), kernel.lead.output.type.dims or (), strict=False)
        return not any(before != after and before in open_sizes for before, after in pairs)
    return kernel.kind not in (Kind.CONVOLUTION, Kind.POOL)


def _copies_open_axes(reshape: Operation, axes: set[int]) -> bool:
    """A 0 in the new shape stands for the old size, with its name."""
    with suppress(*NO_RESULT):
        wanted = values.integers(reshape.input("shape")) or []
        return all(wanted[axis : axis + 1] == [0] for axis in axes)
    return False
