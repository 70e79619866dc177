"""Jobs in a pool of processes on this machine."""

import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import closing

from pebble import ProcessExpired, ProcessPool

from onnxscan.commands.audit import job as work
from onnxscan.commands.audit.job import Job, JobResult, failure
from onnxscan.runtime.causes import cause_of_death


def in_pool(jobs: Sequence[Job], workers: int, timeout: float) -> Generator[tuple[Job, JobResult], None, None]:
    """In the order in which they finish. Those that are too large to be tried beside others come last, one by one."""
    large = []
    with closing(_side_by_side(jobs, min(workers, len(jobs)), timeout)) as results:
        for job, result in results:
            if result.get("needs_the_machine"):
                large.append(job)
            else:
                yield job, result
    if large:
        yield from _side_by_side(large, 1, timeout)


def _side_by_side(jobs: Sequence[Job], workers: int, timeout: float) -> Generator[tuple[Job, JobResult], None, None]:
    """A worker that hangs or dies is replaced, and only its job fails."""
    # Forked workers start at once, have the user's rules, and need no `__main__` guard in the caller's script.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with tempfile.TemporaryDirectory(prefix="onnxscan-", ignore_cleanup_errors=True) as folder:
        pool = ProcessPool(workers, initializer=_prepare, initargs=[folder], context=context)
        try:
            pending: dict[Future[JobResult], Job] = {
                pool.schedule(work.handle, [job, workers], timeout=timeout): job for job in jobs
            }
            for future in as_completed(pending):
                job = pending.pop(future)
                try:
                    result = future.result()
                except TimeoutError:
                    result = failure(job, f"it timed out after {timeout:g} s and was stopped. Raise --timeout")
                except ProcessExpired as death:
                    result = failure(job, cause_of_death(death.exitcode, ""))
                except Exception as error:  # A fault of ours on one model must not cost the others their rows.
                    result = failure(job, f"{type(error).__name__}: {error}")
                yield job, result
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()


def _prepare(folder: str) -> None:
    """A worker leaves no files when it is stopped, shows no progress bar of its own, and ends with its parent."""
    work.start()
    tempfile.tempdir = folder
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
