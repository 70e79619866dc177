"""Which nodes the CUDA provider takes."""

from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.onnxruntime.support import KernelMatch, Outcome, Support
from onnxscan.backends.onnxruntime.usage import usage_of
from onnxscan.graph.ir import Operation


class CudaPlacement:
    def __init__(self, support: Support) -> None:
        self._support = support
        self._by_memo_key: dict[object, KernelMatch] = {}

    def verdict(self, op: Operation) -> KernelMatch:
        op = deciding_op(op)
        if op.memo_key is None or op.memo_key not in self._by_memo_key:
            self._by_memo_key[op.memo_key] = self._support.verdict(usage_of(op), op)
        return self._by_memo_key[op.memo_key]

    def is_on_cuda(self, op: Operation) -> bool:
        """A node that nothing can run counts as on the GPU, where a library of the user's would put it."""
        verdict = self.verdict(op)
        return verdict.outcome is not Outcome.ON_THE_CPU or (verdict.op is not None and is_removed(verdict.op))


def deciding_op(op: Operation) -> Operation:
    """A node that the optimiser removes is where its input was made."""
    while is_removed(op) and (maker := op.inputs[0].producer) and not maker.free:
        op = maker
    return op
