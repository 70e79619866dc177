"""A module in a process of its own, which serves request after request and is started again if it dies."""

import json
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from onnxscan.runtime.causes import cause_of_death, missing_for_cuda, tidy
from onnxscan.runtime.child import started

# Makes onnxscan importable in a foreign interpreter, without the packages that lie beside it.
_BOOTSTRAP = """
import importlib.util as util, sys
sys.path[:] = filter(None, sys.path)
spec = util.spec_from_file_location("onnxscan", sys.argv[1])
spec.loader.exec_module(sys.modules.setdefault("onnxscan", util.module_from_spec(spec)))
from onnxscan.runtime.worker.serve import serve
serve(sys.argv[2])
"""
_START_SECONDS = 900
"""uv may first have to download MXNet."""


class Unavailable(Exception):
    """The process cannot serve anything here."""


class Refused(Exception):
    """The process rejects this request, dies of it, or hangs."""


class Server:
    def __init__(
        self,
        python: list[str] | str,
        module: str,
        environment: Mapping[str, str],
        log: Path,
        timeout: float | None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """`python` is the interpreter's command, or the reason that there is none."""
        self.module, self.environment, self.log, self.timeout = module, environment, log, timeout
        self.python = python if isinstance(python, list) else []
        self.why_not = python if isinstance(python, str) else None
        self.settings = settings or {}
        self.version: str | None = None
        self._stack = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.Queue[bytes] = queue.Queue()
        self._pid: int | None = None

    def launch(self) -> None:
        """Returns at once, so that several frameworks can load at the same time."""
        if self._process or self.why_not:
            return
        package = str(Path(__file__).parents[1] / "__init__.py")
        command = [*self.python, "-c", _BOOTSTRAP, package, self.module]
        try:
            log = self._stack.enter_context(self.log.open("wb"))
            self._process = self._stack.enter_context(started(command, self.environment, subprocess.PIPE, log))
        except OSError as error:
            self.why_not = f"{self.python[0]} cannot be started: {error.strerror}"
            return
        self._replies = queue.Queue()
        threading.Thread(target=_pump, args=(self._process.stdout, self._replies), daemon=True).start()
        self._send({})

    def ask(self, request: Mapping[str, Any]) -> Any:
        self.launch()
        if not self.why_not and self._pid is None:
            try:
                self.version = self._receive(_START_SECONDS)
            except (Refused, Unavailable) as reason:
                self.why_not = str(reason)
                self.close()
        if self.why_not:
            raise Unavailable(self.why_not)
        self._send(request)
        return self._receive(self.timeout)

    def close(self) -> None:
        if self._pid and self._process and self._process.poll() is None:  # Under uv it is not our own child.
            with suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)
        with suppress(BrokenPipeError):
            self._stack.close()
        self._process = self._pid = None

    def _send(self, request: Mapping[str, Any]) -> None:
        assert self._process is not None and self._process.stdin is not None
        with suppress(OSError):  # A process that is dead shows when its answer is awaited.
            self._process.stdin.write(json.dumps({**self.settings, **request}).encode() + b"\n")
            self._process.stdin.flush()

    def _receive(self, seconds: float | None) -> Any:
        assert self._process is not None
        try:
            line = self._replies.get(timeout=seconds)
        except queue.Empty:
            self.close()
            raise Refused(f"it gave no answer within {seconds:g} s") from None
        if not line:
            code = self._process.wait()
            self.close()
            raise Refused(cause_of_death(code, self._said()[-300:]))
        reply = json.loads(line)
        self._pid = reply["pid"]
        if "value" in reply:
            return reply["value"]
        if self.settings.get("gpu") is not None and (missing := missing_for_cuda(reply, self._said())):
            self.why_not = missing
            raise Unavailable(missing)
        raise Refused(tidy(reply["error"]))

    def _said(self) -> str:
        return self.log.read_text("utf-8", "replace")


def _pump(stream: IO[bytes], replies: "queue.Queue[bytes]") -> None:
    with suppress(ValueError, OSError):  # The stream is closed when the server is.
        for line in stream:
            if line.startswith(b'{"'):  # A wrapper script may have printed something first.
                replies.put(line)
    replies.put(b"")
