"""The execution provider that a child runs a model on. This also runs in MXNet's older Python."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class ProviderKind(NamedTuple):
    """One of onnxruntime's execution providers. Its kernels, limits, meter and settings are looked up by this."""

    key: str
    """Its name, as --device, the tables of kernels and onnxruntime's bindings write it."""
    title: str
    exact_options: tuple[tuple[str, str], ...] = ()
    """With these it computes in the model's own types."""

    @property
    def name(self) -> str:
        return f"{self.title}ExecutionProvider"


CPU = ProviderKind("cpu", "CPU")
CUDA = ProviderKind("cuda", "CUDA", exact_options=(("use_tf32", "0"),))  # TF32 rounds every product to 10 bits.


class Provider(NamedTuple):
    """A provider on one device, with its options."""

    gpu: int | None = None
    """None for the CPU."""
    options: Mapping[str, str] = {}
    """The options of the CUDA provider."""
    threads: int | None = None

    @property
    def kind(self) -> ProviderKind:
        return CPU if self.gpu is None else CUDA

    @property
    def label(self) -> str:
        """The device's name, as --device takes it."""
        return self.kind.key if self.gpu is None else f"{self.kind.key}:{self.gpu}"

    @property
    def device(self) -> tuple[str, int]:
        """The device, as onnxruntime's values and bindings take it."""
        return self.kind.key, self.gpu or 0

    def with_options(self, further: Mapping[str, str]) -> Provider:
        return self._replace(options={**self.options, **further})

    def exact(self) -> Provider:
        """Add the options for exact float32. In a narrower type they would choose other kernels than people run."""
        return self.with_options(dict(self.kind.exact_options))

    def for_a_session(self, only_device: bool = False) -> list[Any]:
        """List the providers for a session. With `only_device`, the CPU does not take what the GPU leaves."""
        if self.kind is CPU:
            return [CPU.name]
        own = self.kind.name, {**self.options, "device_id": str(self.gpu)}
        return [own] if only_device else [own, CPU.name]


class Context(NamedTuple):
    """What every task is given beside its job."""

    provider: Provider = Provider()
    folder: Path = Path()
    """The folder for the files that it writes."""
