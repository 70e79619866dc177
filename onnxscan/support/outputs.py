"""No output lands on a file that the command reads, or on another of its outputs.

A command reserves its outputs before it does anything else, and every reader of a user's file calls `protect`.
Commands open all their files before they start to work, so a clash costs nothing.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from onnxscan.errors import UsageError


class _Output(NamedTuple):
    path: Path
    option: str
    """How the user asked for it, such as `-o report.json`."""


_reserved: ContextVar[tuple[_Output, ...]] = ContextVar("reserved", default=())


@contextmanager
def reserving(option: str, *paths: Path, may_be_a_stream: bool = False) -> Iterator[None]:
    """Keep these paths for one option during the block. A stream is a pipe or a device, such as /dev/stdout."""
    files = []
    for path in paths:
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            raise UsageError(f"cannot write {path}: name a file in a folder that exists")
        if os.path.exists(path) and not os.path.isfile(path):
            if may_be_a_stream:
                continue
            raise UsageError(f"{option} would replace {path}, which is a pipe or a device. Name a file")
        if not os.access(path.parent, os.W_OK):
            raise UsageError(f"cannot write {path}: its folder is read-only")
        if other := _output_at(path):
            raise UsageError(f"{other.option} and {option} would both write {path}. Name two different files")
        files.append(_Output(path, option))
    token = _reserved.set((*_reserved.get(), *files))
    try:
        yield
    finally:
        _reserved.reset(token)


def would_replace_a_file() -> bool:
    """If not, no input is in danger, and nobody needs to look for the files that a model names."""
    return any(output.path.exists() for output in _reserved.get())


def protect(*inputs: Path) -> None:
    """Raises UsageError if an output would land on one of these."""
    for path in inputs:
        if (output := _output_at(path)) and os.path.exists(path):
            raise UsageError(f"{output.option} would overwrite {path}, which this command reads. Name a new file")


def _output_at(path: Path) -> _Output | None:
    return next((output for output in _reserved.get() if _is_same_file(output.path, path)), None)


def _is_same_file(first: Path, second: Path) -> bool:
    """Links are followed, and neither file needs to exist yet."""
    with suppress(OSError, ValueError):
        return os.path.realpath(first) == os.path.realpath(second) or os.path.samefile(first, second)
    return False
