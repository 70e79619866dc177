"""The figures of a device. What a runtime makes of them is for the back ends to say."""

from dataclasses import dataclass

from onnxscan.targets.calibration import Calibration


@dataclass(frozen=True, kw_only=True)
class Target:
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
    calibration: Calibration | None = None

    @property
    def has_rates(self) -> bool:
        return self.bandwidth_gb_s is not None and self.fp32_tflops is not None

    @property
    def memory_bytes(self) -> int | None:
        gigabytes = self.usable_memory_gb or self.memory_gb
        return None if gigabytes is None else round(gigabytes * 1e9)
