"""Run a model under onnxruntime's profiler, and boil the profile down to its node events."""

import json
from pathlib import Path
from typing import Any

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import NodeEvent, Run
from onnxscan.runtime.worker import session


def node_events(running: Any, wanted: tuple[str, ...] = ("op_name", "provider")) -> list[NodeEvent]:
    """List the events in the order in which the nodes ended.

    A profile can take gigabytes, so it is read a line at a time.
    """
    path = Path(running.end_profiling())
    events = []
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if '_kernel_time"' in line:
                event = json.loads(line.strip().rstrip(","), strict=False)
                kept = {key: value for key, value in event["args"].items() if key in wanted or key.startswith("mem_")}
                events.append({"name": event["name"].removesuffix("_kernel_time"), "dur": event["dur"], **kept})
    path.unlink()
    return events


def observe(job: Run, context: Context) -> list[NodeEvent]:
    chosen = session.options(node_by_node=True, profile=Path(context.folder, "profile"))
    running = session.start(job, context.provider, chosen)
    running.run(None, session.feeds(job))
    return node_events(running, ("output_type_shape",))
