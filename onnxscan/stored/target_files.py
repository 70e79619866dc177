"""The TOML file of a target, and the same keys as JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from onnxscan.errors import UsageError
from onnxscan.hardware.calibration import Calibration, Version
from onnxscan.hardware.rates import RATES, Rate
from onnxscan.hardware.target import Target
from onnxscan.report.targets import TargetFigures
from onnxscan.stored.upgrades import upgraded_target
from onnxscan.support.toml import check_keys, read_toml

FORMAT_VERSION = 1

_FIGURES = {item.name: (get_args(item.type) or (item.type,))[0] for item in fields(TargetFigures)}
_TABLES = "calibration", "measured"
_CALIBRATION_KEYS = "version", "speed_spread", "negligible", "failed"
_WANTED = {str: "text in quotes", bool: "true or false", int: "a whole number above 0", float: "a number above 0"}


def as_dict(target: Target) -> dict[str, Any]:
    keys = {key: getattr(target, key) for key in _FIGURES}
    calibration = target.calibration
    if calibration is None:
        return keys | {"calibration": None, "measured": {}}
    about = {
        "version": int(calibration.version),
        "speed_spread": calibration.speed_spread,
        "negligible": [rate.key for rate in calibration.negligible],
        "failed": [rate.key for rate in calibration.failed],
    }
    return keys | {
        "calibration": about,
        "measured": {rate.key: value for rate, value in calibration.rates.items()},
    }


def as_toml(target: Target) -> str:
    """Without the name, which is the file's. JSON writes these numbers, flags, strings and lists as TOML does."""
    keys = {"version": FORMAT_VERSION} | {
        key: value for key, value in as_dict(target).items() if value and key != "name"
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if key not in _TABLES]
    for name, table in keys.items():
        if isinstance(table, dict):
            lines += ["", f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items() if value)]
    return "\n".join(lines) + "\n"


def read_target(path: Path) -> Target:
    table = read_toml(path, f"the target {path}")
    if (version := table.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UsageError(f"{path} has version {version!r}, and this release reads {FORMAT_VERSION}. Upgrade onnxscan")
    try:
        _check_figures(table)
        keys = upgraded_target({"name": path.stem, **table})
        figures = {key: value for key, value in keys.items() if key in _FIGURES}
        return Target(**figures, calibration=_calibration(keys.get("calibration"), keys.get("measured", {})))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _check_figures(table: Mapping[str, Any]) -> None:
    check_keys(table, [*_FIGURES, *_TABLES], f"The keys are {', '.join(_FIGURES)}")
    for key, value in table.items():
        if key in _FIGURES:
            _check_value(key, value, _FIGURES[key])
        elif not isinstance(value, dict):
            raise UsageError(f"{key} must be a table, as onnxscan calibrate writes it")
    if table.get("kind", "gpu") not in ("gpu", "cpu"):
        raise UsageError(f'kind must be "gpu" or "cpu", not {table["kind"]!r}')
    if table.get("sustained_share", 1) > 1:
        raise UsageError(f"sustained_share must be at most 1, not {table['sustained_share']!r}")
    if table.keys().isdisjoint(("memory_gb", "usable_memory_gb", "bandwidth_gb_s")):
        raise UsageError("memory_gb is missing. Add a line such as memory_gb = 24")


def _calibration(about: Mapping[str, Any] | None, measured: Mapping[str, Any]) -> Calibration | None:
    if about is None:
        return None
    version = about.get("version")
    if type(version) is int and version > max(Version):
        raise UsageError(
            f"its calibration has version {version}, and this release reads {max(Version)}. Upgrade onnxscan"
        )
    check_keys(about, _CALIBRATION_KEYS, f"The keys are {', '.join(_CALIBRATION_KEYS)}", "calibration.")
    _check_value("calibration.version", version, int)
    if "speed_spread" in about:
        _check_value("calibration.speed_spread", about["speed_spread"], float)
    if not measured:
        raise UsageError("the calibration has no table [measured]. Run onnxscan calibrate again")
    return Calibration(
        _rates(measured),
        Version(about["version"]),
        negligible=_listed_rates(about, "negligible"),
        failed=_listed_rates(about, "failed"),
        speed_spread=about.get("speed_spread"),
    )


def _rates(measured: Mapping[str, Any]) -> dict[Rate, float]:
    check_keys(measured, RATES, "Remove it, or run onnxscan calibrate again", "measured.")
    for key, value in measured.items():
        _check_value(f"measured.{key}", value, float)
    return {RATES[key]: value for key, value in measured.items()}


def _listed_rates(about: Mapping[str, Any], name: str) -> tuple[Rate, ...]:
    keys = about.get(name, [])
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        raise UsageError(f"calibration.{name} must be a list of keys in quotes, not {keys!r}")
    check_keys(keys, RATES, f"Remove it from calibration.{name}")
    return tuple(RATES[key] for key in keys)


def _check_value(key: str, value: Any, kind: type) -> None:
    if kind in (int, float):
        is_valid = type(value) in (int, kind) and math.isfinite(value) and 1e-9 < value < 1e12
    else:
        is_valid = type(value) is kind
    if not is_valid:
        raise UsageError(f"{key} must be {_WANTED[kind]}, not {value!r}")
