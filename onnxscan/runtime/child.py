"""Start child processes, wait for them, and clean up whatever happens."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onnxscan.errors import DeviceError, RunError, UsageError
from onnxscan.runtime.causes import cause_of_death, cause_of_error, missing_for_cuda, tidy
from onnxscan.runtime.device import Device


class Runner:
    """Runs jobs on one device, each in a fresh process. The first job settles what `auto` means."""

    def __init__(self, device: Device, folder: Path) -> None:
        self.device, self.folder = device, folder
        self.gpu = device.gpu
        self.may_fall_back = device.may_fall_back
        self.why_not_cuda: str | None = None

    @property
    def device_name(self) -> str:
        return "cpu" if self.gpu is None else f"cuda:{self.gpu}"

    def run(self, task: str, job: Mapping[str, Any], environment: Mapping[str, str] | None = None) -> Any:
        """`task` is `module:function`. Raises DeviceError if CUDA was demanded and is unusable, else RunError."""
        result, log = self._attempt(task, job, environment or {})
        if self.gpu is not None and (missing := missing_for_cuda(result, log)):
            if not self.may_fall_back:
                raise DeviceError(f"{self.device_name} cannot be used: {missing}, or use the CPU")
            self.gpu, self.why_not_cuda = None, missing
            result, log = self._attempt(task, job, environment or {})
        self.may_fall_back = False
        if refused := re.search(r"(Unknown|Failed to parse) provider option.*", result.get("error", "")):
            raise UsageError(f"{tidy(refused[0])}. See the options of onnxruntime's CUDAExecutionProvider")
        if "value" not in result:
            raise RunError(cause_of_error(result["error"], self.device_name))
        return result["value"]

    def _attempt(self, task: str, job: Mapping[str, Any], extra: Mapping[str, str]) -> tuple[dict[str, Any], str]:
        options = {key: str(int(v) if isinstance(v, bool) else v) for key, v in self.device.provider_options.items()}
        job = {**job, "task": task, "gpu": self.gpu, "provider_options": options, "folder": str(self.folder)}
        result, log = self.folder / "result.json", self.folder / "log.txt"
        result.unlink(missing_ok=True)
        (self.folder / "job.json").write_text(json.dumps(job), "utf-8")
        command = [sys.executable, "-P", "-m", "onnxscan.runtime.worker", str(self.folder)]
        with log.open("wb") as output, started(command, {**own_environment(), **extra}, output, output) as child:
            try:
                code = child.wait(self.device.timeout)
            except subprocess.TimeoutExpired:
                limit = f"{self.device.timeout:g} s"
                raise RunError(f"the run timed out after {limit} and was stopped. Raise --timeout") from None
        said = log.read_text("utf-8", "replace")
        if not result.exists():
            raise RunError(cause_of_death(code, said))
        return json.loads(result.read_text("utf-8")), said


def own_environment() -> dict[str, str]:
    """For a child of this interpreter: it finds the same packages, also from a notebook that changed sys.path."""
    folders = os.pathsep.join(os.path.abspath(folder) for folder in sys.path if folder)
    home = str(Path(__file__).parents[2])
    return {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": f"{folders}{os.pathsep}{home}"}


@contextmanager
def started(
    command: list[str], environment: Mapping[str, str], stdout: Any, stderr: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that ends with the block. Its stdin is a pipe, so it can also tell when this process is killed."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=environment) as child:
        try:
            yield child
        finally:
            child.kill()
            child.wait()


@contextmanager
def runner_on(device: Device) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory(prefix="onnxscan-") as folder:
        yield Runner(device, Path(folder))
