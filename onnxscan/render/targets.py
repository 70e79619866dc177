"""The list of targets in each format."""

from collections.abc import Mapping, Sequence
from typing import Any

from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import page
from onnxscan.report.serial import SCHEMA_VERSION

_HEADINGS = {
    "memory_gb": "GB",
    "bandwidth_gb_s": "GB/s",
    "fp32_tflops": "float32",
    "tf32_tflops": "TF32",
    "fp16_tflops": "float16",
    "int8_tops": "int8",
}


def render_targets(targets: Sequence[Mapping[str, Any]], folder: str, form: str, width: int | None) -> str:
    """Each target is given as the keys of its file."""
    if form == "json":
        return to_json({"schema_version": SCHEMA_VERSION, "targets": list(targets)})
    if form == "csv":
        keys = ["name", "kind", *_HEADINGS, "source"]
        return to_csv(keys, [[target[key] for key in keys] for target in targets])
    rows = [[each["name"], *(f"{each[key]:.5g}" if each[key] else "-" for key in _HEADINGS)] for each in targets]
    notes = [
        "Rates are dense peaks, in 10^12 operations a second. Those of the bundled GPUs are quoted at second hand "
        "from NVIDIA's documents, which --format csv names.",
        f"Your own files are listed here if they lie in {folder}",
    ]
    return page([Grid(["Target", *_HEADINGS.values()], rows), notes], form, width)


def render_calibration(target: Mapping[str, Any], notes: list[str], form: str, width: int | None) -> str:
    if form == "json":
        return to_json({"schema_version": SCHEMA_VERSION, **target, "notes": notes})
    rates = {key: target[key] for key in _HEADINGS if target[key]} | target["measured"]
    if form == "csv":
        return to_csv(["key", "value"], rates.items())
    shown = [[key, f"{rate:.4g}"] for key, rate in rates.items() if key in _HEADINGS or key == "launch_us"]
    return page([[target["source"]], Grid(["Key", "Value"], shown), notes], form, width)
