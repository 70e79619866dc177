"""The kernels that a runtime would run, in order, and the tensors between them. Memory and time both read this."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation, Origin, Tensor, TensorType
from onnxscan.ops.kernels.draft import Draft, Kernel
from onnxscan.ops.kernels.proof import known_shapes

DTYPES = {"float32": TensorProto.FLOAT, "float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16}
"""What a model can be converted between."""


@dataclass(eq=False, repr=False)
class Plan:
    draft: Draft
    dtype: int | None = None
    """The type that float tensors are taken to have."""
    is_in_order: bool = False
    """Whether the file lists the nodes as the runtime runs them."""
    _sizes: dict[TensorType, int] = field(default_factory=dict)

    @cached_property
    def kernels(self) -> list[Kernel]:
        return list(self.draft.kernels) if self.is_in_order else _execution_order(self.draft)

    @cached_property
    def weights(self) -> list[Tensor]:
        """The constants that the kernels read, once all that can be computed from them has been."""
        draft = self.draft
        read = {tensor: None for kernel in self.kernels for tensor in kernel.reads if tensor not in draft.maker}
        return [tensor for tensor in read if tensor not in draft.graph.inputs]

    @cached_property
    def known_shapes(self) -> dict[Tensor, Hashable]:
        return known_shapes(self.draft, self.kernels)

    @cached_property
    def has_unknown_sizes(self) -> bool:
        tensors = (tensor for kernel in self.kernels for tensor in (*kernel.reads, *kernel.writes))
        return any(map(_is_unknown, {tensor.type for tensor in tensors}))

    def dtype_of(self, tensor: Tensor) -> int:
        return self.dtype if self.dtype and tensor.dtype in DTYPES.values() else tensor.dtype

    def nbytes(self, tensor: Tensor) -> int:
        """A tensor of unknown size takes 0, and `has_unknown_sizes` then says that the results are lower bounds."""
        size = self._sizes.get(tensor.type)
        if size is None:
            has_size = tensor.type.kind in ("tensor", "sequence") and not _is_unknown(tensor.type)
            size = dtypes.byte_count(self.dtype_of(tensor), tensor.size) if has_size and tensor.size else 0
            self._sizes[tensor.type] = size
        return size


def _is_unknown(tensor_type: TensorType) -> bool:
    if tensor_type.kind not in ("tensor", "sequence") or tensor_type.items == ():
        return False
    return not tensor_type.known or tensor_type.dtype not in dtypes.BITS


def _execution_order(draft: Draft) -> list[Kernel]:
    """onnxruntime goes back from the results, depth first, and takes the input that was made last first.

    Arithmetic on shapes has no kernel here, but leads to the tensors whose shapes it reads.
    """

    def number(step: Kernel | Operation) -> int:
        return step.number if isinstance(step, Kernel) else draft.places.get(step, 0)

    def before(step: Kernel | Operation) -> Iterator[Kernel | Operation]:
        for tensor in step.reads if isinstance(step, Kernel) else step.inputs:
            if tensor in draft.maker:
                yield draft.maker[tensor]
            elif tensor.origin is Origin.SHAPE and tensor.producer and draft.has_open_sizes:
                yield tensor.producer

    last = [kernel for kernel in draft.kernels if not any(draft.readers.get(tensor) for tensor in kernel.writes)]
    pending: list[tuple[Kernel | Operation, bool]] = [(kernel, False) for kernel in sorted(last, key=number)]
    order, seen = [], set()
    while pending:
        step, is_ready = pending.pop()
        if is_ready and isinstance(step, Kernel):
            order.append(step)
        elif step not in seen:
            seen.add(step)
            pending.append((step, True))
            pending += [(earlier, False) for earlier in sorted(before(step), key=number) if earlier not in seen]
    return order
