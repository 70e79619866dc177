"""The memory of this machine, and of a child on it."""

from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def free_memory() -> int:
    """Give the free bytes, within a container's limit. In a container, psutil sees the host's memory."""
    limits = [int(psutil.virtual_memory().available)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)


def own_memory(pid: int) -> int:
    """Give the memory of a process, or 0 once it has ended.

    The files that it has mapped are left out, where the system tells them apart.
    """
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0
