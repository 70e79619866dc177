"""`onnxscan check` beside a bare script that loads and runs the model once. Needs Swin-T from models/export_big.py."""

import sys

from timing import BIG, ONNXSCAN, print_row, side_by_side

BARE = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
session.run(None, {session.get_inputs()[0].name: numpy.ones((1, 3, 224, 224), numpy.float32)})
"""

if __name__ == "__main__":
    path = BIG / "swin_t.ts.onnx"
    commands = {
        "a script that loads it and runs it once": [sys.executable, "-c", BARE, path],
        "`check`": [ONNXSCAN, "check", path],
        "`check --target t4`": [ONNXSCAN, "check", path, "--target", "t4"],
        "`check --no-run`": [ONNXSCAN, "check", path, "--no-run"],
        "a plain scan": [ONNXSCAN, path],
    }
    timings = side_by_side(*commands.values(), repeats=15)
    print_row("Command", "Takes", "Ratio")
    for label, timing in zip(commands, timings, strict=True):
        print_row(label, timing, f"{timing.seconds / timings[0].seconds:.2f}")
