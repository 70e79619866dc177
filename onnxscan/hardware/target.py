"""The figures of a device. What a runtime makes of them is for the back ends to say."""

from dataclasses import dataclass

from onnxscan.hardware.calibration import Calibration
from onnxscan.report.targets import TargetFigures


@dataclass(frozen=True, kw_only=True)
class Target(TargetFigures):
    calibration: Calibration | None = None

    @property
    def has_rates(self) -> bool:
        return self.bandwidth_gb_s is not None and self.fp32_tflops is not None

    @property
    def memory_bytes(self) -> int | None:
        gigabytes = self.usable_memory_gb or self.memory_gb
        return None if gigabytes is None else round(gigabytes * 1e9)
