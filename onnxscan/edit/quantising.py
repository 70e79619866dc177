"""Quantise the factors of some layers to int8 and back, as onnxruntime's static quantiser does by default."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import onnx_ir as ir

from onnxscan.edit.editor import Builder, Editor
from onnxscan.edit.statistics import Place

LAYERS = ("Conv", "ConvTranspose", "MatMul", "Gemm")


def quantise(editor: Editor, ranges: Mapping[Place, tuple[float, float]]) -> None:
    """Each input has one scale, from how far it goes below 0 and above. That of a weight is symmetric."""
    for place, (below, above) in ranges.items():
        node = editor.nodes[place.node]
        source = node.inputs[place.number]
        if source is not None and source.is_initializer():
            scale, zero_point = max(below, above) / 127, 0
        else:
            scale = (below + above) / 255
            zero_point = round(below / scale) - 128 if scale else 0
        editor.change_input(node, place.number, "int8", partial(_there_and_back, scale or 1, zero_point))


def _there_and_back(scale: float, zero_point: int, build: Builder, value: ir.Value) -> ir.Value:
    settings = build.constant(scale), build.constant(zero_point, np.int8)
    return build("DequantizeLinear", build("QuantizeLinear", value, *settings), *settings)
