"""Writing files so that a reader never sees half of one, and telling when one has changed."""

import os
import shutil
import sys
from pathlib import Path

from onnxscan.errors import UsageError


def write_atomically(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe, which must not be replaced
            path.write_text(text, "utf-8")
            return
        target = path.resolve()
        draft = target.with_name(f".onnxscan-{os.getpid()}.tmp")
        try:
            draft.write_text(text, "utf-8")
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def stamp(path: Path) -> list[int] | None:
    """Changes whenever the file does, even if a copying tool keeps its size and modification time."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def abandon_stdout() -> None:
    """Keep the interpreter from trying again, at its exit, to write what could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
