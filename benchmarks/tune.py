"""What `onnxscan tune` saves on the CPU at batch 4. Needs swin_t.dynamo and resnet50.ts of models/export_big.py."""

import json
import subprocess

from timing import BIG, ONNXSCAN, print_row

if __name__ == "__main__":
    print_row("Model", "Defaults", "Best", "Saved", "Settings")
    for name in ("swin_t.dynamo", "resnet50.ts"):
        options = "--dim", "batch=4", "--device", "cpu", "--format", "json"
        result = json.loads(subprocess.check_output([ONNXSCAN, "tune", BIG / f"{name}.onnx", *options]))
        defaults = result["settings"][0]
        best = next(trial for trial in result["settings"] if trial["name"] == result["best"])
        figures = [f"{trial['peak_bytes'] / 2**20:.0f} MiB, {trial['latency_ms']:.0f} ms" for trial in (defaults, best)]
        print_row(name, *figures, f"{1 - best['peak_bytes'] / defaults['peak_bytes']:.0%}", best["name"])
