"""Run a model's jobs on the device that the user asked for."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from onnxscan.errors import DeviceError, RunError, UsageError
from onnxscan.runtime.causes import cause_of_error, tidy
from onnxscan.runtime.child import Child, NoAnswer, NoCuda, TaskFailed, TimedOut, own_environment
from onnxscan.runtime.device import Device


class Runner:
    """Runs jobs on one device, each in a fresh process. The first job settles what `auto` means."""

    def __init__(self, device: Device, folder: Path) -> None:
        self.device, self.folder = device, folder
        self.gpu = device.gpu
        self.may_fall_back = device.may_fall_back
        self.why_not_cuda: str | None = None
        """The first sentence of the reason, once a task has fallen back to the CPU."""
        self._kept: Child | None = None

    @contextmanager
    def one_process(self) -> Iterator[None]:
        """The jobs inside the block share a process."""
        with closing(Child(self.folder / "log.txt")) as self._kept:
            try:
                yield
            finally:
                self._kept = None

    @property
    def device_name(self) -> str:
        return "cpu" if self.gpu is None else f"cuda:{self.gpu}"

    def run(self, task: str, job: Mapping[str, Any], environment: Mapping[str, str] | None = None) -> Any:
        """Raises DeviceError if CUDA was demanded and is unusable, and RunError for any other failure."""
        may_fall_back, self.may_fall_back = self.may_fall_back, False
        try:
            return self._attempt(task, job, environment or {})
        except NoCuda as missing:
            if not may_fall_back:
                raise DeviceError(f"{self.device_name} cannot be used: {missing}, or use the CPU") from None
            self.gpu, self.why_not_cuda = None, str(missing).partition(". ")[0]
            return self.run(task, job, environment)
        except TimedOut:
            limit = f"{self.device.timeout:g} s"
            raise RunError(f"the run timed out after {limit} and was stopped. Raise --timeout") from None
        except TaskFailed as error:
            if refused := re.search(r"(Unknown|Failed to parse) provider option.*", str(error)):
                raise UsageError(
                    f"{tidy(refused[0])}. See the options of onnxruntime's CUDAExecutionProvider"
                ) from None
            raise RunError(cause_of_error(f"{error.kind}: {error}", self.device_name)) from None
        except NoAnswer as death:
            raise RunError(str(death)) from None

    def _attempt(self, task: str, job: Mapping[str, Any], environment: Mapping[str, str]) -> Any:
        options = {key: str(int(v) if isinstance(v, bool) else v) for key, v in self.device.provider_options.items()}
        place = {"gpu": self.gpu, "provider_options": options, "threads": self.device.threads}
        job = {**job, **place, "folder": str(self.folder)}
        if self._kept:
            return self._kept.ask(task, job, self.device.timeout)
        with closing(Child(self.folder / "log.txt", environment={**own_environment(), **environment})) as child:
            return child.ask(task, job, self.device.timeout)


@contextmanager
def runner_on(device: Device) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory(prefix="onnxscan-") as folder:
        yield Runner(device, Path(folder))
