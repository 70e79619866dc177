"""Shapes against onnxruntime, and MACs against torch, for random windows in 1-D to 3-D."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx import helper

import onnxscan
from tests.support import from_nodes, one, real_shapes, shapes, torch_macs


def per_axis(draw, rank, low, high):
    return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))


@st.composite
def windowed(draw, op_type):
    rank = draw(st.integers(1, 3))
    kernel, strides = per_axis(draw, rank, 1, 4), per_axis(draw, rank, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": per_axis(draw, rank, 1, 2)}
    mode = draw(st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if mode == "NOTSET":
        attributes["pads"] = [draw(st.integers(0, size - 1)) for size in kernel * 2]
    else:
        attributes["auto_pad"] = mode
    space, groups, stored = per_axis(draw, rank, 1, 9), draw(st.integers(1, 2)), {}
    if "Conv" in op_type:
        attributes["group"] = groups
        first, second = (2 * groups, 3) if op_type == "ConvTranspose" else (3 * groups, 2)
        stored["w"] = np.ones((first, second, *kernel), np.float32)
    else:
        attributes["ceil_mode"] = draw(st.integers(0, 1))
        if mode.startswith("SAME"):  # With dilation, onnxruntime breaks the standard here. ONNX's own cases cover it.
            del attributes["dilations"]
    if op_type == "ConvTranspose":
        attributes["output_padding"] = [draw(st.integers(0, stride - 1)) for stride in strides]
        if draw(st.integers(0, 3)) == 0:
            attributes["output_shape"] = [size * stride for size, stride in zip(space, strides, strict=True)]
    node = helper.make_node(op_type, ["x", *stored], ["y"], **attributes)
    return from_nodes([node], [2, 2 * groups, *space], stored, opset=draw(st.sampled_from([19, 22])))


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"])
@given(data=st.data())
def test_shapes_equal_onnxruntimes(op_type, data):
    model = data.draw(windowed(op_type))
    try:
        real = real_shapes(model)
    except Exception:
        real = None
    assume(real and all(real["y"]))
    assert shapes(onnxscan.scan(model)) == real


@given(data=st.data(), transposed=st.booleans(), rank=st.integers(1, 3), groups=st.integers(1, 3))
def test_macs_equal_torchs(data, transposed, rank, groups):
    kernel, stride, dilation, padding = (per_axis(data.draw, rank, low, 3) for low in (1, 1, 1, 0))
    name = "ConvTranspose" if transposed else "Conv"
    layer = getattr(torch.nn, f"{name}{rank}d")(
        2 * groups, 3 * groups, kernel, stride, padding, dilation=dilation, groups=groups
    )
    x = torch.zeros(2, 2 * groups, *per_axis(data.draw, rank, 7, 9))
    node = helper.make_node(name, ["x", "w"], ["y"], strides=stride, dilations=dilation, pads=padding * 2, group=groups)
    report = onnxscan.scan(from_nodes([node], list(x.shape), {"w": layer.weight.detach().numpy()}))
    assert report.totals.macs == torch_macs(layer, x)
    assert report.outputs[0].shape == layer(x).shape


@given(size=st.integers(1, 60), scale=st.sampled_from([0.1, 0.3, 0.7, 1 / 3, 0.9, 1.1, 1.7, 2.0, 2.3]))
def test_resize_rounds_as_onnxruntime(size, scale):
    assume(size * scale >= 1)
    model = one('Resize(x, "", s)', (1, 1, size), s=[1.0, 1.0, scale])
    assert shapes(onnxscan.scan(model)) == real_shapes(model)
