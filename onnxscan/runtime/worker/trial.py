"""Start a session and run it, only to see whether that works."""

from typing import Any

import onnxruntime as ort

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import TrialRun
from onnxscan.runtime.worker import session

_latest: dict[tuple[str, bool], Any] = {}
"""The session of the last job, by its file and its way of starting."""


def attempt(job: TrialRun, context: Context) -> None:
    key = job["model"], job["as_written"]
    if key not in _latest:
        _latest.clear()
        _latest[key] = session.start(job, context.provider, _options(job["as_written"]))
    if job["feeds"] is None:
        return
    try:
        _latest[key].run(None, session.feeds({"model": job["model"], "feeds": job["feeds"]}))
    except RuntimeError as error:
        if "No corresponding Numpy type" not in str(error):  # It ran, and an output is of a type such as bfloat16.
            raise


def _options(as_written: bool) -> Any:
    chosen = session.options()
    if as_written:
        chosen.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        chosen.add_session_config_entry("session.disable_prepacking", "1")
    return chosen
