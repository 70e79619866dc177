"""The list of targets, and a new calibration, in each format."""

from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import Grid, to_csv
from onnxscan.report.targets import Calibrated, TargetList

_HEADINGS = {
    "memory_gb": "GB",
    "bandwidth_gb_s": "GB/s",
    "fp32_tflops": "float32",
    "tf32_tflops": "TF32",
    "fp16_tflops": "float16",
    "int8_tops": "int8",
}


def _list_blocks(listed: TargetList) -> list[Block]:
    rows = [
        [x.name, *(f"{rate:.5g}" if (rate := getattr(x, key)) else "-" for key in _HEADINGS)] for x in listed.targets
    ]
    notes = [
        "Rates are dense peaks, in 10^12 operations a second. Those of the bundled GPUs are quoted at second hand "
        "from NVIDIA's documents, which --format csv names.",
        f"Your own files are listed here if they lie in {listed.own_folder}",
    ]
    return [Grid(["Target", *_HEADINGS.values()], rows), notes]


def _list_csv(listed: TargetList) -> str:
    keys = ["name", "kind", *_HEADINGS, "source"]
    return to_csv(keys, [[getattr(target, key) for key in keys] for target in listed.targets])


def _rates(target: Calibrated) -> dict[str, float]:
    return {**{key: rate for key in _HEADINGS if (rate := getattr(target, key))}, **target.measured}


def _calibration_blocks(target: Calibrated) -> list[Block]:
    shown = [[key, f"{rate:.4g}"] for key, rate in _rates(target).items() if key in _HEADINGS or key == "launch_us"]
    return [[target.source], Grid(["Key", "Value"], shown), list(target.notes)]


TARGET_LIST_FORMATS = Formats(blocks=_list_blocks, csv=_list_csv)
CALIBRATION_FORMATS = Formats(
    blocks=_calibration_blocks, csv=lambda target: to_csv(["key", "value"], _rates(target).items())
)
