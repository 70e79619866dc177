"""The kernels that a runtime would run, in order, and the tensors between them. Memory and time both read this."""

from collections.abc import Iterator
from functools import cached_property

from onnx import TensorProto

from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph, Kernel
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation, Origin, Tensor, TensorType

FLOAT_TYPES = {"float32": TensorProto.FLOAT, "float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16}
"""What a model can be converted between."""


class TensorSizes:
    def __init__(self, float_type: int | None) -> None:
        """`float_type` is the type that float tensors are taken to have."""
        self._float_type = float_type
        self._sizes: dict[TensorType, int] = {}

    def dtype_of(self, tensor: Tensor) -> int:
        return self._float_type if self._float_type and tensor.dtype in FLOAT_TYPES.values() else tensor.dtype

    def nbytes(self, tensor: Tensor) -> int:
        """A tensor of unknown size takes 0, and a plan's `has_unknown_sizes` then marks the results as lower bounds."""
        size = self._sizes.get(tensor.type)
        if size is None:
            has_size = tensor.type.kind in ("tensor", "sequence") and not _is_unknown(tensor.type)
            size = dtypes.byte_count(self.dtype_of(tensor), tensor.size) if has_size and tensor.size else 0
            self._sizes[tensor.type] = size
        return size


class Plan(TensorSizes):
    def __init__(
        self,
        fused: FusedGraph,
        float_type: int | None = None,
        device: DeviceKind | None = None,
        is_in_order: bool = False,
    ) -> None:
        """Only the memory of that `device` counts, and by default all.

        A plan `is_in_order` if the file lists the nodes as the runtime runs them.
        """
        super().__init__(float_type)
        self.fused, self._device, self._is_in_order = fused, device, is_in_order

    @cached_property
    def kernels(self) -> list[Kernel]:
        return list(self.fused.kernels) if self._is_in_order else _execution_order(self.fused)

    @cached_property
    def weights(self) -> list[Tensor]:
        """The constants that the kernels read, once all that can be computed from them has been."""
        fused = self.fused
        read = {tensor: None for kernel in filter(self.takes_memory, self.kernels) for tensor in kernel.reads}
        return [tensor for tensor in read if tensor not in fused.maker and tensor not in fused.graph.inputs]

    @property
    def inputs(self) -> list[Tensor]:
        """Without those that are read on another device alone."""
        readers = self.fused.readers
        return [x for x in self.fused.graph.inputs if not readers.get(x) or any(map(self.takes_memory, readers[x]))]

    def takes_memory(self, kernel: Kernel) -> bool:
        return self._device in (None, kernel.device)

    @cached_property
    def has_unknown_sizes(self) -> bool:
        tensors = (tensor for kernel in self.kernels for tensor in (*kernel.reads, *kernel.writes))
        return any(map(_is_unknown, {tensor.type for tensor in tensors}))


def _is_unknown(tensor_type: TensorType) -> bool:
    if tensor_type.kind not in ("tensor", "sequence") or tensor_type.items == ():
        return False
    return not tensor_type.known or tensor_type.dtype not in dtypes.BITS


def _execution_order(fused: FusedGraph) -> list[Kernel]:
    """onnxruntime goes back from the results, depth first, and takes the input that was made last first.

    Arithmetic on shapes has no kernel here, but leads to the tensors whose shapes it reads.
    """

    def number(step: Kernel | Operation) -> int:
        return step.number if isinstance(step, Kernel) else fused.places.get(step, 0)

    def before(step: Kernel | Operation) -> Iterator[Kernel | Operation]:
        for tensor in step.reads if isinstance(step, Kernel) else step.inputs:
            if tensor in fused.maker:
                yield fused.maker[tensor]
            elif tensor.origin is Origin.SHAPE and tensor.producer and fused.has_open_sizes:
                yield tensor.producer

    last = [kernel for kernel in fused.kernels if not any(fused.readers.get(tensor) for tensor in kernel.writes)]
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
