"""A roofline for each kernel, and its launch. The rates come from a calibration, or else as shares of the peaks."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil, hypot

from onnx import TensorProto

from onnxscan.backends import constants
from onnxscan.backends.constants import EfficiencyFactors, ErrorRange
from onnxscan.backends.pricing.interface import KernelCost, KernelTime, Pricing
from onnxscan.backends.pricing.matmuls import Matrix
from onnxscan.backends.pricing.peaks import peak_bandwidth, peak_flops, plain_peak_flops, share_of_float32
from onnxscan.hardware import rates
from onnxscan.hardware.calibration import Calibration
from onnxscan.hardware.rates import MATMULS, KernelClass, Rate
from onnxscan.hardware.target import Target

WITHOUT_TENSOR_CORES = (
    KernelClass.DEPTHWISE_CONV,
    KernelClass.PLAIN_DEPTHWISE_CONV,
    KernelClass.INTEGER_DEPTHWISE_CONV,
)
_SIMILAR_CLASSES = {
    KernelClass.INTEGER_DEPTHWISE_CONV: KernelClass.DEPTHWISE_CONV,
    KernelClass.RECURRENT: KernelClass.BATCHED_MATMUL,
    KernelClass.SOFTPLUS: KernelClass.FUNCTION,
    KernelClass.BATCH_NORM: KernelClass.ARITHMETIC,
    KernelClass.SLOW_REDUCTION: KernelClass.REDUCTION,
    KernelClass.EXPANSION: KernelClass.COPY,
}
"""Whose speed a class takes if the calibration has none for it."""


def calibration_notes(calibration: Calibration) -> Iterator[str]:
    if calibration.speed_spread and calibration.speed_spread > constants.STEADY_SPREAD:
        yield (
            f"The speed of the machine varied by {calibration.speed_spread - 1:.0%} during its calibration, and "
            "predicted times may be off by as much. If other work was running, calibrate again without it."
        )
    if calibration.failed:
        keys = ", ".join(rate.key for rate in calibration.failed)
        yield f"These rates could not be measured in the calibration, and are estimated: {keys}."


def widened(error: ErrorRange, shares: Mapping[str, float]) -> ErrorRange:
    """The more of the time is in launches."""
    widening = constants.LAUNCH_ERROR * shares["launch"]
    return ErrorRange(error.low * (1 - widening), error.high * (1 + widening))


@dataclass(frozen=True)
class Roofline(Pricing):
    target: Target
    """It must have rates."""
    assumed_launch: float
    """Seconds, unless the calibration has a figure."""
    error: ErrorRange
    efficiency: EfficiencyFactors = constants.EFFICIENCY

    def price(self, cost: KernelCost) -> KernelTime:
        parts = {
            "compute": self._seconds_to_compute(cost),
            "memory": self._seconds_to_move(cost.unavoidable, cost.traffic - cost.unavoidable),
            "launch": cost.launches * self._launch_seconds(cost.workload.kernel_class),
        }
        seconds = parts["launch"] + self._combined(parts["compute"], parts["memory"])
        return KernelTime(seconds, max(parts, key=parts.__getitem__))

    def error_range(self, shares: Mapping[str, float]) -> ErrorRange:
        return widened(self.error, shares)

    @abstractmethod
    def _tile(self, kernel_class: KernelClass, matrix: Matrix) -> tuple[int, int]:
        """The columns and the inner terms that the hardware works on at a time."""

    def _combined(self, compute: float, memory: float) -> float:
        """Arithmetic and traffic overlap in part, so they take more than the longer of the two."""
        return hypot(compute, memory)

    def _measured(self, rate: Rate) -> float | None:
        return self.target.calibration.get(rate) if self.target.calibration else None

    def _measured_speed(self, kernel_class: KernelClass) -> float | None:
        similar = _SIMILAR_CLASSES.get(kernel_class, kernel_class)
        return self._measured(rates.speed(kernel_class)) or self._measured(rates.speed(similar))

    def _launch_seconds(self, kernel_class: KernelClass) -> float:
        microseconds = self._measured(rates.LAUNCH)
        launch = microseconds / 1e6 if microseconds else self.assumed_launch
        if kernel_class not in MATMULS:
            return launch
        return (
            launch + (self._measured(rates.launch_time(kernel_class)) or self._measured(rates.MATMUL_LAUNCH) or 0) / 1e6
        )

    def _seconds_to_compute(self, cost: KernelCost) -> float:
        if matrix := cost.workload.matrix:
            return self._seconds_to_multiply(cost, matrix)
        return cost.flops / self._plain_speed(cost.dtype)

    def _seconds_to_multiply(self, cost: KernelCost, matrix: Matrix) -> float:
        kernel_class = cost.workload.kernel_class
        return cost.flops * self._padding(kernel_class, matrix) / self._matmul_speed(kernel_class, cost.dtype)

    def _matmul_speed(self, kernel_class: KernelClass, dtype: int) -> float:
        """FLOPs a second."""
        is_like_float16 = dtype == TensorProto.FLOAT16 or (dtype == TensorProto.BFLOAT16 and self._bfloat16_is_fast)
        in_float16 = self._measured(rates.float16_speed(kernel_class)) if is_like_float16 else None
        if speed := in_float16 or self._measured_speed(kernel_class):
            return 1e9 * speed * share_of_float32(self.target, dtype)
        if kernel_class in WITHOUT_TENSOR_CORES:
            return self._plain_speed(dtype)
        by_class = {KernelClass.GROUPED_CONV: self.efficiency.grouped, KernelClass.ATTENTION: self.efficiency.attention}
        return by_class.get(kernel_class, self.efficiency.dense) * peak_flops(self.target, dtype, kernel_class)

    @property
    def _bfloat16_is_fast(self) -> bool:
        return self.target.bf16_tflops is None or self.target.bf16_tflops > (self.target.fp32_tflops or 0)

    def _plain_speed(self, dtype: int) -> float:
        """FLOPs a second without tensor cores."""
        return self.efficiency.plain * plain_peak_flops(self.target, dtype)

    def _padding(self, kernel_class: KernelClass, matrix: Matrix) -> float:
        """How many times its own FLOPs a matmul takes, since the hardware works on whole tiles."""
        if kernel_class in (*WITHOUT_TENSOR_CORES, KernelClass.ATTENTION) or not (matrix.columns and matrix.inner):
            return 1
        columns, inner = self._tile(kernel_class, matrix)
        padded = ceil(matrix.columns / columns) * columns * ceil(matrix.inner / inner) * inner
        return padded / (matrix.columns * matrix.inner)

    def _seconds_to_move(self, stored: int, activations: int) -> float:
        """Weights and inputs are `stored` in memory."""
        if self.target.calibration is None:
            return (stored + activations) / (self.efficiency.bandwidth * peak_bandwidth(self.target))
        return stored / self._bandwidth(rates.READING) + self._seconds_to_stream(activations)

    def _seconds_to_stream(self, activations: int) -> float:
        return activations / self._bandwidth(rates.STREAMING)

    def _bandwidth(self, rate: Rate) -> float:
        return 1e9 * (self._measured(rate) or 0) or peak_bandwidth(self.target)
