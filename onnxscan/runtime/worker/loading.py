"""What a session takes before its first run."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.meters import resident
from onnxscan.runtime.worker.session import Job
from onnxscan.runtime.worker.settings import WEIGHTS_ENTRY


def load(job: Job) -> dict[str, Any]:
    before = resident().now
    running = session.start(job, session.options())
    loaded = resident()
    found = {"process": before, "resident": loaded.now, "peak": loaded.most, "recycled": _largest_recycled()}
    del running
    return found | {"optimised": _saved(job)}


def _largest_recycled() -> int:
    """Loading leaves freed memory in the heap. The arena's first regions may fit there, and then cost nothing."""
    regions: list[bytes] = []
    size = 1 << 20
    while True:
        before = resident().now
        regions.append(b"\1" * size)
        if resident().now - before > size // 2:
            return size // 2 if len(regions) > 1 else 0
        size *= 2


def _saved(job: Job) -> str | None:
    """Saving changes what loading takes, so it has a session of its own."""
    chosen = session.options()
    chosen.optimized_model_filepath = str(Path(job["folder"], "optimised.onnx"))
    chosen.add_session_config_entry(WEIGHTS_ENTRY, "optimised.data")
    with suppress(Exception):  # onnxruntime's errors share no base class.
        session.start(job, chosen)
        return str(chosen.optimized_model_filepath)
    return None
