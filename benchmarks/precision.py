"""`onnxscan precision` on the models of export_trained.py. Its files are held against oracles of their own."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from timing import BIG, ONNXSCAN, once, print_row

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.precision.oracle import in_float16

TRAINED = BIG / "trained"


def on_the_cpu(model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> np.ndarray:
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, feeds)[0]


def true_error(path: Path, narrow: onnx.ModelProto, inputs: str = ".npz", run: Any = in_float16) -> str:
    feeds = dict(np.load(path.with_suffix(inputs)))
    expected, found = on_the_cpu(onnx.load(path), feeds), run(narrow, feeds)
    return f"{np.linalg.norm(found - expected) / np.linalg.norm(expected):.2%}"


def by_onnxruntimes_tool(path: Path) -> onnx.ModelProto:
    """It leaves its casts out of order."""
    converted = OnnxModel(convert_float_to_float16(onnx.load(path), keep_io_types=True))
    converted.topological_sort()
    return converted.model


def written_for(path: Path, *options: str) -> tuple[dict[str, Any], onnx.ModelProto, object]:
    """The report, the model and the time that they took."""
    with tempfile.TemporaryDirectory() as folder:
        written, report = Path(folder, "narrow.onnx"), Path(folder, "report.json")
        files = "--sample", path.with_suffix(".npz"), "--write", written, "-o", report
        timing = once([ONNXSCAN, "precision", path, *files, *options])
        onnx.checker.check_model(written, full_check=True)
        return json.loads(report.read_text("utf-8")), onnx.load(written), timing


def float16_table() -> None:
    print_row("Model", "Error", "True", "Kept", "MACs narrow", "Error then", "True", "On other inputs", "Takes")
    for path in sorted(TRAINED.glob("*.onnx")):
        result, written, timing = written_for(path)
        plain = f"{result['error']:.2%}", true_error(path, by_onnxruntimes_tool(path))
        kept = len(result["keep"]), f"{result['narrow_macs_share']:.1%}", f"{result['kept_error']:.2%}"
        print_row(path.stem, *plain, *kept, true_error(path, written), true_error(path, written, ".other.npz"), timing)


def int8_table() -> None:
    print_row("Model", "Tolerance", "Form", "MACs narrow", "Error", "True", "On other inputs", "Speed-up", "Takes")
    for name, tolerance in (("all-MiniLM-L6-v2", "15%"), ("resnet18", "5%")):
        path = TRAINED / f"{name}.onnx"
        result, written, timing = written_for(path, "--dtype", "int8", "--tolerance", tolerance)
        found = result["quantisation"]
        said = found["form"], f"{result['narrow_macs_share']:.1%}", f"{result['kept_error']:.2%}"
        true = (true_error(path, written, inputs, on_the_cpu) for inputs in (".npz", ".other.npz"))
        print_row(name, tolerance, *said, *true, f"{found['float32_latency_ms'] / found['latency_ms']:.1f}×", timing)


if __name__ == "__main__":
    float16_table()
    int8_table()
