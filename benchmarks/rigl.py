"""ResNet-50 beside the figures of google-research/rigl. Needs the models of models/export_big.py."""

import json
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from timing import BIG, ONNXSCAN, print_row

import onnxscan

DENSE = BIG / "resnet50.ts.onnx"


def pruned(share: float, path: Path) -> Path:
    """Uniform magnitude pruning, with the first layer left dense."""
    model = onnx.load(DENSE)
    names = [node.input[1] for node in model.graph.node if node.op_type in ("Conv", "Gemm")][1:]
    for tensor in model.graph.initializer:
        if tensor.name in names:
            weight = numpy_helper.to_array(tensor)
            tensor.raw_data = (weight * (np.abs(weight) > np.quantile(np.abs(weight), share))).tobytes()
    onnx.save(model, path)
    return path


if __name__ == "__main__":
    print_row("Figure", "onnxscan", "RigL")
    print_row("dense FLOPs", f"{onnxscan.scan(DENSE, convention='rigl').totals.flops:.3e}", "8.2e9")
    with tempfile.TemporaryDirectory() as folder:
        for share, published in ((0.8, 0.23), (0.9, 0.13), (0.95, 0.08)):
            totals = onnxscan.scan(pruned(share, Path(folder, "m.onnx")), sparsity=True, convention="rigl").totals
            print_row(f"{share:.0%} sparse", f"{totals.sparse_flops / totals.flops:.4f}×", f"{published}×")
    command = [ONNXSCAN, "training-cost", f"{DENSE}:131072000", "--convention", "rigl", "--format", "json"]
    print_row("dense training", f"{json.loads(subprocess.check_output(command))['totals']['flops']:.3e}", "3.2e18")
    meter, shapes = onnxscan.FlopMeter(DENSE), {"input": (8, 3, 224, 224)}
    meter.add(shapes)
    print(f"FlopMeter.add at a known shape: {timeit.timeit(lambda: meter.add(shapes), number=100_000) * 10:.1f} µs")
