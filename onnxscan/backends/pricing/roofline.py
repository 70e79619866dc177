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
from onnxscan.targets import rates
from onnxscan.targets.calibration import Calibration
from onnxscan.targets.rates import MATMULS, KernelClass, Rate
from onnxscan.targets.target import Target

_SHORT_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_WITHOUT_TENSOR_CORES = (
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


def peak_flops(target: Target, dtype: int, kernel_class: KernelClass = KernelClass.MATMUL) -> float:
    """A second, for a matmul. A device without the type falls back on the next wider one."""
    on_integers = kernel_class is KernelClass.INTEGER_MATMUL
    peaks = [target.tf32_tflops, target.fp32_tflops]
    if dtype in _SHORT_FLOATS or on_integers:
        peaks.insert(0, target.fp16_tflops)
    if on_integers:
        peaks.insert(0, target.int8_tops)
    return 1e12 * next(filter(None, peaks))


def peak_bandwidth(target: Target) -> float:
    return 1e9 * (target.bandwidth_gb_s or 0)


def calibration_notes(calibration: Calibration) -> Iterator[str]:
    if calibration.speed_spread and calibration.speed_spread > constants.STEADY_SPREAD:
        yield (
            f"The speed of the machine varied by {calibration.speed_spread - 1:.0%} during its calibration, and "
            "predicted times may be off by as much. If other work was running, calibrate again without it."
        )
    if calibration.failed:
        keys = ", ".join(rate.key for rate in calibration.failed)
        yield f"These rates could not be measured in the calibration, and are estimated: {keys}."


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
        widening = constants.LAUNCH_ERROR * shares["launch"]
        return ErrorRange(self.error.low * (1 - widening), self.error.high * (1 + widening))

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
        return cost.flops / self._plain_speed

    def _seconds_to_multiply(self, cost: KernelCost, matrix: Matrix) -> float:
        kernel_class = cost.workload.kernel_class
        return cost.flops * self._padding(kernel_class, matrix) / self._matmul_speed(kernel_class, cost.dtype)

    def _matmul_speed(self, kernel_class: KernelClass, dtype: int) -> float:
        """FLOPs a second."""
        in_float16 = self._measured(rates.float16_speed(kernel_class)) if dtype in _SHORT_FLOATS else None
        if speed := in_float16 or self._measured_speed(kernel_class):
            return 1e9 * speed
        if kernel_class in _WITHOUT_TENSOR_CORES:
            return self._plain_speed
        by_class = {KernelClass.GROUPED_CONV: self.efficiency.grouped, KernelClass.ATTENTION: self.efficiency.attention}
        return by_class.get(kernel_class, self.efficiency.dense) * peak_flops(self.target, dtype, kernel_class)

    @property
    def _plain_speed(self) -> float:
        """FLOPs a second without tensor cores."""
        return self.efficiency.plain * 1e12 * (self.target.fp32_tflops or 0)

    def _padding(self, kernel_class: KernelClass, matrix: Matrix) -> float:
        """How many times its own FLOPs a matmul takes, since the hardware works on whole tiles."""
        if kernel_class in (*_WITHOUT_TENSOR_CORES, KernelClass.ATTENTION) or not (matrix.columns and matrix.inner):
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
