"""What a narrower type does to a model's results: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report.predict import Predicted
from onnxscan.report.serial import Judged


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Where the harm starts."""

    node: str
    kind: str
    """`overflow`, `underflow` or `rounding`, or for what only other sizes would show, `position` or `count`."""
    op_type: str
    module: str
    tensor: str
    magnitude: float | None
    """The tensor's largest in float32."""
    limit: float | None
    """The type's largest value, its smallest normal one, or for rounding its step at that magnitude."""


@dataclass(frozen=True, kw_only=True)
class Headroom:
    node: str
    tensor: str
    magnitude: float
    factor: float
    """How many times larger it may get."""


@dataclass(frozen=True, kw_only=True)
class LayerError:
    node: str
    error: float | None


@dataclass(frozen=True, kw_only=True)
class Quantisation:
    form: str
    """`dynamic` or `static`."""
    latency_ms: float
    float32_latency_ms: float
    """These two are measured on this machine's CPU, with the first sample."""


@dataclass(frozen=True, kw_only=True)
class Precision(Judged):
    """An error is the distance from the float32 result, in the worst part of the worst output and sample."""

    model: str | None
    dtype: str
    tolerance: float
    samples: int
    """0 if the inputs were seeded."""
    assumed_dims: Mapping[str, int]
    safe: bool
    """Whether every node may be narrow."""
    error: float | None
    """With every node narrow."""
    reason: str | None = None
    """Why there is no error, as when a result is not finite or has another length."""
    changed_best: float | None = None
    """For scores or logits, the share of the places at which another class is then the best."""
    causes: tuple[Cause, ...] = ()
    headroom: tuple[Headroom, ...] = ()
    keep: tuple[str, ...] = ()
    """The nodes to leave in float32."""
    kept_changed_best: float | None = None
    kept_error: float | None = None
    narrow_macs_share: float | None = None
    """These two are None if no set of nodes is enough."""
    layers: tuple[LayerError, ...] = ()
    """With int8, the error when only that layer is quantised. The worst comes first."""
    quantisation: Quantisation | None = None
    written: str | None = None
    predicted: Predicted | None = None
    narrow_predicted: Predicted | None = None
    """For the model as it is, and as it would be written."""
    notes: tuple[str, ...] = ()
