"""A transposed convolution in MXNet, run or exported."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import numpy as np


def start(request: dict[str, Any]) -> str:
    return f"mxnet {mx.__version__}"


def handle(request: dict[str, Any]) -> None:
    with np.load(request["arrays"]) as stored:
        arrays = dict(stored)
    tensors = {name: mx.nd.array(array, dtype=array.dtype) for name, array in arrays.items()}
    settings = {
        "kernel": arrays["weight"].shape[2:],
        "stride": tuple(request["stride"]),
        "dilate": tuple(request["dilation"]),
        "pad": tuple(request["padding"]),
        "adj": tuple(request["output_padding"]),
        "num_filter": arrays["weight"].shape[1] * request["groups"],
        "num_group": request["groups"],
        "no_bias": "bias" not in arrays,  # The exporter needs it spelled out.
    }
    if request["target_shape"]:
        settings["target_shape"] = tuple(request["target_shape"])
    if not request["exporter"]:
        np.save(request["result"], mx.nd.Deconvolution(*tensors.values(), **settings).asnumpy())
        return
    import onnx

    onnx.defs.onnx_opset_version = lambda: 13  # The exporter stamps the newest opset, and writes that of its time.
    symbol = mx.sym.Deconvolution(*map(mx.sym.Variable, tensors), name="deconvolution", **settings)
    del tensors["x"]
    mx.onnx.export_model(symbol, tensors, [arrays["x"].shape], [arrays["x"].dtype.type], request["result"])
