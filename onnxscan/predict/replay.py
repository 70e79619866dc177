"""Play a session's requests for memory against an arena, for as many runs as can still make it grow."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from onnxscan.backends.allocator import Scenario
from onnxscan.backends.arena import Arena, ArenaFull, Chunk, rounded
from onnxscan.predict.buffers import Buffer, KernelBuffers

_RUNS_WITH_HELD_OUTPUTS = 3
_RISING_SHARES = tuple(1.2**-step for step in range(16, -1, -1))
"""Of the largest size's tensors, for the sizes that a session meets on its way up."""


class InUse(NamedTuple):
    """At the step where the two are largest together."""

    activations: int
    workspace: int


def most_in_use(steps: Sequence[KernelBuffers]) -> InUse:
    most, alive = InUse(0, 0), 0
    for step in steps:
        alive += sum(buffer.nbytes for buffer in step.taken)
        own = sum(step.scratch) + sum(step.workspace)
        if alive + own > most.activations + most.workspace:
            most = InUse(alive, own)
        alive -= sum(buffer.nbytes for buffer in step.released)
    return most


def replay(steps: Sequence[KernelBuffers], scenario: Scenario, has_pattern: bool, is_rising: bool = False) -> Arena:
    """The arena as the runs leave it. If the sizes are rising, smaller ones have left their regions in it."""
    steps = _scaled(steps, scenario)
    later_runs = _RUNS_WITH_HELD_OUTPUTS if scenario.holds_outputs else 1
    blocks = [0, *[_pattern_bytes(steps)] * later_runs] if has_pattern else [0]

    def played_on(arena: Arena) -> Arena:
        for nbytes in scenario.resident:
            arena.take(nbytes)
        held: list[Chunk] = []
        for share, planned_bytes in product(_RISING_SHARES if is_rising else [1], blocks):
            outputs = _run(steps, arena, scenario.inputs, planned_bytes, share)
            freed, held = (held, outputs) if scenario.holds_outputs else (outputs, [])
            for chunk in freed:
                arena.give_back(chunk)
        return arena

    with suppress(ArenaFull):
        return played_on(Arena(scenario.limit))
    return played_on(Arena())


def _scaled(steps: Sequence[KernelBuffers], scenario: Scenario) -> Sequence[KernelBuffers]:
    """More activations than planned are played as more workspace."""
    factor = scenario.workspace_factor
    if factor == scenario.activation_factor == 1:
        return steps
    more = round((scenario.activation_factor - 1) * most_in_use(steps).activations)
    return [step._replace(workspace=[*(round(factor * size) for size in step.workspace), more]) for step in steps]


def _run(
    steps: Sequence[KernelBuffers], arena: Arena, inputs: Sequence[int], planned_bytes: int, share: float
) -> list[Chunk]:
    """Gives the outputs. Each request is for this share of its bytes.

    From the second run on, one block holds all else. Without room for it, the run is like the first.
    """

    def take(nbytes: int) -> Chunk:
        return arena.take(nbytes if share == 1 else round(share * nbytes))

    kept = list(map(take, inputs))
    has_block = False
    with suppress(ArenaFull):
        if planned_bytes:
            kept.append(take(planned_bytes))
            has_block = True
    chunks: dict[Buffer, Chunk] = {}
    for step in steps:
        for buffer in step.taken:
            if buffer.nbytes and (buffer.is_output or not has_block):
                chunks[buffer] = take(buffer.nbytes)
        for chunk in [take(nbytes) for nbytes in (*step.scratch, *step.workspace) if nbytes]:
            arena.give_back(chunk)
        for buffer in step.released:
            if buffer in chunks:
                arena.give_back(chunks.pop(buffer))
    for chunk in kept:
        arena.give_back(chunk)
    return list(chunks.values())


def _pattern_bytes(steps: Sequence[KernelBuffers]) -> int:
    """In that block, each buffer goes into the tightest gap between those that are alive, or else after them."""
    places: dict[Buffer, tuple[int, int]] = {}
    total = 0
    for step in steps:
        for buffer in step.taken:
            if buffer.nbytes and not buffer.is_output:
                size = rounded(buffer.nbytes)
                start = _tightest_gap(sorted(places.values()), size, total)
                places[buffer] = start, start + size
                total = max(total, start + size)
        for buffer in step.released:
            places.pop(buffer, None)
    return total


def _tightest_gap(alive: list[tuple[int, int]], size: int, total: int) -> int:
    starts, ends = [0, *(end for _, end in alive)], [*(start for start, _ in alive), total]
    fitting = [(end - start, start) for start, end in zip(starts, ends, strict=True) if end - start >= size]
    return min(fitting)[1] if fitting else starts[-1]
