"""Static and measured memory, as a report holds them."""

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


@dataclass(frozen=True, kw_only=True, slots=True)
class AddedNode:
    """A node that onnxruntime ran but the model does not have, such as a copy between devices."""

    name: str
    op_type: str
    provider: str
    time_ms: float


@dataclass(frozen=True, kw_only=True, slots=True)
class Measured:
    """A figure is None if this machine gives no way to get it, or the pass that measures it failed."""

    device: str
    method: str
    approximate: bool
    """Whether `peak_bytes` is a difference over the whole GPU, which other users disturb."""
    runtime: str
    peak_bytes: int | None
    """The whole process on that device, overhead included."""
    overhead_bytes: int | None
    latency_ms: float
    """The median."""
    latency_p95_ms: float
    runs: int
    load_ms: float
    activation_peak_bytes: int | None = None
    """Activations and workspaces together."""
    arena_held_bytes: int | None = None
    arena_in_use_bytes: int | None = None
    cpu_fallbacks: tuple[str, ...] = ()
    """The nodes that ran on the CPU although the device is a GPU."""
    added_nodes: tuple[AddedNode, ...] = ()
