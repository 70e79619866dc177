"""Where a model runs, as the user asks for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from onnxscan.errors import UsageError
from onnxscan.runtime.provider import Provider

MOST_THREADS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Device:
    name: str = "auto"
    provider_options: Mapping[str, object] = field(default_factory=dict)
    timeout: float | None = None
    """Seconds for each child process."""
    threads: int | None = None
    """The threads on the CPU. The runtime's default is one for each core."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", str(self.name).lower()):
            raise UsageError(f"the device must be auto, cpu, cuda or cuda:N, not '{self.name}'")
        if self.timeout is not None and not 0 < self.timeout < 1e6:
            raise UsageError(f"the time-out must be a positive number of seconds, not {self.timeout}")
        if self.provider_options and self.name.lower() == "cpu":
            raise UsageError("provider options are for CUDA, and the device is the CPU. Drop them, or use CUDA")
        if self.threads is not None and (type(self.threads) is not int or not 1 <= self.threads <= MOST_THREADS):
            raise UsageError(f"the threads must be a whole number from 1 to {MOST_THREADS}, not {self.threads!r}")
        chosen = str(self.provider_options.get("device_id", 0))
        if not re.fullmatch(r"[0-9]{1,4}", chosen):
            raise UsageError(f"the provider option device_id must be the number of a GPU, not '{chosen}'")
        if "device_id" in self.provider_options and int(chosen) != self.gpu:
            raise UsageError(f"the device is {self.name}, but the provider option device_id is {chosen}. Drop one")

    @property
    def gpu(self) -> int | None:
        """The GPU to try first."""
        if self.name.lower() == "cpu":
            return None
        return int(self.name.partition(":")[2] or str(self.provider_options.get("device_id", 0)))

    @property
    def provider(self) -> Provider:
        """The provider to try first."""
        options = {
            key: str(int(value) if isinstance(value, bool) else value) for key, value in self.provider_options.items()
        }
        return Provider(self.gpu, options, self.threads)

    @property
    def may_fall_back(self) -> bool:
        return self.name.lower() == "auto"


def device_like(kind: str, timeout: float | None, threads: int | None) -> Device:
    """Give this machine's device of a target's kind."""
    return Device({"gpu": "cuda", "cpu": "cpu"}[kind], timeout=timeout, threads=threads)
