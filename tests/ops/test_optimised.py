"""Files that onnxruntime saves after optimising them, against runs of those files."""

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxscan
from tests.ops.row import MS, Row
from tests.support import build, real_shapes, shapes

LEVELS = ["ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]


def small_unet():
    """Its 12 and 20 channels fill no block."""
    text = """(float[1,12,32,32] x) => (float[1,5,32,32] y) {
        a = Conv<pads=[1,1,1,1]>(x, first, shift)
        skip = Relu(a)
        down = MaxPool<kernel_shape=[2,2], strides=[2,2]>(skip)
        deep = Conv<group=32, pads=[1,1,1,1]>(down, depthwise)
        mixed = Conv(deep, pointwise)
        sum = Add(mixed, down)
        smooth = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(sum)
        up = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(smooth, "", twice)
        both = Concat<axis=1>(up, skip)
        narrow = Conv(both, squeeze)
        y = Conv(narrow, head)
    }"""
    weights = {"first": (32, 12, 3, 3), "shift": (32,), "depthwise": (32, 1, 3, 3), "pointwise": (32, 32, 1, 1)}
    return build(text, **weights, squeeze=(20, 64, 1, 1), head=(5, 20, 1, 1), twice=np.float32([1, 1, 2, 2]))


def small_encoder():
    text = """(float[2,5,8] x) => (float[2,5,8] y) {
        wide = MatMul(x, up) shifted = Add(wide, shift) gate = Sigmoid(shifted) active = Mul(shifted, gate)
        back = MatMul(active, down) sum = Add(back, x) normal = LayerNormalization(sum, scale, scale)
        keys = Transpose<perm=[0,2,1]>(normal) scores = MatMul(normal, keys) odds = Softmax(scores)
        y = MatMul(odds, normal)
    }"""
    return build(text, up=(8, 16), shift=(16,), down=(16, 8), scale=(8,))


def small_quantised():
    text = """(float[1,4,8,8] x) => (float[1,6,3,3] y) {
        q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) w = DequantizeLinear(codes, s, signed)
        c = Conv(d, w) cq = QuantizeLinear(c, s, z) cd = DequantizeLinear(cq, s, z)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(cd) pq = QuantizeLinear(p, s, z) y = DequantizeLinear(pq, s, z)
    }"""
    return build(text, s=0.5, z=np.uint8(3), signed=np.int8(0), codes=np.ones((6, 4, 3, 3), np.int8))


def optimised(model, folder, level="ORT_ENABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 4, str(folder / "optimised.onnx")
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return onnx.load(options.optimized_model_filepath)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("make", [small_unet, small_encoder, small_quantised])
def test_a_saved_model_has_the_shapes_of_its_run_and_the_field_of_its_source(tmp_path, make, level):
    source = onnxscan.scan(make(), receptive_field=True)
    model = optimised(make(), tmp_path, level)
    report = onnxscan.scan(model, receptive_field=True)
    assert report.complete, report.diagnostics
    assert real_shapes(model).items() <= shapes(report).items()
    assert report.totals.macs >= source.totals.macs
    assert getattr(report.receptive_field, "size", None) == getattr(source.receptive_field, "size", None)


@pytest.mark.parametrize("padded", [24, 32])
def test_the_weight_shows_how_far_the_input_is_padded(padded):
    call, before = MS + "nchwc.Conv(blocked, w)", f"blocked = {MS}nchwc.ReorderInput(x)"
    report = onnxscan.scan(Row(call, "float[1,20,2,2]", {"w": (16, padded, 1, 1)}, before=before).model())
    assert shapes(report)["blocked"] == (1, padded, 2, 2)
    assert (report.totals.macs, report.nodes[0].dmas) == (4 * 16 * padded, 4 * (20 + padded))


def pruned():
    """Two of every four inputs are zero, and so are 3 of the 32 outputs."""
    kernel = np.ones((32, 32, 3, 3), np.float32)
    kernel[:, 0::4] = kernel[:, 3::4] = kernel[[1, 10, 20]] = 0
    return kernel


def assert_pruned(model):
    (node,) = [node for node in onnxscan.scan(model, sparsity=True).nodes if node.macs]
    assert node.zeroed_params == (3 * 32 + 29 * 16) * 9
    assert node.weight_structure.two_of_four is True
    assert node.weight_structure.zero_channels == 3


def test_the_pattern_of_zeros_survives_saving(tmp_path):
    assert_pruned(
        optimised(build("(float[1,32,4,4] x) => (float[1,32,2,2] y) { y = Conv(x, w) }", w=pruned()), tmp_path)
    )


@pytest.mark.parametrize("block", [8, 16])
def test_the_pattern_of_zeros_is_found_in_blocks_of_either_size(block):
    count = 32 // block
    stored = np.einsum("aobiyx->abyxio", pruned().reshape(count, block, count, block, 3, 3)).reshape(32, 32, 3, 3)
    assert_pruned(Row(MS + "nchwc.Conv(x, w)", "float[1,32,4,4]", {"w": stored}).model())
