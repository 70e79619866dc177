"""The ranking of layers, held against onnxruntime's own static quantiser."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import onnxscan
from tests.precision.cases import named, normal
from tests.support import build, save, session_of

SAMPLE = {"x": normal(64, 16)}


class OneSample(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([SAMPLE])

    def get_next(self):
        return next(self.left, None)


@pytest.fixture
def path(tmp_path):
    """One weight of the middle layer is so large that the others fall between two steps. It meets only zeros."""
    first, middle = normal(16, 16, seed=1), normal(16, 16, seed=2)
    first[:, 0], middle[0, 0] = 0, 300
    text = "(float[64,16] x) => (float[64,16] y) { a = MatMul(x, u) b = MatMul(a, v) y = MatMul(b, w) }"
    return save(named(build(text, u=first, v=middle, w=normal(16, 16, seed=3))), tmp_path)


def real_error(path, excluded, **options):
    quantised = path.with_name("int8.onnx")
    quantization.quantize_static(path, quantised, OneSample(), nodes_to_exclude=list(excluded), extra_options=options)
    expected, found = (session_of(onnx.load(each)).run(None, SAMPLE)[0] for each in (path, quantised))
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_excluding_the_kept_layers_lowers_the_real_quantisers_error(path):
    result = onnxscan.precision(path, dtype="int8", sample=SAMPLE, tolerance="5%")
    assert (result.safe, result.keep) == (False, ("b",))
    assert result.narrow_macs_share == pytest.approx(2 / 3)
    assert real_error(path, result.keep) < 0.05 < 0.5 < real_error(path, [])


def test_each_layers_error_is_the_real_quantisers(path):
    layers = onnxscan.precision(path, dtype="int8", sample=SAMPLE).layers
    assert layers[0].node == "b"
    for layer in layers:
        others = {"a", "b", "y"} - {layer.node}
        assert layer.error == pytest.approx(
            real_error(path, others, OpTypesToExcludeOutputQuantization=["MatMul"]), rel=0.02
        )
