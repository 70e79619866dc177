"""How much memory this process takes on its device."""

import os
import platform
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from onnxscan.runtime.provider import Provider
from onnxscan.runtime.tasks import Reading
from onnxscan.runtime.worker.cuda import device_name


def _reading(peak: int | None, method: str, baseline: int | None = None, approximate: bool = False) -> Reading:
    return Reading(peak=peak, baseline=baseline, method=method, approximate=approximate)


class HostMemoryMeter:
    def __init__(self) -> None:
        self.baseline = resident().now

    def capacity(self) -> None:
        """Give nothing, since the parent knows the machine's memory."""

    def sample(self) -> None:
        """Do nothing, since the operating system keeps the peak."""

    def reading(self) -> Reading:
        return _reading(
            resident().most, "peak resident memory of the process, from the operating system", self.baseline
        )


class Resident(NamedTuple):
    now: int
    most: int


def resident() -> Resident:
    if sys.platform == "linux":  # Not ru_maxrss, which a child inherits from its parent here.
        status = Path("/proc/self/status").read_text("ascii", "replace")
        now, most = (1024 * int(re.findall(rf"{key}:\s*(\d+)", status)[0]) for key in ("VmRSS", "VmHWM"))
        return Resident(now, most)
    import psutil

    memory = psutil.Process().memory_info()
    if sys.platform == "win32":
        return Resident(memory.rss, memory.peak_wset)
    import resource

    return Resident(memory.rss, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


class GpuMemoryMeter:
    """Reads a GPU's memory, and must be made before the process has a CUDA context.

    The arena never shrinks, so a sample after a run sees its peak.
    """

    def __init__(self, uuid: str) -> None:
        import pynvml

        self.nvml: Any = pynvml
        self.own = self.rise = 0
        self.failure: str | None = None
        try:
            pynvml.nvmlInit()
            self.device = self._handle(uuid)
        except pynvml.NVMLError as error:
            self.failure = str(error)
        self.before = None if self.failure else self._used()
        # In a container the ids may be the host's. One that is listed already is then someone else's.
        self.is_listed_as_other = not self.failure and self._listed() > 0

    def _handle(self, uuid: str) -> Any:
        try:
            return self.nvml.nvmlDeviceGetHandleByUUID(uuid)
        except self.nvml.NVMLError:  # CUDA gives a MIG slice's UUID like any other, and NVML has its own prefix.
            return self.nvml.nvmlDeviceGetHandleByUUID(uuid.replace("GPU-", "MIG-"))

    def _used(self) -> int | None:
        """Give the memory in use on the whole GPU. One with unified memory has no such figure."""
        try:
            return int(self.nvml.nvmlDeviceGetMemoryInfo(self.device).used)
        except self.nvml.NVMLError:
            return None

    def capacity(self) -> int | None:
        """Give the GPU's total memory, or None with unified memory or without NVML."""
        return None if self.before is None else int(self.nvml.nvmlDeviceGetMemoryInfo(self.device).total)

    def _listed(self) -> int:
        """Give the memory that NVML lists for this process. Its figure is None on Windows, and in some containers 0."""
        try:
            processes = self.nvml.nvmlDeviceGetComputeRunningProcesses(self.device)
        except self.nvml.NVMLError:
            return 0
        return sum(process.usedGpuMemory or 0 for process in processes if process.pid == os.getpid())

    def sample(self) -> None:
        if not self.failure:
            self.own = max(self.own, 0 if self.is_listed_as_other else self._listed())
        if self.before is not None:
            self.rise = max(self.rise, (self._used() or 0) - self.before)

    def reading(self) -> Reading:
        if self.own:
            return _reading(self.own, "GPU memory of the process, from NVML")
        if self.rise > 0:
            method = "approximate: the rise in the whole GPU's memory, as NVML has no figure for this process"
            return _reading(self.rise, method, approximate=True)
        return _reading(None, f"none: NVML gives no figure ({self.failure or 'the memory in use did not rise'})")


def processor_name(provider: Provider) -> str:
    if provider.gpu is not None:
        return device_name(provider.gpu)
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
