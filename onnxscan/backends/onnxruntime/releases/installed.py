"""The release of onnxruntime that findings are for."""

import re
from dataclasses import replace
from importlib import metadata

from onnxscan.backends.onnxruntime.releases.table import Release, newest, releases
from onnxscan.errors import UsageError


def release_named(typed: object) -> Release:
    """By default the installed one, or else the newest that is known."""
    if typed is None:
        return next(filter(None, map(_release_of, installed_versions())), newest())
    if not isinstance(typed, str):
        raise UsageError(f'the runtime must be text such as "1.20", not {typed!r}')
    if release := _release_of(typed):
        return release
    raise UsageError(f"the runtime must be a release of onnxruntime from {next(iter(releases()))} on, not {typed!r}")


def installed_versions() -> list[str]:
    names = "onnxruntime", "onnxruntime-gpu"
    return [each.version for name in names for each in metadata.distributions(name=name)]


def _release_of(version: str) -> Release | None:
    match = re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})(\.\S*)?", version.strip())
    if match is None:
        return None
    major, minor = int(match[1]), int(match[2])
    name = f"{major}.{minor}"
    return replace(newest(), name=name) if (major, minor) > (1, newest().minor) else releases().get(name)
