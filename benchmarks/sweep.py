"""A sweep of 20 sizes beside 20 commands: python benchmarks/sweep.py

Needs resnet50.ts and swin_t.ts of models/export_big.py.
"""

import shlex

from timing import BIG, ONNXSCAN, print_row, side_by_side

CASES = {
    "ResNet-50, height and width": ("resnet50.ts.onnx", "input[2],input[3]", range(128, 128 + 20 * 32, 32)),
    "ResNet-50, batch": ("resnet50.ts.onnx", "batch", range(1, 21)),
    "Swin-T, batch": ("swin_t.ts.onnx", "batch", range(1, 21)),
}

if __name__ == "__main__":
    print_row("Sweep", "`onnxscan sweep`", "20 commands", "Speed-up")
    for label, (name, dimension, sizes) in CASES.items():
        path = str(BIG / name)
        together = [ONNXSCAN, "sweep", path, "--strict", "--dim", f"{dimension}={','.join(map(str, sizes))}"]
        scans = [shlex.join([ONNXSCAN, path, "--dim", f"{dimension}={size}"]) for size in sizes]
        sweep, loop = side_by_side(together, ["sh", "-c", " && ".join(scans)], repeats=3)
        print_row(label, sweep, loop, f"{loop.seconds / sweep.seconds:.1f}×")
