"""Which nodes the CUDA provider takes."""

from onnxscan.backends.backend import Rejection
from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.onnxruntime.refusals import rejection_of
from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.backends.onnxruntime.support import Outcome, Support, Verdict
from onnxscan.backends.onnxruntime.usage import usage_of
from onnxscan.graph.ir import Operation
from onnxscan.runtime.provider import CUDA


class Placement:
    def __init__(self, release: Release, float_type: int | None) -> None:
        self.support = Support(release, CUDA, float_type=float_type)
        self._by_likeness: dict[object, Verdict] = {}
        self._rejections: dict[Verdict, Rejection] = {}

    def verdict(self, op: Operation) -> Verdict:
        """A node that the optimiser removes is where its input was made."""
        while is_removed(op) and (maker := op.inputs[0].producer) and not maker.free:
            op = maker
        if op.likeness is None or op.likeness not in self._by_likeness:
            self._by_likeness[op.likeness] = self.support.verdict(usage_of(op), op)
        return self._by_likeness[op.likeness]

    def rejection(self, op: Operation) -> Rejection:
        """Looking for a fix takes a while, so it is done once for like nodes."""
        verdict = self.verdict(op)
        if verdict not in self._rejections:
            self._rejections[verdict] = rejection_of(verdict, self.support)
        return self._rejections[verdict]

    def is_on_cuda(self, op: Operation) -> bool:
        """A node that nothing can run counts as on the GPU, where a library of the user's would put it."""
        verdict = self.verdict(op)
        return verdict.outcome is not Outcome.ON_THE_CPU or (verdict.op is not None and is_removed(verdict.op))
