"""An audit of a mixed zoo beside `onnxscan` in a shell loop. Needs the models of models/export_big.py."""

import tempfile
from itertools import cycle
from pathlib import Path

from timing import BIG, ONNXSCAN, print_row, side_by_side

LOOP = 'for model in "$1"/*.onnx; do "$0" "$model" --format json; done'

if __name__ == "__main__":
    sources = sorted([*BIG.glob("*.onnx"), *BIG.parent.glob("*.onnx")])
    print_row("Models", "onnxscan audit", "Shell loop", "Speed-up", "Resumed")
    for count in (20, 200):
        with tempfile.TemporaryDirectory() as folder:
            for index, source in zip(range(count), cycle(sources)):
                Path(folder, f"{index}.onnx").symlink_to(source)
            audit: list[object] = [ONNXSCAN, "audit", folder, "--format", "json"]
            commands = (
                [*audit, "--no-cache"],
                ["sh", "-c", LOOP, ONNXSCAN, folder],
                [*audit, "--cache", Path(folder, ".cache")],
            )
            ours, loop, resumed = side_by_side(*commands, repeats=1)
            print_row(count, ours, loop, f"{loop.seconds / ours.seconds:.1f}×", resumed)
