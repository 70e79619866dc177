"""The peak memory of a process that runs a plan."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from onnxscan.analyses.predict.arena import Arena, Full
from onnxscan.analyses.predict.buffers import Step, steps_of
from onnxscan.analyses.predict.loading import MIB, Loading
from onnxscan.analyses.predict.plan import Plan
from onnxscan.analyses.predict.replay import most_in_use, replay
from onnxscan.graph.ir import Tensor
from onnxscan.ops.kernels.scratch import scratch_on_a_cpu, scratch_on_a_gpu
from onnxscan.targets.target import Target


class Memory(NamedTuple):
    peak: int
    low: int
    high: int
    causes: dict[str, int]


class Cache(NamedTuple):
    """What a generation loop keeps between its runs. Their shapes differ, so they have no memory pattern."""

    nbytes: int
    names: frozenset[str]
    """The inputs and outputs that lie in it."""


def _inputs(plan: Plan, cache: Cache | None) -> list[int]:
    return [plan.nbytes(tensor) for tensor in plan.draft.graph.inputs if not (cache and tensor.name in cache.names)]


def _supplied(plan: Plan, cache: Cache | None) -> set[Tensor]:
    return {tensor for tensor in plan.draft.graph.outputs if cache and tensor.name in cache.names}


class _Doubt(NamedTuple):
    """The share by which each part may be off."""

    arena: float
    weights: float
    most: float
    """The top of the range is at most so many times the figure."""


_WITH_A_SESSION = _Doubt(arena=0.3, weights=0.7, most=1.5)
"""Even equal starts differ in how much of the freed weights the heap keeps."""
_WITHOUT = _Doubt(arena=0.45, weights=1.2, most=2)
_ALWAYS_UNSURE = 12 * MIB


def on_a_cpu(plan: Plan, loading: Loading, cache: Cache | None = None) -> Memory:
    steps = steps_of(plan, scratch_on_a_cpu, _supplied(plan, cache))
    in_use, regions = most_in_use(steps), replay(steps, Arena(), pattern=cache is None).regions
    arena = sum(region.touched_bytes for region in regions)
    recycled = sum(region.touched_bytes for region in regions if region.size <= loading.recycled)
    weights, inputs = sum(map(plan.nbytes, plan.weights)), sum(_inputs(plan, cache))
    causes = {
        "weights": weights,
        "weight_copies": 0,
        **({"cache": cache.nbytes} if cache else {}),
        "inputs": inputs,
        "activations": in_use.activations,
        "workspace": in_use.workspace,
        "arena_slack": max(0, arena - in_use.activations - in_use.workspace),
        "overhead": loading.overhead,
    }
    running = loading.resident + causes.get("cache", 0) + inputs + arena - recycled
    causes["weight_copies"] = max(0, max(loading.peak, running) - sum(causes.values()))
    peak = sum(causes.values())
    doubt = _WITH_A_SESSION if loading.is_measured else _WITHOUT
    unsure = doubt.arena * arena + doubt.weights * min(weights, _MOST_IN_DOUBT) + _ALWAYS_UNSURE
    high = min(peak + round(unsure), int(peak * doubt.most))
    return Memory(peak, max(peak - round(unsure), peak // 2), high, causes)


_MOST_IN_DOUBT = 1024 * MIB
"""Larger weights are external, and mapped instead of copied."""


class _Case(NamedTuple):
    """What cannot be known without a card."""

    overhead: int
    """CUDA's context, and the code of cuBLAS and cuDNN."""
    workspaces: float
    activations: float


_LOW, _LIKELY, _HIGH = _Case(250 * MIB, 0, 1), _Case(450 * MIB, 1, 1), _Case(900 * MIB, 2, 1.1)
_HOST_PROCESS = 600 * MIB
"""With unified memory, CUDA's libraries on the CPU side take from the same store."""


def on_a_gpu(plan: Plan, target: Target, cache: Cache | None = None) -> Memory:
    """The arena holds the weights too. Where the card is nearly full, it grows by less than it would."""
    steps = steps_of(plan, lambda kernel: scratch_on_a_gpu(kernel, plan.nbytes), _supplied(plan, cache))
    weights = sorted(map(plan.nbytes, plan.weights), reverse=True)
    inputs = _inputs(plan, cache)

    def overhead_in(case: _Case) -> int:
        if target.overhead_mb is None:
            return case.overhead + (_HOST_PROCESS if target.unified_memory else 0)
        return round(target.overhead_mb * 1e6) + (_LIKELY.overhead // 2 if case is _HIGH else 0)

    def total(case: _Case, ordered_weights: list[int]) -> int:
        fixed = overhead_in(case) + (cache.nbytes if cache else 0)
        room = None if target.memory_bytes is None else target.memory_bytes - fixed

        def held_by(arena: Arena) -> int:
            for nbytes in ordered_weights:
                arena.take(nbytes)
            return replay(_scaled(steps, case), arena, inputs, pattern=cache is None).held

        with suppress(Full):
            return fixed + held_by(Arena(room))
        return fixed + held_by(Arena())

    peak, in_use = total(_LIKELY, weights), most_in_use(steps)
    causes = {
        "weights": sum(weights),
        "weight_copies": 0,
        **({"cache": cache.nbytes} if cache else {}),
        "inputs": sum(inputs),
        "activations": in_use.activations,
        "workspace": in_use.workspace,
        "arena_slack": 0,
        "overhead": overhead_in(_LIKELY),
    }
    causes["arena_slack"] = peak - sum(causes.values())
    low = total(_LOW, weights)
    high = total(_HIGH, weights[::-1])  # The runtime copies the weights in an order of its own, which may pack worse.
    return Memory(peak, min(low, peak), max(high, peak), causes)


def _scaled(steps: Sequence[Step], case: _Case) -> list[Step]:
    """More activations than planned are played as more workspace."""
    more = round((case.activations - 1) * most_in_use(steps).activations)
    return [step._replace(scratch=[round(case.workspaces * size) for size in step.scratch] + [more]) for step in steps]
