"""The largest size that fits: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.findings import Finding
from onnxscan.report.measure import Measured
from onnxscan.report.predict import Predicted
from onnxscan.report.serial import Result
from onnxscan.report.sizes import Tiling


@dataclass(frozen=True, kw_only=True)
class Fit(Result):
    model: str | None
    dims: Mapping[str, int] | None
    """The largest size of the varied dimensions up to which every size fits. None if not even the smallest does."""
    varying_dims: Mapping[str, int] | None = None
    """The same for one session that meets the sizes in rising order. None for a volume."""
    next_refusal: str | None = None
    """Where a kernel limits the size: its node, and why it fails."""
    dims_if_open: Mapping[str, int] | None = None
    """Where the file fixes a size: what an export with that axis open would allow."""
    predicted_at: Mapping[str, int]
    """That size, or else the smallest."""
    assumed_dims: Mapping[str, int]
    memory_limit_bytes: int | None
    gpu_mem_limit: int | None = None
    """The option of onnxruntime's CUDA provider that the answer depends on, when the limit is not the GPU's own."""
    latency_limit_ms: float | None
    limited_by: str | None
    """`memory`, `latency`, `model` if it takes no larger size, or `unknown` if the prediction is a lower bound.

    `does_not_load` if the runtime refuses the model, `kernel` if one of its kernels fails at the next size, and None if
    nothing limits the size.
    """
    predicted: Predicted
    tiling: Tiling | None = None
    """For a volume. `dims` are then those of the largest tile with its halo."""
    measured: Measured | None = None
    verified: bool | None = None
    """Whether the measurement kept to the limits."""
    diagnostics: tuple[Finding, ...]
