"""What a framework's process is asked to run."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict


class LayerSettings(TypedDict):
    stride: Sequence[int]
    padding: Sequence[int]
    output_padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    target_shape: Sequence[int] | None


class CaseJob(TypedDict):
    arrays: str
    model: str
    result: str
    """Paths. With an exporter, the result is the exported model."""
    layer: NotRequired[LayerSettings]
    exporter: NotRequired[str | None]
