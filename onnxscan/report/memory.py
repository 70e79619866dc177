"""Memory as the graph alone implies it."""

from onnxscan.support.part import Part, part


@part
class LiveTensor(Part):
    name: str
    shape: tuple[int | None, ...] | None
    bytes: int


@part
class StaticMemory(Part):
    peak_node: str | None
    """The node during which the most activation bytes are alive."""
    peak_tensors: tuple[LiveTensor, ...]
    """All that are alive there, the largest first."""
    workspace_bytes: int
    """The largest workspace that is known from the graph alone."""
    estimate_bytes: int
    """The weights, and the most that activations and a known workspace take together."""
