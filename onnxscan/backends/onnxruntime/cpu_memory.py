"""What a process on a CPU takes: for loading the model, and then for its arena."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnxscan.backends import constants
from onnxscan.backends.allocator import Allocator, Footprint, MemoryUse, Scenario, SessionMemory
from onnxscan.backends.arena import Arena
from onnxscan.backends.kernels.fused_graph import Kernel, Layout
from onnxscan.backends.kernels.plan import Plan
from onnxscan.graph import wire
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.ops.entry import Kind

_LARGEST_FILE = 2 << 30


class LoadMemory(NamedTuple):
    overhead: int
    """The process with a session, but without the weights."""
    resident: int
    """The process once the model is loaded."""
    peak: int
    """The most on the way there."""
    recycled: int
    """Regions of the arena up to this size fit into what loading has freed."""


@dataclass(frozen=True)
class CpuAllocator(Allocator):
    """The arena holds only what a run computes, and only the pages that were written count."""

    loading: LoadMemory
    method: str = "static"

    def scenarios(self, use: MemoryUse) -> list[Scenario]:
        return [Scenario(), Scenario(holds_outputs=True)]

    def footprint(self, use: MemoryUse, arenas: Sequence[Arena]) -> Footprint:
        loading, regions = self.loading, arenas[0].regions
        arena = sum(region.touched_bytes for region in regions)
        recycled = sum(region.touched_bytes for region in regions if region.size <= loading.recycled)
        in_use, held_by_caller = use.activations + use.workspace, use.cache + sum(use.inputs)
        without_copies = loading.overhead + sum(use.weights) + held_by_caller + max(arena, in_use)
        running = max(without_copies, loading.resident + held_by_caller + arena - recycled)
        peak, phases = max(running, loading.peak), SessionMemory(loading.peak, loading.resident, running)
        low, high = self._range(peak, arena, sum(use.weights))
        in_a_loop = running + sum(region.touched_bytes for region in arenas[1].regions) - arena
        if in_a_loop > peak:
            high = max(high, round(constants.LOOP_MARGIN * in_a_loop))
        return Footprint(peak, low, high, loading.overhead, max(0, arena - in_use), phases=phases)

    def _range(self, peak: int, arena: int, weights: int) -> tuple[int, int]:
        has_session = self.method == "session"
        shares = constants.UNCERTAINTY_WITH_A_SESSION if has_session else constants.UNCERTAINTY_WITHOUT_A_SESSION
        copied = min(weights, constants.MOST_UNCERTAIN_WEIGHT_BYTES)
        margin = round(shares.arena * arena + shares.weights * copied + constants.ALWAYS_UNCERTAIN_BYTES)
        return max(peak - margin, int(peak * constants.LOWEST_SHARE_OF_THE_PEAK)), min(
            peak + margin, int(peak * shares.top)
        )


def overhead_of(graph: Graph, process: int) -> int:
    return process + constants.EMPTY_SESSION_BYTES + constants.SESSION_BYTES_PER_NODE * len(graph.last_visits)


def estimated_loading(plan: Plan, process: int) -> LoadMemory:
    """For where no session can be started. Most copies are freed again, but the heap keeps their pages."""

    def copied(is_copied_by: Callable[[Kernel], bool]) -> int:
        read = {tensor for kernel in plan.kernels if is_copied_by(kernel) for tensor in kernel.reads}
        sizes = [plan.nbytes(tensor) for tensor in plan.weights if tensor in read]
        return sum(size for size in sizes if size < constants.LARGEST_IN_THE_HEAP)

    sizes = list(map(plan.nbytes, plan.weights))
    blocked = copied(lambda kernel: kernel.layout is Layout.BLOCKED)
    packed = copied(lambda kernel: kernel.kind in (Kind.MATMUL, Kind.CONVOLUTION, Kind.RECURRENT, Kind.ATTENTION))
    inside = _share_inside_the_file(plan.fused.graph.model, sum(sizes))
    copies = constants.BLOCKED_COPIES * blocked + constants.PARSED_COPIES * packed * inside
    overhead = overhead_of(plan.fused.graph, process)
    resident = overhead + sum(sizes) + round(copies)
    largest = max(sizes, default=0) if inside else min(max(sizes, default=0), constants.LARGEST_IN_THE_HEAP)
    return LoadMemory(
        overhead, resident, resident + largest, min(blocked // constants.RECYCLED_ONE_IN, constants.LARGEST_IN_THE_HEAP)
    )


def _share_inside_the_file(model: Model, weight_bytes: int) -> float:
    if weight_bytes >= _LARGEST_FILE:
        return 0
    if model.why_weights_are_missing:
        return constants.ASSUMED_INSIDE_THE_FILE
    entries = (entry.key for stored in model.stored() for piece in stored.pieces for entry in piece.external_data)
    keys = set(entries)
    return 0 if "location" in keys and wire.EMBEDDED not in keys else 1
