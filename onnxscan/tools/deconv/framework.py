"""A framework that is loaded once in a child process, and then runs case after case."""

from collections.abc import Mapping
from typing import Any

from onnxscan.runtime.causes import tidy
from onnxscan.runtime.child import Child, NoAnswer, NoCuda

_START_SECONDS = 900
"""uv may first have to download MXNet."""


class Unavailable(Exception):
    """The framework cannot run anything here."""


class Refused(Exception):
    """The framework rejects this case, dies of it, or hangs."""


class Framework:
    def __init__(
        self, child: Child | str, worker: str, timeout: float, settings: Mapping[str, Any] | None = None
    ) -> None:
        """`child` is its process, or the reason that it can have none. `worker` is its module under `workers/`."""
        self._child = child
        self._module, self._timeout, self._settings = f"onnxscan.tools.deconv.workers.{worker}", timeout, settings or {}
        self._is_loading = False
        self.version: str | None = None

    def launch(self) -> None:
        """Returns at once, so that several frameworks can load at the same time."""
        if isinstance(self._child, Child) and not self._child.is_running:
            try:
                self._child.send(f"{self._module}:start", self._settings)
                self._is_loading = True
            except NoAnswer as reason:
                self._give_up(reason)

    def ask(self, case: Mapping[str, Any]) -> None:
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
            self._child.ask(f"{self._module}:handle", {**self._settings, **case}, self._timeout)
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
