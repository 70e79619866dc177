"""A scan beside that of an earlier commit, and the totals at a second size: python benchmarks/earlier.py COMMIT

Needs git, and swin_t.ts of models/export_big.py.
"""

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import many_nodes
from timing import BIG, print_row, side_by_side

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import resolve
from onnxscan.scanning.assemble import assemble

ROOT = Path(__file__).parents[1]
COMMAND = "import sys; sys.path.insert(0, sys.argv.pop(1)); from onnxscan.cli import run; run()"


def unpack(commit: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", commit, "onnxscan"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)


def first_and_second(path: Path) -> tuple[float, float]:
    """The seconds from the file to a whole report, and then to the totals at another batch size."""
    start = time.perf_counter()
    prepared = PreparedModel(open_model(path))
    report = assemble(prepared.evaluate(prepared.graph_at(resolve(prepared.model, None, None))), {})
    middle = time.perf_counter()
    totals = prepared.evaluate(prepared.graph_at(resolve(prepared.model, None, {"batch": 2}))).totals
    assert totals.macs == 2 * report.totals.macs
    return middle - start, time.perf_counter() - middle


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        earlier = Path(name)
        unpack(sys.argv[1], earlier)
        for tree in (earlier, ROOT):  # As an installed package is.
            compileall.compile_dir(tree / "onnxscan", quiet=1)
        models = {"Swin-T": (BIG / "swin_t.ts.onnx", 15), "100,000 nodes": (many_nodes(earlier, 100_000), 5)}
        print_row("Model", "`import onnx`", sys.argv[1], "Now", "Speed-up above the import")
        for label, (path, repeats) in models.items():
            scans = [[sys.executable, "-c", COMMAND, tree, path, "--strict"] for tree in (earlier, ROOT)]
            floor, old, new = side_by_side([sys.executable, "-c", "import onnx"], *scans, repeats=repeats)
            print_row(label, floor, old, new, f"{(old.seconds - floor.seconds) / (new.seconds - floor.seconds):.1f}×")
        print_row("Model", "First scan", "Totals at a second size", "Share")
        for label, (path, repeats) in models.items():
            runs = [first_and_second(path) for _ in range(repeats)]
            first, second = (statistics.median(column) for column in zip(*runs, strict=True))
            print_row(label, f"{first:.3f} s", f"{second:.3f} s", f"{second / first:.0%}")
