"""The predicted arena on a T4 beside that of the real CUDA provider, on stand-in libraries: arena.py [MODEL...]

By default the models are the bundled ones and those of models/export_big.py.
"""

import os
import sys
import tempfile
from pathlib import Path

from timing import BIG, print_row

import onnxscan
from onnxscan.backends.constants import CUDA_LOW

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.cuda.libraries import built_in
from tests.cuda.probes import arena_after, in_a_new_process


def sizes_of(path: Path) -> list[dict[str, int]]:
    assumed = dict(onnxscan.scan(path).assumed_dims)
    return [assumed | {"batch": batch} for batch in (4, 24)] if "batch" in assumed else [assumed]


if __name__ == "__main__":
    paths = list(map(Path, sys.argv[1:])) or sorted(
        [*BIG.glob("*.onnx"), *BIG.glob("*/*.onnx"), *BIG.parent.glob("*.onnx")]
    )
    errors = []
    print_row("Model", "Batch", "Real MiB", "Predicted MiB", "Error")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(built_in(Path(folder)), CUDA_STANDIN_CAPABILITY="75")
        for path in [each for each in paths if "lstm" not in each.name]:  # The stand-in has no recurrent cells.
            for dims in sizes_of(path):
                predicted = (
                    onnxscan.scan(path, dims=dims, target="t4").predicted.peak_range_bytes[0] - CUDA_LOW.overhead
                )
                real = in_a_new_process(arena_after, path, [dims])
                errors.append(predicted / real - 1)
                print_row(path.stem, dims.get("batch", "fixed"), real >> 20, predicted >> 20, f"{errors[-1]:+.0%}")
    print(f"{sum(abs(error) <= 0.1 for error in errors)} of {len(errors)} are within 10%.")
