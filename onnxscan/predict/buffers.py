"""When onnxruntime asks for each buffer, and when it gives it back.

A buffer that is no longer needed goes to a later tensor that is known to have the same shape, and is held until then.
"""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass
from typing import NamedTuple

from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.static_shapes import static_shapes
from onnxscan.graph.ir import Tensor


@dataclass(eq=False, repr=False, slots=True)
class Buffer:
    nbytes: int
    shape: Hashable
    """With the size of an element. None if the runtime does not know it."""
    is_output: bool
    last_step: int
    waiting: int = 0
    """The reads of its tensors that are still to come."""


class KernelBuffers(NamedTuple):
    taken: list[Buffer]
    scratch: list[int]
    workspace: list[int]
    released: list[Buffer]


def steps_of(plan: Plan, backend: Backend, supplied: Set[Tensor] = frozenset()) -> list[KernelBuffers]:
    """The caller has `supplied` the buffers of some outputs."""
    planner, steps = _Planner(plan, supplied), []
    for place, kernel in enumerate(plan.kernels):
        takes_memory = plan.takes_memory(kernel)
        scratch, workspace = (
            (backend.scratch(kernel, plan), backend.workspace(kernel, plan)) if takes_memory else ([], [])
        )
        steps.append(KernelBuffers(planner.visit(kernel, place), scratch, workspace, []))
    for buffer in [buffer for step in steps for buffer in step.taken if not buffer.is_output]:
        steps[buffer.last_step].released.append(buffer)
    return steps


class _Planner:
    def __init__(self, plan: Plan, supplied: Set[Tensor]) -> None:
        self.plan, self.fused, self.supplied = plan, plan.fused, supplied
        self.static_shapes = static_shapes(plan.fused, plan.kernels)
        self.behind: dict[Tensor, list[Buffer]] = {}
        self.idle: dict[Hashable, list[Buffer]] = defaultdict(list)

    def visit(self, kernel: Kernel, place: int) -> list[Buffer]:
        """Gives the buffers that are new."""
        taken = []
        for number, tensor in enumerate(kernel.writes):
            buffers = self._existing(kernel, number) if self.plan.takes_memory(kernel) else []
            if buffers is None:
                nbytes = 0 if tensor in self.supplied else self.plan.nbytes(tensor)
                buffers = [Buffer(nbytes, self._shape(tensor), tensor in self.fused.outputs, place)]
                taken += buffers
            self.behind[tensor] = buffers
            for buffer in buffers:
                buffer.waiting += len(self.fused.readers.get(tensor, ())) + 1
        for tensor in (*kernel.reads, *kernel.writes):
            for buffer in self.behind.get(tensor, ()):
                buffer.last_step = place
                buffer.waiting -= 1
                if not buffer.waiting and buffer.shape and not buffer.is_output:
                    self.idle[buffer.shape].append(buffer)
        return taken

    def _shape(self, tensor: Tensor) -> Hashable:
        dims = self.static_shapes.get(tensor)
        return None if dims is None else (dims, self.plan.nbytes(tensor))

    def _existing(self, kernel: Kernel, number: int) -> list[Buffer] | None:
        tensor = kernel.writes[number]
        if tensor in self.fused.outputs:  # The caller gets a buffer of its own, even for a view.
            return None
        if (sources := kernel.aliased(number)) is not None:
            return list({buffer: None for source in sources for buffer in self.behind.get(source, ())})
        shape = self._shape(tensor)
        if shape is None:
            return None
        if number == 0 and kernel.overwrites and self._shape(kernel.overwrites) == shape:
            buffers = self.behind.get(kernel.overwrites, [])
            if len(buffers) == 1 and buffers[0].waiting == 1 and not buffers[0].is_output:
                return buffers
        return [self.idle[shape].pop()] if self.idle[shape] else None
