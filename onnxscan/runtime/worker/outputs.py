"""Run a model and save what it gives."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import CountingRun, SampleRuns
from onnxscan.runtime.worker import session


def saved(prefix: str, context: Context, running: Any, feeds: dict[str, Any]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for output, value in zip(running.get_outputs(), running.run(None, feeds), strict=True):
        for name, array in _arrays(output.name, value):
            paths[name] = str(Path(context.folder, f"{prefix}{len(paths)}.npy"))
            np.save(paths[name], array.astype(str) if array.dtype == object else array)
    return paths


def run_samples(job: SampleRuns, context: Context) -> list[dict[str, str]]:
    """Run each sample, and give the file of each output."""
    chosen = session.options(node_by_node=job["as_written"])
    if job["as_written"]:  # Such runs hold many tensors, so the weights are read from their file and not copied.
        chosen.enable_cpu_mem_arena = False
        chosen.add_session_config_entry("session.disable_prepacking", "1")
    running = session.start(job, context.provider, chosen)
    return [
        saved(f"{job['prefix']}{number}_", context, running, session.feeds({"model": job["model"], "feeds": feeds}))
        for number, feeds in enumerate(job["samples"])
    ]


def lengths(job: CountingRun, context: Context) -> dict[str, int]:
    """Run the model, and give the length of each of `job["outputs"]`."""
    running = session.start(job, context.provider, session.options(node_by_node=True))
    results = running.run(job["outputs"], session.feeds(job))
    return {name: len(result) for name, result in zip(job["outputs"], results, strict=False)}


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Turn an output into arrays.

    A sequence gives `name[0]` and so on. A classifier's list of score maps gives one matrix.
    """
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield name, np.array([list(scores.values()) for scores in value])
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _arrays(f"{name}[{index}]", item)
    else:
        yield name, np.asarray([] if value is None else value)
