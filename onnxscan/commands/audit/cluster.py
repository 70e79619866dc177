"""Jobs on a Dask cluster whose workers see the models under the same paths."""

import os
import pickle
import platform
import tempfile
import threading
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from pathlib import Path

from onnxscan.commands.audit.job import Job, JobResult, failure, handle, start
from onnxscan.errors import UsageError
from onnxscan.runtime.child import Child, NoAnswer, own_environment
from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import Task

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_START_SECONDS = 900

_thread = threading.local()

_START, _HANDLE = Task[None, None](__name__, "_start"), Task[str, JobResult](__name__, "_handle")


def on_cluster(jobs: Sequence[Job], address: str, timeout: float) -> Generator[tuple[Job, JobResult], None, None]:
    """In the order in which they finish."""
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask, which comes with onnxscan's extra `dask`") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise UsageError(f"the Dask scheduler at {address} has no worker. Start one") from None
        pending = {client.submit(_isolated, job, timeout, pure=False): job for job in jobs}
        for future in distributed.as_completed(pending, loop=client.loop):
            job = pending.pop(future)
            try:
                result = future.result()
            except Exception as error:  # The Dask worker died, or lacks onnxscan.
                result = failure(job, f"{type(error).__name__}: {error}")
            yield job, result


def _isolated(job: Job, timeout: float) -> JobResult:
    """Dask cannot stop a task that hangs, so each of its threads keeps a process of its own for the scans."""
    import distributed

    if not hasattr(_thread, "child"):
        _thread.folder = tempfile.TemporaryDirectory(prefix="onnxscan-")
        environment = {**own_environment(), "TMPDIR": _thread.folder.name}
        _thread.child = Child(Path(_thread.folder.name, "log"), environment=environment)
    with distributed.Lock(f"onnxscan-measure-{platform.node()}") if job.measures else nullcontext():
        try:
            if not _thread.child.is_running:  # The imports are not the first model's time.
                _thread.child.ask(_START, None, _START_SECONDS)
            file = Path(_thread.folder.name, "job")
            file.write_bytes(pickle.dumps(job))
            result: JobResult = _thread.child.ask(_HANDLE, str(file), timeout)
        except NoAnswer as reason:
            return failure(job, str(reason))
    return result


def _start(job: None, context: Context) -> None:
    start()


def _handle(file: str, context: Context) -> JobResult:
    return handle(pickle.loads(Path(file).read_bytes()), processes=os.cpu_count() or 1)  # As Dask has by default.
