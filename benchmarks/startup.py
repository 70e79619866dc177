"""A plain scan as a multiple of `import onnx`, which it cannot do without. Needs Swin-T from models/export_big.py."""

import sys
import tempfile
from pathlib import Path

from scale import many_nodes
from timing import BIG, ONNXSCAN, print_row, side_by_side

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        models = {"Swin-T": BIG / "swin_t.ts.onnx", "a chain of 30,000 nodes": many_nodes(Path(folder), 30_000)}
        print_row("Model", "`import onnx`", "Scan", "Ratio")
        for label, path in models.items():
            floor, scan = side_by_side([sys.executable, "-c", "import onnx"], [ONNXSCAN, path], repeats=21)
            print_row(label, floor, scan, f"{scan.seconds / floor.seconds:.2f}")
