"""Run a model's jobs on the device that the user asked for."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from onnxscan.edit.publish import no_room_in, writing_to
from onnxscan.errors import DeviceError, NodeFailed, RunError, RunTimedOut, UsageError
from onnxscan.runtime.causes import cause_of_error, tidy
from onnxscan.runtime.child import Child, NoAnswer, NoCuda, TaskFailed, TimedOut, own_environment
from onnxscan.runtime.device import Device
from onnxscan.runtime.tasks import Job, Result, Task


class Runner:
    """Runs jobs on one device, each in a fresh process. The first job settles what `auto` means."""

    def __init__(self, device: Device, folder: Path) -> None:
        self.device, self.folder = device, folder
        self.provider = device.provider
        self.may_fall_back = device.may_fall_back
        self.why_not_cuda: str | None = None
        """The first sentence of the reason, once a task has fallen back to the CPU."""
        self._kept: Child | None = None

    @contextmanager
    def one_process(self, most_bytes: int | None = None) -> Iterator[None]:
        """Let the jobs inside the block share a process, which may take so much memory."""
        with closing(Child(self.folder / "log.txt", most_bytes=most_bytes)) as self._kept:
            try:
                yield
            finally:
                self._kept = None

    def run(self, task: Task[Job, Result], job: Job, environment: Mapping[str, str] | None = None) -> Result:
        """Run a task. Raises DeviceError if CUDA was demanded and is unusable, and RunError for any other failure."""
        try:
            return self.ask(task, job, environment)
        except TimedOut:
            limit = f"{self.device.timeout:g} s"
            raise RunTimedOut(f"the run timed out after {limit} and was stopped. Raise --timeout") from None
        except TaskFailed as error:
            if error.kind == "OSError" or re.search(r"No space left|Disk quota|File too large", str(error)):
                raise no_room_in(self.folder.parent, tidy(str(error))) from None
            if refused := re.search(r"(Unknown|Failed to parse) provider option.*", str(error)):
                raise UsageError(
                    f"{tidy(refused[0])}. See the options of onnxruntime's CUDAExecutionProvider"
                ) from None
            failure = NodeFailed if "while running" in str(error) else RunError
            raise failure(cause_of_error(f"{error.kind}: {error}", self.provider.label)) from None
        except NoAnswer as death:
            raise RunError(str(death)) from None

    def ask(self, task: Task[Job, Result], job: Job, environment: Mapping[str, str] | None = None) -> Result:
        """Run a task for a caller that tells failures apart: in place of RunError, raise the child's NoAnswer."""
        may_fall_back, self.may_fall_back = self.may_fall_back, False
        try:
            return self._attempt(task, job, environment or {})
        except NoCuda as missing:
            if not may_fall_back:
                raise DeviceError(f"{self.provider.label} cannot be used: {missing}, or use the CPU") from None
            self.provider = self.provider._replace(gpu=None)
            self.why_not_cuda = str(missing).partition(". ")[0]
            return self.ask(task, job, environment)

    def _attempt(self, task: Task[Job, Result], job: Job, environment: Mapping[str, str]) -> Result:
        if self._kept:
            return self._kept.ask(task, job, self.device.timeout, self.provider)
        with closing(Child(self.folder / "log.txt", environment={**own_environment(), **environment})) as child:
            return child.ask(task, job, self.device.timeout, self.provider)


@contextmanager
def runner_on(device: Device) -> Iterator[Runner]:
    with writing_to(Path("the temporary folder")):
        folder = tempfile.TemporaryDirectory(prefix="onnxscan-")
    with folder:
        yield Runner(device, Path(folder.name))
