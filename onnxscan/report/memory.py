"""Memory as the graph alone implies it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, slots=True)
class LiveTensor:
    name: str
    shape: tuple[int | None, ...] | None
    bytes: int


@dataclass(frozen=True, kw_only=True, slots=True)
class StaticMemory:
    peak_node: str | None
    """The node during which the most activation bytes are alive."""
    peak_tensors: tuple[LiveTensor, ...]
    """The largest of those that are alive there."""
    workspace_bytes: int
    """The largest workspace that is known from the graph alone."""
    estimate_bytes: int
    """The weights, and the most that activations and a known workspace take together."""
