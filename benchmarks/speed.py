"""A whole scan beside onnx-tool. Needs `pip install onnx-tool`, and the models of models/export_big.py."""

import sys

from timing import BIG, ONNXSCAN, print_row, side_by_side

PEER = (
    "import sys, numpy, onnx_tool; onnx_tool.model_profile(sys.argv[1], {'input': numpy.zeros((1, 3, 224, 224), 'f')})"
)

if __name__ == "__main__":
    print_row("`import onnx` alone", *side_by_side([sys.executable, "-c", "import onnx"]))
    print_row("Model", "onnxscan", "onnx-tool", "Speed-up")
    for name in ("vgg16.ts", "resnet50.ts", "swin_t.ts"):
        path = BIG / f"{name}.onnx"
        ours, peer = side_by_side([ONNXSCAN, path, "--strict"], [sys.executable, "-c", PEER, path])
        print_row(name, ours, peer, f"{peer.seconds / ours.seconds:.1f}×")
