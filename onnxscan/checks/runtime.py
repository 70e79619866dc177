"""The release of onnxruntime that findings are for."""

import re
from importlib import metadata
from typing import NamedTuple

from onnxscan.backends.onnxruntime.releases.table import Release, newest, releases
from onnxscan.errors import UsageError


class Runtime(NamedTuple):
    name: str
    release: Release
    """Whose tables judge it: its own, or the newest."""

    @property
    def is_newer_than_the_tables(self) -> bool:
        return self.name != self.release.name


def runtime_named(typed: object) -> Runtime:
    """By default the installed one, or else the newest that is known."""
    if typed is None:
        installed = (_runtime_of(version) for version in installed_versions())
        return next(filter(None, installed), Runtime(newest().name, newest()))
    if not isinstance(typed, str):
        raise UsageError(f'the runtime must be text such as "1.20", not {typed!r}')
    if runtime := _runtime_of(typed):
        return runtime
    raise UsageError(f"the runtime must be a release of onnxruntime from {next(iter(releases()))} on, not {typed!r}")


def installed_versions() -> list[str]:
    names = "onnxruntime", "onnxruntime-gpu"
    return [each.version for name in names for each in metadata.distributions(name=name)]


def _runtime_of(version: str) -> Runtime | None:
    match = re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})(\.\S*)?", version.strip())
    if match is None:
        return None
    major, minor = int(match[1]), int(match[2])
    name = f"{major}.{minor}"
    if name in releases():
        return Runtime(name, releases()[name])
    return Runtime(name, newest()) if (major, minor) > (1, newest().minor) else None
