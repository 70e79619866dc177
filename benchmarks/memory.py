"""The peak that --measure reports on the CPU, beside the operating system's for a bare onnxruntime script."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from timing import BIG, once, print_row

import onnxscan

BARE = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
x = numpy.random.default_rng().random(tuple(map(int, sys.argv[2:])), numpy.float32)
for _ in range(5):
    session.run(None, {"input": x})
"""
DECONVOLUTION = """<ir_version: 10, opset_import: ["" : 20]> graph (float[1,32,48,48,48] input) => (float[] y) {
    y = ConvTranspose<strides=[2,2,2], pads=[1,1,1,1,1,1]>(input, w) }"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model = onnx.parser.parse_model(DECONVOLUTION)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((32, 16, 4, 4, 4), np.float32), "w"))
        onnx.save(model, Path(folder, "deconvolution.onnx"))
        print_row("Model", "peak_bytes", "Bare script", "Difference", "Static estimate", "Largest workspace")
        for path in (BIG / "resnet50.ts.onnx", Path(folder, "deconvolution.onnx")):
            report = onnxscan.scan(path, measure=True, device="cpu")
            bare = once([sys.executable, "-c", BARE, path, *report.inputs[0].shape]).mib
            sizes = report.measured.peak_bytes, report.memory.estimate_bytes, report.modules[0].workspace_bytes
            peak, *others = (size / 2**20 for size in sizes)
            print_row(
                path.stem,
                f"{peak:.0f} MiB",
                f"{bare:.0f} MiB",
                f"{peak / bare - 1:+.1%}",
                *(f"{size:.0f} MiB" for size in others),
            )
