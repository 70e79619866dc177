"""The result of `onnxscan check-deconv`: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from onnxscan.report.serial import Judged


@dataclass(frozen=True, kw_only=True)
class Layer:
    """One transposed convolution, in ONNX's terms."""

    rank: int = field(init=False)
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]
    """Before each axis, and then after each."""
    output_padding: tuple[int, ...]
    auto_pad: str = "NOTSET"
    target_shape: tuple[int, ...] | None = None
    batch: int = 1
    in_channels: int = 1
    out_channels: int = 1
    groups: int = 1
    bias: bool = False
    dtype: str = "float32"
    seed: int = 0
    node: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rank", len(self.size))


@dataclass(frozen=True)
class Verdict:
    status: str
    max_abs_error: float | None = None
    tolerance: float | None = None
    reason: str | None = None
    shrunk: Layer | None = None
    """The smallest layer that still shows a difference. None if that takes the model's own weights."""
    repeat: str | None = None
    """The command that shows the difference again."""


@dataclass(frozen=True)
class CaseResult:
    config: Layer
    backends: dict[str, Verdict]

    def fails(self, required: list[str]) -> bool:
        statuses = {name: verdict.status for name, verdict in self.backends.items()}
        return "differ" in statuses.values() or any(statuses[name] != "agree" for name in required)


@dataclass(frozen=True, kw_only=True)
class DeconvCheck(Judged):
    notes: list[str]
    assumed_dims: Mapping[str, int]
    required: list[str]
    versions: dict[str, str | None]
    cases: list[CaseResult]
