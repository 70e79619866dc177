"""The roofline of a GPU. A calibration's rates already hold all that is added here to the peaks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import hypot

from onnx import TensorProto

from onnxscan.backends import constants
from onnxscan.backends.constants import ErrorRange, LaunchTimes
from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.pricing.gpu_launches import bias_pass, in_launches
from onnxscan.backends.pricing.interface import KernelCost, KernelTime, Launch, Workload
from onnxscan.backends.pricing.matmuls import Matrix, winograd_share
from onnxscan.backends.pricing.peaks import peak_bandwidth
from onnxscan.backends.pricing.roofline import WITHOUT_TENSOR_CORES, Roofline, calibration_notes, widened
from onnxscan.graph import dtypes
from onnxscan.hardware.rates import KernelClass


@dataclass(frozen=True)
class GpuRoofline(Roofline):
    """By default that of torch.compile."""

    launch_times: LaunchTimes = constants.LAUNCH_TIMES

    def workload(self, kernel: Kernel, macs: int, flops: int, largest: int) -> Workload:
        whole = super().workload(kernel, macs, flops, largest)
        return in_launches(kernel, whole._replace(winograd_share=winograd_share(kernel)), flops) if macs else whole

    def price(self, cost: KernelCost) -> KernelTime:
        further = [_cost_of(launch, cost) for launch in cost.workload.further]
        first = cost._replace(flops=max(0, cost.flops - sum(each.flops for each in further)))
        price = super().price if self.target.calibration else self._price_from_peaks
        times = [price(each) for each in (first, *further)]
        return KernelTime(sum(time.seconds for time in times), max(times).bound)

    def notes(self) -> Iterator[str]:
        if self.target.calibration:
            yield from calibration_notes(self.target.calibration)

    @property
    def _interval(self) -> float:
        """The least time from one launch to the next, in which the CPU prepares it."""
        return 0

    def _price_from_peaks(self, cost: KernelCost) -> KernelTime:
        sustained = self.target.sustained_share or 1
        compute = self._seconds_to_compute(cost) / sustained
        memory = self._seconds_to_move(cost.unavoidable, round((cost.traffic - cost.unavoidable) / sustained))
        if _is_decoding(cost.workload):
            memory = max(memory, cost.traffic / (constants.CACHE_SHARE * peak_bandwidth(self.target)))
        work = hypot(compute, memory)
        on_the_gpu = cost.launches * self.launch_times.kernel + work + self._seconds_unfilled(cost, work)
        seconds = max(on_the_gpu, cost.launches * self._interval)
        parts = {"compute": compute, "memory": memory, "launch": seconds - work}
        return KernelTime(seconds, max(parts, key=parts.__getitem__))

    def _seconds_unfilled(self, cost: KernelCost, work: float) -> float:
        """While a matmul starts and ends, too few tiles are under way to fill the GPU. A short one never fills it."""
        if not (cost.workload.matrix and work) or cost.workload.kernel_class in WITHOUT_TENSOR_CORES:
            return 0
        longest = cost.launches * self.launch_times.filling
        return longest * work / (longest + work)

    def _seconds_to_multiply(self, cost: KernelCost, matrix: Matrix) -> float:
        seconds, target = super()._seconds_to_multiply(cost, matrix), self.target
        is_plain_float32 = cost.dtype == TensorProto.FLOAT and not (target.tf32_tflops or target.calibration)
        uses_winograd = is_plain_float32 and cost.workload.kernel_class is KernelClass.CONV and matrix.taps == 9
        return seconds / constants.WINOGRAD_GAIN if uses_winograd and cost.workload.winograd_share < 1 else seconds

    def _tile(self, kernel_class: KernelClass, matrix: Matrix) -> tuple[int, int]:
        return constants.GPU_TILE_COLUMNS, constants.GPU_TILE_INNER

    def _padding(self, kernel_class: KernelClass, matrix: Matrix) -> float:
        if kernel_class is KernelClass.ATTENTION:
            return max(1, constants.QUERY_TILE / max(1, matrix.rows * matrix.sharing))
        return super()._padding(kernel_class, matrix)


class SmallBatchRoofline(GpuRoofline):
    def error_range(self, shares: Mapping[str, float]) -> ErrorRange:
        """Its launches need no wider range."""
        return widened(constants.UNCHECKED_ERROR, shares) if self.target.calibration else self.error


class CudaProviderRoofline(SmallBatchRoofline):
    def workload(self, kernel: Kernel, macs: int, flops: int, largest: int) -> Workload:
        """Its option fuse_conv_bias is off by default."""
        whole = super().workload(kernel, macs, flops, largest)
        return whole._replace(further=whole.further + bias_pass(kernel))

    @property
    def _interval(self) -> float:
        return self.launch_times.onnxruntime


def _cost_of(launch: Launch, whole: KernelCost) -> KernelCost:
    times = whole.launches * launch.times
    traffic = times * dtypes.byte_count(whole.dtype, launch.elements)
    workload = Workload(launch.kernel_class, launch.matrix)
    return KernelCost(
        whole.node, whole.device, times, workload, whole.dtype, flops=times * launch.flops, traffic=traffic
    )


def _is_decoding(workload: Workload) -> bool:
    matrix = workload.matrix
    return workload.kernel_class is KernelClass.ATTENTION and matrix is not None and matrix.rows == 1
