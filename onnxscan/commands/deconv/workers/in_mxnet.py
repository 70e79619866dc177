"""A transposed convolution in MXNet, run or exported."""

from __future__ import annotations

from typing import TYPE_CHECKING

import mxnet as mx
import numpy as np

if TYPE_CHECKING:
    from onnxscan.commands.deconv.workers.jobs import CaseJob
    from onnxscan.runtime.provider import Context


def start(job: None, context: Context) -> str:
    return f"mxnet {mx.__version__}"


def handle(job: CaseJob, context: Context) -> None:
    layer = job["layer"]
    with np.load(job["arrays"]) as stored:
        arrays = dict(stored)
    tensors = {name: mx.nd.array(array, dtype=array.dtype) for name, array in arrays.items()}
    settings = {
        "kernel": arrays["weight"].shape[2:],
        "stride": tuple(layer["stride"]),
        "dilate": tuple(layer["dilation"]),
        "pad": tuple(layer["padding"]),
        "adj": tuple(layer["output_padding"]),
        "num_filter": arrays["weight"].shape[1] * layer["groups"],
        "num_group": layer["groups"],
        "no_bias": "bias" not in arrays,  # The exporter needs it spelled out.
    }
    if layer["target_shape"]:
        settings["target_shape"] = tuple(layer["target_shape"])
    if not job["exporter"]:
        np.save(job["result"], mx.nd.Deconvolution(*tensors.values(), **settings).asnumpy())
        return
    import onnx

    onnx.defs.onnx_opset_version = lambda: 13  # The exporter stamps the newest opset, and writes that of its time.
    symbol = mx.sym.Deconvolution(*map(mx.sym.Variable, tensors), name="deconvolution", **settings)
    del tensors["x"]
    mx.onnx.export_model(symbol, tensors, [arrays["x"].shape], [arrays["x"].dtype.type], job["result"])
