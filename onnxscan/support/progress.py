"""A progress bar on stderr, which appears only on a terminal and only if the work takes a while."""

import sys
import threading
from typing import Any, Self

_PATIENCE = 0.7
"""Seconds."""


class Progress:
    def __init__(self, label: str, total: float | None) -> None:
        self._state: dict[str, Any] = {"description": label, "total": total, "completed": 0}
        self._bar: Any = None
        self._timer = threading.Timer(_PATIENCE, self._show)

    def __enter__(self) -> Self:
        if sys.stderr and sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._bar:
            self._bar.stop()

    def advance(self, amount: float = 1, label: str | None = None) -> None:
        self._state["completed"] += amount
        self._state["description"] = label or self._state["description"]
        if self._bar:
            self._bar.update(self._bar.task_ids[0], **self._state)

    def _show(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = (*progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
        bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task(**self._state)
        bar.start()
        self._bar = bar
