"""`onnxscan precision` on the models of export_trained.py, held against onnx's reference evaluator in real float16."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnxruntime.transformers.float16 import convert_float_to_float16
from timing import BIG, ONNXSCAN, once, print_row


def true_error(path: Path, narrow: onnx.ModelProto) -> str:
    feeds = dict(np.load(path.with_suffix(".npz")))
    expected = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feeds)[0]
    with np.errstate(all="ignore"):
        found = ReferenceEvaluator(narrow).run(None, feeds)[0]
    return f"{np.linalg.norm(found - expected) / np.linalg.norm(expected):.2%}"


def by_onnxruntimes_tool(path: Path) -> onnx.ModelProto:
    """It leaves its casts out of order."""
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(convert_float_to_float16(onnx.load(path), keep_io_types=True))
    converted.topological_sort()
    return converted.model


if __name__ == "__main__":
    print_row("Model", "File", "Error", "True", "Kept", "MACs narrow", "Error then", "True", "Takes")
    for path in sorted((BIG / "trained").glob("*.onnx")):
        with tempfile.TemporaryDirectory() as folder:
            written, report = Path(folder, "narrow.onnx"), Path(folder, "report.json")
            sample = path.with_suffix(".npz")
            timing = once([ONNXSCAN, "precision", path, "--sample", sample, "--write", written, "-o", report])
            result = json.loads(report.read_text("utf-8"))
            onnx.checker.check_model(written, full_check=True)
            print_row(
                path.stem,
                f"{path.stat().st_size / 2**20:.0f} MiB",
                "not finite" if result["error"] is None else f"{result['error']:.2%}",
                true_error(path, by_onnxruntimes_tool(path)),
                len(result["keep"]),
                f"{result['narrow_macs_share']:.1%}",
                f"{result['kept_error']:.2%}",
                true_error(path, onnx.load(written)),
                timing,
            )
