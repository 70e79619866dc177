"""A device, and the TOML file that describes it."""

import json
import math
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

from onnxscan.errors import UsageError

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Target:
    """Each field is a key of the file. A GB is 10^9 bytes, which leaves room for what a driver reserves."""

    name: str
    kind: str = "gpu"
    memory_gb: float | None = None
    unified_memory: bool = False
    """Whether the GPU shares its memory with the CPU."""
    bandwidth_gb_s: float | None = None
    fp32_tflops: float | None = None
    tf32_tflops: float | None = None
    fp16_tflops: float | None = None
    int8_tops: float | None = None
    overhead_mb: float | None = None
    """What a process takes before it has a model, where that was measured."""
    channel_block: int | None = None
    """On a CPU, the channels in a block of onnxruntime's convolutions: 16 with AVX-512, else 8 on x86."""
    source: str = ""
    measured: Mapping[str, float] = field(default_factory=dict)
    """The rates that `onnxscan calibrate` found."""

    @property
    def is_gpu(self) -> bool:
        return self.kind == "gpu"

    @property
    def has_rates(self) -> bool:
        return self.bandwidth_gb_s is not None and self.fp32_tflops is not None

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory_gb is None else round(self.memory_gb * 1e9)


_TYPES = {item.name: (get_args(item.type) or (item.type,))[0] for item in fields(Target)}
_WANTED = {str: "text in quotes", bool: "true or false", int: "a whole number above 0", float: "a number above 0"}


def as_toml(target: Target) -> str:
    """Without the name, which is the file's. JSON writes these numbers, flags and strings as TOML does."""
    keys = {key: value for key, value in asdict(target).items() if value and key not in ("name", "measured")}
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"version": FORMAT_VERSION, **keys}.items()]
    lines += ["", "[measured]", *(f"{key} = {rate}" for key, rate in target.measured.items())]
    return "\n".join(lines) + "\n"


def read_target(path: Path) -> Target:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the target {path}: {error.strerror}. Check the path") from None
    except UnicodeDecodeError:
        raise UsageError(f"the target {path} is not UTF-8 text. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"the target {path} is not valid TOML: {error}{_line_of(error, path)}") from None
    if (version := table.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UsageError(f"{path} has version {version!r}, and this release reads {FORMAT_VERSION}. Upgrade onnxscan")
    for key, value in table.items():
        _check(path, key, value)
    target = Target(**{"name": path.stem, **table})
    if target.kind not in ("gpu", "cpu"):
        raise UsageError(f'{path}: kind must be "gpu" or "cpu", not {target.kind!r}')
    if target.memory_gb is None and target.bandwidth_gb_s is None:
        raise UsageError(f"{path}: memory_gb is missing. Add a line such as memory_gb = 24")
    return target


def _line_of(error: tomllib.TOMLDecodeError, path: Path) -> str:
    """The error gives only the number of the line, and the line shows the key."""
    number = str(error).partition("at line ")[2].partition(",")[0]
    lines = path.read_text("utf-8-sig").split("\n")
    return f", in: {lines[int(number) - 1 if number else -1].strip()[:80]}"


def _check(path: Path, key: str, value: Any) -> None:
    if key not in _TYPES:
        raise UsageError(f"{path}: there is no key {key}. The keys are {', '.join(_TYPES)}")
    if key != "measured":
        _check_value(path, key, value, _TYPES[key])
    elif not isinstance(value, dict):
        raise UsageError(f"{path}: measured must be a table, as onnxscan calibrate writes it")
    else:
        for name, rate in value.items():
            _check_value(path, f"measured.{name}", rate, float)


def _check_value(path: Path, key: str, value: Any, kind: type) -> None:
    if kind in (int, float):
        is_valid = type(value) in (int, kind) and math.isfinite(value) and 1e-9 < value < 1e12
    else:
        is_valid = type(value) is kind
    if not is_valid:
        raise UsageError(f"{path}: {key} must be {_WANTED[kind]}, not {value!r}")
