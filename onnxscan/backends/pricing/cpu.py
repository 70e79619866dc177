"""The roofline of a CPU. With a calibration it also prices loops, the cache, and the first row of a matmul."""

from collections.abc import Iterator, Mapping
from math import inf

from onnxscan.backends import constants
from onnxscan.backends.constants import ErrorRange
from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.pricing.cpu_classes import UNFOLDED, class_on_a_cpu
from onnxscan.backends.pricing.cpu_loops import loops_of
from onnxscan.backends.pricing.interface import KernelCost, Loop, Workload
from onnxscan.backends.pricing.matmuls import Matrix, matrix_of
from onnxscan.backends.pricing.roofline import Roofline, calibration_notes
from onnxscan.hardware import rates
from onnxscan.hardware.calibration import Version
from onnxscan.hardware.rates import KernelClass


class CpuRoofline(Roofline):
    def workload(self, kernel: Kernel, macs: int, flops: int, largest: int) -> Workload:
        kernel_class = class_on_a_cpu(kernel, macs > 0)
        loops = tuple(loops_of(kernel, kernel_class, macs, flops, largest))
        return Workload(kernel_class, matrix_of(kernel, macs) if macs else None, loops)

    def error_range(self, shares: Mapping[str, float]) -> ErrorRange:
        if self.target.calibration is None:
            return super().error_range(shares)
        return constants.CALIBRATED_CPU_ERROR if self._is_additive else constants.VERSION_1_CPU_ERROR

    def notes(self) -> Iterator[str]:
        if self.target.calibration is None:
            yield "The predicted time rests on the target's peak rates alone, which is unchecked for a CPU."
            return
        if not self._is_additive:
            yield (
                "This calibration lacks some rates that are in use now. For closer times, run onnxscan calibrate again."
            )
        yield from calibration_notes(self.target.calibration)

    @property
    def _is_additive(self) -> bool:
        return self.target.calibration is not None and self.target.calibration.version >= Version.ADDITIVE

    def _combined(self, compute: float, memory: float) -> float:
        """A core mostly waits for its data."""
        return compute + memory if self._is_additive else super()._combined(compute, memory)

    def _seconds_to_compute(self, cost: KernelCost) -> float:
        in_loops = cost.launches * sum(map(self._seconds_in, cost.workload.loops))
        if cost.workload.matrix:
            return in_loops + super()._seconds_to_compute(cost)
        return in_loops or super()._seconds_to_compute(cost)

    def _seconds_in(self, loop: Loop) -> float:
        """0 without a calibration."""
        nanoseconds = loop.rows * (self._measured(rates.row_time(loop.kernel_class)) or 0)
        speed = self._measured_speed(loop.kernel_class)
        return (nanoseconds + (loop.elements / speed if speed else 0)) / 1e9

    def _seconds_to_multiply(self, cost: KernelCost, matrix: Matrix) -> float:
        seconds = super()._seconds_to_multiply(cost, matrix)
        first_speed, rows = self._measured(rates.first_row_speed(cost.workload.kernel_class)), max(matrix.rows, 1)
        if first_speed is None:
            return seconds
        other_rows = rows - 1 if self._is_additive else rows
        return cost.flops / rows / (1e9 * first_speed) + seconds * other_rows / rows

    def _tile(self, kernel_class: KernelClass, matrix: Matrix) -> tuple[int, int]:
        """Where the unfolding of windows has no measured speed, the padding stands for it."""
        if kernel_class in UNFOLDED and self._measured_speed(KernelClass.UNFOLDING):
            return 1, 1
        block = self.target.channel_block or 1
        return block, block * matrix.taps if kernel_class in (KernelClass.CONV, KernelClass.POINTWISE_CONV) else 1

    def _seconds_to_stream(self, activations: int) -> float:
        missed = activations**2 / (activations**2 + constants.CPU_CACHE_BYTES**2)
        in_the_cache = (1 - missed) * activations / (1e9 * (self._measured(rates.CACHE) or inf))
        return missed * super()._seconds_to_stream(activations) + in_the_cache
