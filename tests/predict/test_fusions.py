"""Which nodes become one kernel. Each launch takes a millisecond here, so the time is the number of kernels."""

import onnx
import onnxruntime
import pytest

import onnxscan
from tests.predict.made_up import ONLY_LAUNCHES, target_file
from tests.support import build

STORED = {"w": (32, 32, 1, 1), "by_channel": (32, 1, 1), "by_place": (8, 8), "m": (32, 32), "v": (32,)}
STORED |= {"first": (32, 3, 3, 3)}
MAP, ROWS = "float[1,32,8,8] x", "float[4,32] x"
HEADS = "float[2,8,16] x, float[2,16,8] keys, float[2,8,16] values"
NORMED = "a = Conv(x, w) y = BatchNormalization(a, v, v, v, v)"


def model_of(inputs, body):
    model = build(f"({inputs}) => (float y) {{ {body} }}", **STORED)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


@pytest.fixture
def kernels(tmp_path):
    def count(inputs, body, engine=None, **keys):
        target = target_file(tmp_path, **ONLY_LAUNCHES, **keys)
        # With a dtype, no session is started.
        report = onnxscan.scan(model_of(inputs, body), target=target, dtype="float32", engine=engine)
        return round(report.predicted.latency_ms, 3)

    return count


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        pytest.param(HEADS, "s = MatMul(x, keys) p = Softmax(s) y = MatMul(p, values)", 1, id="attention"),
        pytest.param(HEADS, "s = MatMul(x, keys) p = Relu(s) y = MatMul(p, values)", 3, id="no softmax"),
        pytest.param(ROWS, "s = MatMul(x, m) p = Softmax(s) y = MatMul(p, m)", 3, id="softmax between weights"),
        pytest.param(ROWS, "a = MatMul(x, m) y = Add(a, v)", 1, id="bias"),
        pytest.param("float[2,4,32] x", "a = Transpose<perm=[1,0,2]>(x) y = MatMul(a, m)", 1, id="strided factor"),
        pytest.param(MAP, NORMED, 1, id="batch norm"),
    ],
)
def test_a_compilers_kernels(kernels, inputs, body, expected):
    assert kernels(inputs, body, "compiled") == expected


ON_A_CPU = [
    pytest.param(MAP, NORMED, 1, id="batch norm"),
    pytest.param(MAP, "a = Conv(x, w) y = Mul(a, by_channel)", 1, id="scale for each channel"),
    pytest.param(MAP, "a = Conv(x, w) y = Mul(a, by_place)", 2, id="scale for each place"),
    pytest.param(MAP, "a = Conv(x, w) y = Relu(a)", 1, id="activation"),
    pytest.param(MAP, "a = Conv(x, w) b = Relu(a) y = Sub(a, b)", 3, id="result needed twice"),
    pytest.param(ROWS, "a = Sigmoid(x) y = Mul(x, a)", 1, id="swish"),
    pytest.param(ROWS, "a = MatMul(x, m) y = Add(a, v)", 1, id="bias"),
    pytest.param("float[n,t,32] x", "a = MatMul(x, m) y = Add(a, v)", 2, id="bias at open sizes"),
    pytest.param("float[2,4,8] x", "a = Transpose<perm=[0,2,1]>(x) y = MatMul(x, a)", 1, id="transposed factor"),
]


@pytest.mark.parametrize(("inputs", "body", "expected"), ON_A_CPU)
def test_onnxruntimes_kernels_on_a_cpu(kernels, inputs, body, expected):
    assert kernels(inputs, body, kind="cpu") == expected


@pytest.mark.parametrize(("inputs", "body", "expected"), ON_A_CPU)
def test_onnxruntime_really_makes_those_kernels(tmp_path, inputs, body, expected):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 4, str(tmp_path / "optimised.onnx")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    onnxruntime.InferenceSession(model_of(inputs, body).SerializeToString(), options, ["CPUExecutionProvider"])
    assert len(onnx.load(tmp_path / "optimised.onnx").graph.node) == expected


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        pytest.param(MAP, "y = Conv(x, w)", 1 + 1 + 1, id="in, convolution, out"),
        pytest.param(MAP, "a = Conv(x, w) y = Conv(a, w)", 1 + 2 + 1, id="no reorder in between"),
        pytest.param(MAP, "a = Conv(x, w) b = Conv(a, w) c = Add(b, a) y = Relu(c)", 1 + 2 + 1, id="residual"),
        pytest.param("float[1,3,8,8] x", "y = Conv(x, first)", 1 + 1, id="three channels are read as they are"),
    ],
)
def test_a_blocked_layout_is_reordered_at_its_borders(kernels, inputs, body, expected):
    assert kernels(inputs, body, kind="cpu", channel_block=16) == expected
