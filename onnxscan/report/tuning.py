"""The result of `onnxscan tune`: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report.serial import Result


@dataclass(frozen=True, kw_only=True)
class Trial:
    name: str
    peak_bytes: int | None = None
    latency_ms: float | None = None
    agrees: bool | None = None
    """Whether the outputs are those of the default settings."""
    error: str | None = None
    """Why it could not be measured."""
    speedup: float | None = None
    """Over the defaults, in runs that took turns. It is given for the goal speed, where it is beyond the noise."""
    loop_peak_bytes: int | None = None
    """The peak of a loop that holds the last outputs during the next run."""


@dataclass(frozen=True, kw_only=True)
class Tuning(Result):
    model: str | None
    device: str
    goal: str
    assumed_dims: Mapping[str, int]
    settings: tuple[Trial, ...]
    """The defaults first."""
    best: str
    python: tuple[str, ...]
    """The lines that start a session with the best."""
    notes: tuple[str, ...]
