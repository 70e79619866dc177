"""Which nodes the CUDA provider takes."""

from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.onnxruntime.support import Outcome, Support, Verdict
from onnxscan.backends.onnxruntime.usage import usage_of
from onnxscan.graph.ir import Operation


class Placement:
    def __init__(self, support: Support) -> None:
        self._support = support
        self._by_likeness: dict[object, Verdict] = {}

    def verdict(self, op: Operation) -> Verdict:
        op = deciding_op(op)
        if op.likeness is None or op.likeness not in self._by_likeness:
            self._by_likeness[op.likeness] = self._support.verdict(usage_of(op), op)
        return self._by_likeness[op.likeness]

    def is_on_cuda(self, op: Operation) -> bool:
        """A node that nothing can run counts as on the GPU, where a library of the user's would put it."""
        verdict = self.verdict(op)
        return verdict.outcome is not Outcome.ON_THE_CPU or (verdict.op is not None and is_removed(verdict.op))


def deciding_op(op: Operation) -> Operation:
    """A node that the optimiser removes is where its input was made."""
    while is_removed(op) and (maker := op.inputs[0].producer) and not maker.free:
        op = maker
    return op
