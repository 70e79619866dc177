"""An audit of a mixed zoo beside `onnxscan check` in a shell loop. Needs the models of models/export_big.py."""

import tempfile
from itertools import cycle
from pathlib import Path

from timing import BIG, ONNXSCAN, print_row, side_by_side

LOOP = 'for model in "$1"/*.onnx; do "$0" check "$model" --format json $2 || true; done'

if __name__ == "__main__":
    sources = sorted([*BIG.glob("*.onnx"), *BIG.parent.glob("*.onnx")])
    print_row("Models", "onnxscan audit", "Shell loop", "Speed-up", "Resumed")
    for count, options in ((20, []), (100, ["--no-run"])):
        with tempfile.TemporaryDirectory() as folder:
            for index, source in zip(range(count), cycle(sources)):
                Path(folder, f"{index}.onnx").symlink_to(source)
            audit: list[object] = [ONNXSCAN, "audit", folder, "--format", "json", *options]
            commands = (
                [*audit, "--no-cache"],
                ["sh", "-c", LOOP, ONNXSCAN, folder, *options],
                [*audit, "--cache", Path(folder, ".cache")],
            )
            ours, loop, resumed = side_by_side(*commands, repeats=1)
            print_row(" ".join([str(count), *options]), ours, loop, f"{loop.seconds / ours.seconds:.1f}×", resumed)
