"""What a session takes before its first run."""

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import Loaded, ModelFile
from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.meters import resident


def start(job: ModelFile, context: Context) -> None:
    """Start a session, only to see that it does start."""
    session.start(job, context.provider, session.options())


def load(job: ModelFile, context: Context) -> Loaded:
    before = resident().now
    running = session.start(job, context.provider, session.options())
    loaded = resident()
    recycled = _largest_recycled()
    del running
    try:
        optimised = session.save_optimised(job, context)  # Saving changes what loading takes, so it comes afterwards.
    except Exception:  # onnxruntime's errors share no base class.
        optimised = None
    return Loaded(process=before, resident=loaded.now, peak=loaded.most, recycled=recycled, optimised=optimised)


def _largest_recycled() -> int:
    """Find the largest region that fits into the freed memory which loading leaves in the heap.

    The arena's first regions may fit there, and then cost nothing.
    """
    regions: list[bytes] = []
    size = 1 << 20
    while True:
        before = resident().now
        regions.append(b"\1" * size)
        if resident().now - before > size // 2:
            return size // 2 if len(regions) > 1 else 0
        size *= 2
