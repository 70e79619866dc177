"""A framework that is loaded once in a child process, and then runs case after case."""

from onnxscan.commands.deconv.workers.jobs import CaseJob
from onnxscan.runtime.causes import tidy
from onnxscan.runtime.child import Child, NoAnswer, NoCuda
from onnxscan.runtime.provider import Provider
from onnxscan.runtime.tasks import Task

_START_SECONDS = 900
"""uv may first have to download MXNet."""


class Unavailable(Exception):
    """The framework cannot run anything here."""


class Refused(Exception):
    """The framework rejects this case, dies of it, or hangs."""


class Framework:
    def __init__(self, child: Child | str, worker: str, timeout: float, provider: Provider) -> None:
        """`child` is its process, or the reason that it can have none. `worker` is its module under `workers/`."""
        self._child = child
        module = f"onnxscan.commands.deconv.workers.{worker}"
        self._start, self._handle = Task[None, str](module, "start"), Task[CaseJob, None](module, "handle")
        self._timeout, self._provider = timeout, provider
        self._is_loading = False
        self.version: str | None = None

    def launch(self) -> None:
        """Returns at once, so that several frameworks can load at the same time."""
        if isinstance(self._child, Child) and not self._child.is_running:
            try:
                self._child.send(self._start, None, self._provider)
                self._is_loading = True
            except NoAnswer as reason:
                self._give_up(reason)

    def ask(self, case: CaseJob) -> None:
        self.launch()
        if self._is_loading and isinstance(self._child, Child):
            self._is_loading = False
            try:
                self.version = self._child.receive(_START_SECONDS)
            except NoAnswer as reason:
                self._give_up(reason)
        if isinstance(self._child, str):
            raise Unavailable(self._child)
        try:
            self._child.ask(self._handle, case, self._timeout, self._provider)
        except NoCuda as reason:
            self._give_up(reason)
            raise Unavailable(str(reason)) from None
        except NoAnswer as reason:
            raise Refused(tidy(str(reason))) from None

    def close(self) -> None:
        if isinstance(self._child, Child):
            self._child.close()

    def _give_up(self, reason: NoAnswer) -> None:
        self.close()
        self._child = tidy(str(reason))
