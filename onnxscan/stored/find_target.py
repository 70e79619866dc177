"""Targets by name: the bundled ones, the user's own, and this machine's CPU."""

import os
import platform
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.hardware.target import Target
from onnxscan.stored.target_files import as_toml, read_target
from onnxscan.support.arguments import TargetName
from onnxscan.support.files import write_atomically

_BUNDLED = Path(__file__).parents[1] / "hardware" / "bundled"


class TargetMatch(NamedTuple):
    target: Target
    remark: str | None = None
    """What a short name was taken for."""


def own_folder() -> Path:
    """Where the user's own targets and the stored calibration lie."""
    import platformdirs

    return platformdirs.user_config_path("onnxscan") / "targets"


def writable_folder() -> Path:
    folder = own_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder for targets, {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"the folder for targets, {folder}, is read-only")
    return folder


def store(target: Target) -> Path:
    path = writable_folder() / f"{target.name}.toml"
    write_atomically(path, as_toml(target))
    return path


def target_files() -> dict[str, Path]:
    """By name. One of the user's takes the place of a bundled one."""
    return {path.stem.lower(): path for folder in (_BUNDLED, own_folder()) for path in sorted(folder.glob("*.toml"))}


def read_named(name: str, path: Path) -> Target:
    return replace(read_target(path), name=name)


def find_target(wanted: TargetName) -> TargetMatch:
    text = os.fspath(wanted).strip()
    if not isinstance(wanted, str) or text.lower().endswith(".toml") or Path(text).name != text:
        return TargetMatch(read_target(Path(text).expanduser()))
    if text.lower() == "cpu":
        return TargetMatch(this_cpu())
    files, words = target_files(), _words(text)
    exact = [name for name in files if "".join(_words(name)) == "".join(words)]
    near = exact or [name for name in files if words and set(words) <= set(_words(name))]
    if not near:
        raise UsageError(f"there is no target named '{text}'. Give a .toml file, cpu, or one of {', '.join(files)}")
    targets = [read_named(name, files[name]) for name in near]
    chosen, *others = sorted(targets, key=lambda target: (target.memory_gb or 0, target.bandwidth_gb_s or 0))
    if exact:
        return TargetMatch(chosen)
    rest = f", the smallest of its kind. There are also {', '.join(other.name for other in others)}" if others else ""
    return TargetMatch(chosen, f"The target {text} is taken for {chosen.name}{rest}.")


def _words(name: str) -> list[str]:
    """`NVIDIA GeForce RTX4090` as rtx and 4090."""
    words = re.findall(r"rtx|[a-z0-9]+", name.lower())
    return [word for word in words if word not in ("nvidia", "geforce", "tesla")]


def this_cpu() -> Target:
    stored = own_folder() / "cpu.toml"
    if stored.exists():
        return read_named("cpu", stored)
    return uncalibrated_cpu()


def uncalibrated_cpu() -> Target:
    import psutil

    memory_gb = round(psutil.virtual_memory().total / 1e9, 2)
    return Target(name="cpu", kind="cpu", memory_gb=memory_gb, channel_block=_block(), source="This machine.")


def _block() -> int | None:
    import numpy as np

    if platform.machine().lower() not in ("x86_64", "amd64"):
        return None
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return 8 if present.isdisjoint(("AVX512F", "X86_V4")) else 16
