"""A transposed convolution in PyTorch, run or exported."""

import numpy as np
import torch

from onnxscan.commands.deconv.workers.jobs import CaseJob
from onnxscan.runtime.provider import CUDA, Context
from onnxscan.runtime.worker.cuda import CudaUnusable
from onnxscan.runtime.worker.precision import without_tf32


def start(job: None, context: Context) -> str:
    if context.provider.kind is CUDA and not torch.cuda.is_available():
        raise CudaUnusable("this build of PyTorch cannot use the GPU. Install one for your CUDA")
    if context.provider.threads:
        torch.set_num_threads(context.provider.threads)
    return f"torch {torch.__version__}"


def handle(job: CaseJob, context: Context) -> None:
    settings = job["layer"]
    with np.load(job["arrays"]) as stored:
        x, weight, bias = (
            torch.from_numpy(stored[name]) if name in stored else None for name in ("x", "weight", "bias")
        )
    assert x is not None and weight is not None
    kind = getattr(torch.nn, f"ConvTranspose{x.ndim - 2}d")
    layer = kind(
        weight.shape[0],
        weight.shape[1] * settings["groups"],
        tuple(weight.shape[2:]),
        bias=bias is not None,
        dtype=x.dtype,
        stride=tuple(settings["stride"]),
        padding=tuple(settings["padding"]),
        output_padding=tuple(settings["output_padding"]),
        dilation=tuple(settings["dilation"]),
        groups=settings["groups"],
    ).eval()
    layer.load_state_dict({"weight": weight} if bias is None else {"weight": weight, "bias": bias})
    if job["exporter"]:
        torch.onnx.export(layer, (x,), job["result"], dynamo=job["exporter"] == "dynamo", verbose=False)
        return
    device = context.provider.label
    with torch.no_grad(), without_tf32(torch):
        np.save(job["result"], layer.to(device)(x.to(device)).numpy(force=True))
