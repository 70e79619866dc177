"""The peak memory of a process that runs a plan."""

from typing import NamedTuple

from onnxscan.backends.allocator import MemoryUse, SessionMemory
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.plan import Plan
from onnxscan.predict.buffers import steps_of
from onnxscan.predict.replay import most_in_use, replay

_MOST_SLACK = 3
"""However badly the arena packs a smaller size, that takes less than so many times the memory of a larger one."""


class Memory(NamedTuple):
    peak: int
    low: int
    high: int
    causes: dict[str, int]
    overheads: tuple[int, int]
    """The part of `low` and of `high` that the process takes however many sessions it has."""
    method: str
    has_all_sizes: bool
    """Else the figures are lower bounds."""
    phases: SessionMemory | None
    regions: tuple[int, ...]
    """The steps in which the arena grows, at the top of the range."""

    def rises_evenly_to(self, larger: "Memory", limit: int) -> bool:
        """Whether all sizes between two that keep to the limit do too, as while the arena takes the same steps."""
        return self.regions == larger.regions or _MOST_SLACK * larger.high <= limit

    def fits(self, capacity: int | None, complete: bool) -> bool | None:
        if capacity is None:
            return None
        if self.peak > capacity:
            return False
        return True if complete and self.high <= capacity else None


class KeptCache(NamedTuple):
    """What a generation loop keeps between its runs. Their shapes differ, so they have no memory pattern."""

    nbytes: int
    names: frozenset[str]
    """The inputs and outputs that lie in it."""


def memory_of(own_plan: Plan, backend: Backend, cache: KeptCache | None = None, is_rising: bool = False) -> Memory:
    """With `is_rising`, the session has met smaller sizes before."""
    plan = backend.saved_plan(own_plan.fused.graph) or own_plan
    graph, cached = plan.fused.graph, cache.names if cache else ()
    supplied = {tensor for tensor in graph.outputs if tensor.name in cached}
    steps = steps_of(plan, backend, supplied)
    use = MemoryUse(
        [plan.nbytes(tensor) for tensor in plan.weights],
        [plan.nbytes(tensor) for tensor in plan.inputs if tensor.name not in cached],
        cache.nbytes if cache else 0,
        *most_in_use(steps),
    )
    allocator = backend.allocator(own_plan)
    arenas = [replay(steps, scenario, cache is None, is_rising) for scenario in allocator.scenarios(use)]
    footprint = allocator.footprint(use, arenas)
    causes = {
        "weights": sum(use.weights),
        "weight_copies": 0,
        **({"cache": use.cache} if cache else {}),
        "inputs": sum(use.inputs),
        "activations": use.activations,
        "workspace": use.workspace,
        "arena_slack": footprint.arena_slack,
        "overhead": footprint.overhead,
    }
    causes["weight_copies"] = footprint.peak - sum(causes.values())
    return Memory(
        footprint.peak,
        footprint.low,
        footprint.high,
        causes,
        footprint.overhead_range or (footprint.overhead,) * 2,
        allocator.method,
        not own_plan.has_unknown_sizes,
        footprint.phases,
        tuple(region.size for arena in arenas[-1:] for region in arena.regions),
    )
