"""The interface of an allocator: what it puts into its arena, and what a process takes beside that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from onnxscan.backends.arena import Arena


class MemoryUse(NamedTuple):
    """The bytes that a run needs, whatever allocates them."""

    weights: list[int]
    inputs: list[int]
    cache: int
    activations: int
    workspace: int
    """These two are of the step where they are largest together."""


class Scenario(NamedTuple):
    """The assumptions of one replay of the run against an arena."""

    limit: int | None = None
    """The room for the arena. Near it, the arena grows by less. If the run cannot keep to it, it is ignored."""
    resident: Sequence[int] = ()
    """What the arena holds before the first run, in the order in which it is taken."""
    inputs: Sequence[int] = ()
    """What is copied into the arena for each run."""
    workspace_factor: float = 1
    activation_factor: float = 1
    holds_outputs: bool = False
    """Whether the caller keeps the outputs of one run, which lie in the arena, until the next has ended."""


class SessionMemory(NamedTuple):
    """What the process takes over a session's life."""

    loading: int
    loaded: int
    running: int


class Footprint(NamedTuple):
    """The peak of the whole process with its range, and two parts of the peak."""

    peak: int
    low: int
    high: int
    overhead: int
    arena_slack: int
    overhead_range: tuple[int, int] | None = None
    """The overhead in `low` and in `high`, if it is not that of the peak."""
    phases: SessionMemory | None = None
    """If loading may take more than running does."""


class Allocator(ABC):
    method = "static"
    """`session` if the real runtime loaded the model for this."""

    @abstractmethod
    def scenarios(self, use: MemoryUse) -> list[Scenario]:
        """The last is for the top of the range."""

    @abstractmethod
    def footprint(self, use: MemoryUse, arenas: Sequence[Arena]) -> Footprint:
        """From the arena that each scenario left."""
