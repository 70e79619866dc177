"""The kernels that a runtime would run, in order, and the tensors between them. Memory and time both read this."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.ir import Form, Tensor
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
    _sizes: dict[Form, int] = field(default_factory=dict)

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
        return any(map(_is_unknown, {tensor.form for tensor in tensors}))

    def dtype_of(self, tensor: Tensor) -> int:
        return self.dtype if self.dtype and tensor.dtype in DTYPES.values() else tensor.dtype

    def nbytes(self, tensor: Tensor) -> int:
        """A tensor of unknown size takes 0, and `has_unknown_sizes` then says that the results are lower bounds."""
        size = self._sizes.get(tensor.form)
        if size is None:
            has_size = tensor.form.kind in ("tensor", "sequence") and not _is_unknown(tensor.form)
            size = dtypes.byte_count(self.dtype_of(tensor), tensor.size) if has_size and tensor.size else 0
            self._sizes[tensor.form] = size
        return size


def _is_unknown(form: Form) -> bool:
    if form.kind not in ("tensor", "sequence") or form.items == ():
        return False
    return not form.known or form.dtype not in dtypes.BITS


def _execution_order(draft: Draft) -> list[Kernel]:
    """onnxruntime goes back from the results, depth first, and takes the input that was made last first."""
    by_number = attrgetter("number")
    last = [kernel for kernel in draft.kernels if not any(draft.readers.get(tensor) for tensor in kernel.writes)]
    pending = [(kernel, False) for kernel in sorted(last, key=by_number)]
    order, seen = [], set()
    while pending:
        kernel, is_ready = pending.pop()
        if is_ready:
            order.append(kernel)
        elif kernel not in seen:
            seen.add(kernel)
            pending.append((kernel, True))
            makers = [draft.maker[tensor] for tensor in kernel.reads if tensor in draft.maker]
            pending += [(maker, False) for maker in sorted(makers, key=by_number) if maker not in seen]
    return order
