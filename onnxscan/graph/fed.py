"""Weights that the file takes as graph inputs, as PyTorch writes them with `export_params=False`."""

import re

from onnxscan.graph.ir import Op, Origin, Tensor
from onnxscan.graph.roles import Role, roles

_WEIGHT_NAME = re.compile(r"(^|[._/])weight$|^onnx::MatMul_\d+$")


def fed_weights(op: Op) -> list[Tensor]:
    """Both factors of a matrix product may be real data, so there only the name tells."""
    if op.origin is not Origin.DATA:
        return []
    kinds = roles(op)
    sources = [_source(tensor) for tensor, role in zip(op.inputs, kinds, strict=True) if role is Role.WEIGHT]
    fed = [tensor for tensor in sources if tensor.producer is None and tensor.origin is Origin.DATA]
    return [tensor for tensor in fed if kinds[0] is Role.DATA or _WEIGHT_NAME.search(tensor.name)]


def _source(tensor: Tensor) -> Tensor:
    while tensor.producer and tensor.producer.key in ("Identity", "Transpose", "Cast") and tensor.producer.inputs:
        tensor = tensor.producer.inputs[0]
    return tensor
