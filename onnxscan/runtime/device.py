"""Where a model runs, as the user asks for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from onnxscan.errors import UsageError


@dataclass(frozen=True, eq=False, repr=False)
class Device:
    name: str = "auto"
    provider_options: Mapping[str, object] = field(default_factory=dict)
    timeout: float | None = None
    """Seconds for each child process."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", str(self.name).lower()):
            raise UsageError(f"the device must be auto, cpu, cuda or cuda:N, not '{self.name}'")
        if self.timeout is not None and not 0 < self.timeout < 1e6:
            raise UsageError(f"the time-out must be a positive number of seconds, not {self.timeout}")
        if self.provider_options and self.gpu is None:
            raise UsageError("provider options are for CUDA, and the device is the CPU. Drop them, or use CUDA")

    @property
    def gpu(self) -> int | None:
        """The GPU to try first."""
        return None if self.name.lower() == "cpu" else int(self.name.partition(":")[2] or 0)

    @property
    def may_fall_back(self) -> bool:
        return self.name.lower() == "auto"
