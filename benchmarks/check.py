"""`onnxscan check` beside a plain scan, and beside starting a session. Needs Swin-T from models/export_big.py."""

import sys

from timing import BIG, ONNXSCAN, print_row, side_by_side

SESSION = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"

if __name__ == "__main__":
    path = BIG / "swin_t.ts.onnx"
    commands = {
        "a plain scan": [ONNXSCAN, path],
        "`check`": [ONNXSCAN, "check", path],
        "`check --target t4`": [ONNXSCAN, "check", path, "--target", "t4"],
        "a session in one release": [sys.executable, "-c", SESSION, path],
    }
    timings = side_by_side(*commands.values(), repeats=15)
    print_row("Command", "Takes", "Ratio")
    for label, timing in zip(commands, timings, strict=True):
        print_row(label, timing, f"{timing.seconds / timings[0].seconds:.2f}")
