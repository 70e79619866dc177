"""The execution provider that a child runs a model on. This also runs in MXNet's older Python."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Provider(NamedTuple):
    gpu: int | None = None
    """None for the CPU."""
    options: Mapping[str, str] = {}
    """Those of the CUDA provider."""
    threads: int | None = None

    @property
    def is_cuda(self) -> bool:
        return self.gpu is not None

    @property
    def name(self) -> str:
        return CUDA if self.is_cuda else CPU

    @property
    def label(self) -> str:
        """As --device takes it."""
        return f"cuda:{self.gpu}" if self.is_cuda else "cpu"

    @property
    def device(self) -> tuple[str, int]:
        """As onnxruntime's values and bindings take it."""
        return ("cpu", 0) if self.gpu is None else ("cuda", self.gpu)

    def with_options(self, further: Mapping[str, str]) -> Provider:
        return self._replace(options={**self.options, **further})

    def for_a_session(self, only_device: bool = False) -> list[Any]:
        """With `only_device`, the CPU does not take what the GPU leaves."""
        if not self.is_cuda:
            return [CPU]
        cuda = CUDA, {**self.options, "device_id": str(self.gpu)}
        return [cuda] if only_device else [cuda, CPU]


class Context(NamedTuple):
    """What every task is given beside its job."""

    provider: Provider = Provider()
    folder: Path = Path()
    """For the files that it writes."""
