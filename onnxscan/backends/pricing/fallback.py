"""The time of a model on a GPU whose runtime leaves some kernels to the host's CPU."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from onnxscan.backends import constants
from onnxscan.backends.constants import ErrorRange
from onnxscan.backends.kernels.fused_graph import COPY, DeviceKind, Kernel
from onnxscan.backends.pricing.interface import FALLBACK, KernelCost, KernelTime, Pricing, Workload
from onnxscan.backends.pricing.roofline import Roofline


@dataclass(frozen=True)
class WithFallback(Pricing):
    gpu: Roofline
    host: Roofline

    def workload(self, kernel: Kernel, macs: int, flops: int, largest: int) -> Workload:
        if kernel.name == COPY:
            return Workload(is_a_copy=True)
        return (self.host if kernel.device is DeviceKind.CPU else self.gpu).workload(kernel, macs, flops, largest)

    def price(self, cost: KernelCost) -> KernelTime:
        if cost.workload.is_a_copy:
            nbytes = cost.traffic // 2  # They count as read and as written.
            return KernelTime(cost.launches * constants.COPY_WAIT_SECONDS + nbytes / self._link_bandwidth, FALLBACK)
        if cost.device is DeviceKind.CPU:
            return KernelTime(self.host.price(cost).seconds, FALLBACK)
        return self.gpu.price(cost)

    def error_range(self, shares: Mapping[str, float]) -> ErrorRange:
        """Each device's share of the time is as far off as that device's times may be."""
        on_the_gpu, share = self.gpu.error_range(shares), shares.get(FALLBACK, 0)
        on_the_host = constants.CALIBRATED_HOST_ERROR if self.host.target.calibration else constants.ASSUMED_HOST_ERROR
        return ErrorRange(
            *((1 - share) * gpu + share * host for gpu, host in zip(on_the_gpu, on_the_host, strict=True))
        )

    def notes(self) -> Iterator[str]:
        return self.gpu.notes()

    @property
    def _link_bandwidth(self) -> float:
        target = self.gpu.target
        shared = target.bandwidth_gb_s if target.unified_memory else None
        return 1e9 * (target.link_gb_s or shared or constants.LINK_GB_S)
