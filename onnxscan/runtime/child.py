"""A child process that does one task after another, and is started again if it dies. All children are of this kind."""

import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from onnxscan.render.text import byte_size
from onnxscan.runtime.causes import KILLED, cause_of_death, missing_for_cuda
from onnxscan.runtime.machine import own_memory
from onnxscan.runtime.provider import CPU, CUDA, Provider
from onnxscan.runtime.tasks import Job, Result, Task

# Makes onnxscan importable in a foreign interpreter, without the packages that lie beside it.
_BOOTSTRAP = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util as util
spec = util.spec_from_file_location("onnxscan", sys.argv[1])
spec.loader.exec_module(sys.modules.setdefault("onnxscan", util.module_from_spec(spec)))
from onnxscan.runtime.worker.serve import serve
serve()
"""

_ON_THE_CPU = Provider()
_WATCH_SECONDS = 0.05


class NoAnswer(Exception):
    """A task gave no value. The message says why."""


class TaskFailed(NoAnswer):
    """The task raised an exception, whose class is named in `kind`."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


class NoCuda(NoAnswer):
    """The task is for a GPU, and CUDA cannot be used."""


class TimedOut(NoAnswer):
    """The task ran out of time, and the process has been stopped."""


class Crashed(NoAnswer):
    """The process died of a fault of its own."""


class OutOfMemory(NoAnswer):
    """The process took too much memory, and has been stopped by us or by the system."""


class Child:
    def __init__(
        self,
        log: Path,
        python: Sequence[str] = (sys.executable,),
        environment: Mapping[str, str] | None = None,
        most_bytes: int | None = None,
    ) -> None:
        """Prepare a child whose tasks write their files beside the `log`.

        It is stopped if it takes more memory than `most_bytes`.
        """
        self._log, self._python, self._most_bytes = log, python, most_bytes
        self._environment = own_environment() if environment is None else environment
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._pid: int | None = None
        self._provider = CPU

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def ask(self, task: Task[Job, Result], job: Job, timeout: float | None, provider: Provider = _ON_THE_CPU) -> Result:
        self.send(task, job, provider)
        result: Result = self.receive(timeout)
        return result

    def send(self, task: Task[Job, Any], job: Job, provider: Provider = _ON_THE_CPU) -> None:
        """Send a task and return at once, so that several children can work at the same time."""
        process = self._process or self._start()
        self._provider = provider.kind
        request = {
            "module": task.module,
            "function": task.function,
            "job": job,
            "provider": provider,
            "folder": str(self._log.parent),
        }
        assert process.stdin is not None
        with suppress(OSError):  # A process that is dead shows when its answer is awaited.
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()

    def receive(self, timeout: float | None) -> Any:
        """Wait for the value of the task that was sent. Raises NoAnswer if there is none."""
        assert self._process is not None
        reply = self._next_reply(timeout)
        if reply is None:
            code = self._process.wait()
            self.close()
            death = OutOfMemory if code == KILLED else Crashed
            raise death(cause_of_death(code, self._said()))
        if "value" in reply:
            return reply["value"]
        if self._provider is CUDA and (missing := missing_for_cuda(reply, self._said())):
            raise NoCuda(missing)
        raise TaskFailed(reply["error"], reply["kind"])

    def _next_reply(self, timeout: float | None) -> dict[str, Any] | None:
        """Wait for the next reply, which is None if the process has died."""
        deadline = time.monotonic() + (timeout or math.inf)
        while (left := deadline - time.monotonic()) > 0:
            with suppress(queue.Empty):
                return self._replies.get(timeout=min(left, _WATCH_SECONDS))
            if self._most_bytes and self._pid and own_memory(self._pid) > self._most_bytes:
                self.close()
                raise OutOfMemory(f"it took more than the {byte_size(self._most_bytes)} that this machine can spare")
        self.close()
        raise TimedOut(f"it gave no answer within {timeout:g} s")

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        if self._pid and self._pid != process.pid and process.poll() is None:  # Under uv it is not our own child.
            with suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)
        with suppress(BrokenPipeError), process:
            process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [*self._python, "-c", _BOOTSTRAP, str(Path(__file__).parents[1] / "__init__.py")]
        try:
            with self._log.open("wb") as log:
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=self._environment)
        except OSError as error:
            raise NoAnswer(f"{self._python[0]} cannot be started: {error.strerror}") from None
        self._replies = queue.SimpleQueue()
        self._pid = None
        threading.Thread(target=self._listen, args=(self._process.stdout, self._replies), daemon=True).start()
        return self._process

    def _listen(self, stream: IO[bytes], replies: "queue.SimpleQueue[dict[str, Any] | None]") -> None:
        with suppress(ValueError, OSError):  # The stream is closed when the child is.
            for line in stream:
                if line.startswith(b'{"pid"'):
                    self._pid = json.loads(line)["pid"]
                elif line.startswith(b'{"'):  # A wrapper script may have printed something first.
                    replies.put(json.loads(line))
        replies.put(None)

    def _said(self) -> str:
        return self._log.read_text("utf-8", "replace")


def own_environment() -> dict[str, str]:
    """Give an environment in which a child finds our packages, also from a notebook that changed sys.path."""
    folders = os.pathsep.join(os.path.abspath(folder) for folder in sys.path if folder)
    return {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": folders}
