"""What the operators that read a cache do with it."""

from typing import NamedTuple

from onnxscan.graph.model import Node
from onnxscan.ops.entry import MS


class CacheUse(NamedTuple):
    can_share: bool = False
    """Whether the runtime can write the new tokens into the buffer of the past."""
    is_paged: bool = False
    window: int | None = None
    """The tokens that it keeps, if it drops older ones."""


def cache_use(node: Node) -> CacheUse:
    if node.key == MS + "PagedAttention":
        return CacheUse(can_share=True, is_paged=True)
    if node.key == MS + "GroupQueryAttention" and node.attributes.flag("sliding_window_cache"):
        return CacheUse(can_share=True, window=node.attributes.integer("local_window_size", 0))
    return CacheUse(can_share=node.key in (MS + "GroupQueryAttention", MS + "SparseAttention"))
