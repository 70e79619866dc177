"""Get the results of jobs, from the cache or from workers."""

import logging
import os
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from onnxscan.commands.audit.cache import RowCache
from onnxscan.commands.audit.cluster import on_cluster
from onnxscan.commands.audit.job import Job, JobResult
from onnxscan.commands.audit.pool import in_pool
from onnxscan.errors import DeviceError, ModelError
from onnxscan.graph.opening import open_model
from onnxscan.support.outputs import protect, would_replace_a_file
from onnxscan.support.progress import Progress

_log = logging.getLogger("onnxscan")


class Workers(NamedTuple):
    cache: RowCache
    processes: int | None
    """The default is one for each core."""
    scheduler: str | None
    timeout: float

    def results(self, jobs: Sequence[Job]) -> Generator[JobResult, None, None]:
        """In the order of the jobs. Each is kept as soon as it is done, so an interruption loses none."""
        done = {job.name: kept for job in jobs if (kept := self.cache.get(job))}
        left = [job for job in jobs if job.name not in done]
        if would_replace_a_file():
            _protect_sources(list(done.values()), left)
        if done:
            _log.info(
                "%d of %d models are unchanged and not scanned again. --no-cache scans them.", len(done), len(jobs)
            )
        with closing(self._started(left)) as arriving, Progress("Auditing", len(left)) as progress:
            for job in jobs:
                while job.name not in done:
                    finished, result = next(arriving)
                    if "no_device" in result:
                        raise DeviceError(result["no_device"])
                    self.cache.put(finished, result)
                    done[finished.name] = result
                    progress.advance()
                yield done.pop(job.name)
        if self.cache.problem:
            _log.warning("%s", self.cache.problem)

    def _started(self, jobs: Sequence[Job]) -> Generator[tuple[Job, JobResult], None, None]:
        if self.scheduler:
            return on_cluster(jobs, self.scheduler, self.timeout)
        if any(job.measures for job in jobs):  # Any other work on the machine would disturb a measurement.
            return in_pool(jobs, 1, self.timeout)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return in_pool(jobs, self.processes or cores, self.timeout)


def _protect_sources(kept: Sequence[JobResult], jobs: Sequence[Job]) -> None:
    """Workers cannot stop the command, so it looks for itself which files they will read."""
    for result in kept:
        protect(*map(Path, result["stamps"]))
    for job in jobs:
        with suppress(ModelError):  # Its own job says why it cannot be read.
            open_model(job.file)
