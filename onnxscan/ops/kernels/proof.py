"""The tensors whose shapes onnxruntime knows before a run. It reuses a buffer only for a tensor of the same shape."""

from collections.abc import Hashable, Sequence

from onnxscan.graph.ir import Tensor
from onnxscan.graph.signature import Role
from onnxscan.graph.types import declared_dims
from onnxscan.ops.entry import Kind
from onnxscan.ops.kernels.draft import Draft, Kernel, open_axes

_CALCULATE_SIZES = ("Resize", "Upsample", "Pad", "Slice", "Split", "Concat", "DepthToSpace", "SpaceToDepth", "Tile")


def known_shapes(draft: Draft, order: Sequence[Kernel]) -> dict[Tensor, Hashable]:
    """Its inference passes a named size on, but does not calculate with one."""
    graph = draft.graph
    only_the_batch_is_open = open_axes(graph) <= {0}
    known: dict[Tensor, Hashable] = {tensor: tensor.form.dims for tensor in graph.inputs if _is_named(draft, tensor)}
    for kernel in order:
        follows = all(tensor in known for tensor in draft.varying(kernel))
        if draft.has_open_sizes and follows:
            follows = _passes_names_on(draft, kernel, only_the_batch_is_open)
        for tensor in kernel.writes:
            if follows or not draft.has_open_sizes or _is_named(draft, tensor):
                known[tensor] = tensor.form.dims
    return known


def _is_named(draft: Draft, tensor: Tensor) -> bool:
    """Whether the file gives each axis a size or a name."""
    declared = draft.graph.model.body.declared.get(tensor.name)
    dims = None if declared is None else declared_dims(declared)
    return dims is not None and None not in dims and not any("unk__" in str(dim) for dim in dims)


def _passes_names_on(draft: Draft, kernel: Kernel, only_the_batch_is_open: bool) -> bool:
    if not kernel.ops:
        return True
    if not all(map(draft.is_constant, kernel.lead.given(Role.CONTROL))) or kernel.name == "Reshape":
        return False
    calculates = kernel.kind in (Kind.CONVOLUTION, Kind.POOL) or kernel.name in _CALCULATE_SIZES
    return only_the_batch_is_open or not calculates
