"""Play a session's requests for memory against an arena, as far as its second run. Later runs add nothing."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from onnxscan.analyses.predict.arena import Arena, Chunk, Full, rounded
from onnxscan.analyses.predict.buffers import Buffer, Step


class InUse(NamedTuple):
    """At the step where the two are largest together."""

    activations: int
    workspace: int


def most_in_use(steps: Sequence[Step]) -> InUse:
    most, alive = InUse(0, 0), 0
    for step in steps:
        alive += sum(buffer.nbytes for buffer in step.taken)
        if alive + sum(step.scratch) > most.activations + most.workspace:
            most = InUse(alive, sum(step.scratch))
        alive -= sum(buffer.nbytes for buffer in step.released)
    return most


def replay(steps: Sequence[Step], arena: Arena, inputs: Sequence[int] = (), pattern: bool = True) -> Arena:
    """`inputs` are copied into the arena for each run, as on a GPU. Raises Full."""
    _run(steps, arena, inputs, planned_bytes=0)
    if pattern:
        _run(steps, arena, inputs, planned_bytes=_pattern_bytes(steps))
    return arena


def _run(steps: Sequence[Step], arena: Arena, inputs: Sequence[int], planned_bytes: int) -> None:
    """From the second run on, one block holds all but the outputs. Without room for it, the run is like the first."""
    kept = list(map(arena.take, inputs))
    has_block = False
    with suppress(Full):
        if planned_bytes:
            kept.append(arena.take(planned_bytes))
            has_block = True
    chunks: dict[Buffer, Chunk] = {}
    for step in steps:
        for buffer in step.taken:
            if buffer.nbytes and (buffer.is_output or not has_block):
                chunks[buffer] = arena.take(buffer.nbytes)
        for chunk in [arena.take(nbytes) for nbytes in step.scratch if nbytes]:
            arena.give_back(chunk)
        for buffer in step.released:
            if buffer in chunks:
                arena.give_back(chunks.pop(buffer))
    for chunk in (*kept, *chunks.values()):
        arena.give_back(chunk)


def _pattern_bytes(steps: Sequence[Step]) -> int:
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
