"""The result of `onnxscan check-deconv`: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, field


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


@dataclass(frozen=True, kw_only=True)
class Disagreement(Verdict):
    shrunk: Layer | None
    """The smallest layer that still shows it. None if it takes the model's own weights."""
    repeat: str
    """The command that shows it again."""


@dataclass(frozen=True)
class CaseResult:
    config: Layer
    backends: dict[str, Verdict]

    def fails(self, required: list[str]) -> bool:
        statuses = {name: verdict.status for name, verdict in self.backends.items()}
        return "differ" in statuses.values() or any(statuses[name] != "agree" for name in required)


@dataclass(frozen=True, kw_only=True)
class DeconvCheck:
    notes: list[str] = field(default_factory=list)
    assumed_dims: Mapping[str, int] = field(default_factory=dict)
    passed: bool
    required: list[str]
    versions: dict[str, str | None]
    cases: list[CaseResult]
