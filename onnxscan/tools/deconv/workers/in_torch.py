"""A transposed convolution in PyTorch, run or exported."""

from typing import Any

import numpy as np
import torch

from onnxscan.runtime.worker.cuda import CudaUnusable
from onnxscan.runtime.worker.precision import without_tf32


def start(request: dict[str, Any]) -> str:
    if request["gpu"] is not None and not torch.cuda.is_available():
        raise CudaUnusable("this build of PyTorch cannot use the GPU. Install one for your CUDA")
    if request["threads"]:
        torch.set_num_threads(request["threads"])
    return f"torch {torch.__version__}"


def handle(request: dict[str, Any]) -> None:
    with np.load(request["arrays"]) as stored:
        x, weight, bias = (
            torch.from_numpy(stored[name]) if name in stored else None for name in ("x", "weight", "bias")
        )
    assert x is not None and weight is not None
    kind = getattr(torch.nn, f"ConvTranspose{x.ndim - 2}d")
    layer = kind(
        weight.shape[0],
        weight.shape[1] * request["groups"],
        tuple(weight.shape[2:]),
        bias=bias is not None,
        dtype=x.dtype,
        **{name: tuple(request[name]) for name in ("stride", "padding", "output_padding", "dilation")},
        groups=request["groups"],
    ).eval()
    layer.load_state_dict({"weight": weight} if bias is None else {"weight": weight, "bias": bias})
    if request["exporter"]:
        torch.onnx.export(layer, (x,), request["result"], dynamo=request["exporter"] == "dynamo", verbose=False)
        return
    device = "cpu" if request["gpu"] is None else f"cuda:{request['gpu']}"
    with torch.no_grad(), without_tf32(torch):
        np.save(request["result"], layer.to(device)(x.to(device)).numpy(force=True))
