"""Run a model and save what it gives."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.session import Job


def save(job: Job) -> dict[str, str]:
    """The file of each output, by name."""
    session.prepare(job)
    running = session.start(job, session.options(node_by_node=job["node_by_node"]))
    return saved(job, running, session.feeds(job))


def saved(job: Job, running: Any, feeds: dict[str, Any]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for output, value in zip(running.get_outputs(), running.run(None, feeds), strict=True):
        for name, array in _arrays(output.name, value):
            paths[name] = str(Path(job["folder"], f"{job['prefix']}{len(paths)}.npy"))
            np.save(paths[name], array.astype(str) if array.dtype == object else array)
    return paths


def lengths(job: Job) -> dict[str, int]:
    """The length of each of `job["outputs"]`."""
    session.prepare(job)
    results = session.start(job, session.options(node_by_node=True)).run(job["outputs"], session.feeds(job))
    return {name: len(result) for name, result in zip(job["outputs"], results, strict=False)}


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A sequence gives `name[0]` and so on. A classifier's list of score maps gives one matrix."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield name, np.array([list(scores.values()) for scores in value])
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _arrays(f"{name}[{index}]", item)
    else:
        yield name, np.asarray([] if value is None else value)
