"""Devices as their files give them: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report.serial import Result


@dataclass(frozen=True, kw_only=True)
class TargetFigures:
    """Each field is a key of the file. A GB is 10^9 bytes."""

    name: str
    kind: str = "gpu"
    memory_gb: float | None = None
    usable_memory_gb: float | None = None
    """What the driver and the system leave to programs, if that is known."""
    unified_memory: bool = False
    """Whether the GPU shares its memory with the CPU."""
    bandwidth_gb_s: float | None = None
    fp32_tflops: float | None = None
    tf32_tflops: float | None = None
    fp16_tflops: float | None = None
    int8_tops: float | None = None
    fp64_tflops: float | None = None
    bf16_tflops: float | None = None
    sustained_share: float | None = None
    """Of the usual speed of arithmetic and of activations, for a GPU that its power limit holds back."""
    compute_capability: float | None = None
    link_gb_s: float | None = None
    """The bandwidth between a GPU and its host."""
    overhead_mb: float | None = None
    """What a process takes before it has a model, where that was measured."""
    channel_block: int | None = None
    """On a CPU, the channels in a block of onnxruntime's convolutions: 16 with AVX-512, else 8 on x86."""
    source: str = ""


@dataclass(frozen=True, kw_only=True)
class TargetFile(TargetFigures):
    calibration: Mapping[str, int | float | list[str] | None] | None
    measured: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Calibrated(TargetFile, Result):
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TargetList(Result):
    targets: tuple[TargetFile, ...]
    own_folder: str
    """Where the user's own files lie."""
    notes: tuple[str, ...]
    """Why each file that cannot be read is left out."""
