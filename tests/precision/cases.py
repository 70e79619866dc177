"""Models that float16 harms in a known place, and their true errors."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.precision.oracle import in_float16
from tests.support import build, session_of


def normal(*shape, scale=1.0, seed=0):
    return (scale * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def named(model):
    """Each node after its first output."""
    for node in nodes_of(model.graph):
        node.name = node.output[0]
    return model


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def between_matmuls(text, head="", **stored):
    """The text makes `b` from `a`, which is the input x, and y is `b` again."""
    eye = np.eye(8, dtype=np.float32)
    graph = f"(float[4,8] x{head}) => (float[4,8] y) {{ a = MatMul(x, first) {text} y = MatMul(b, last) }}"
    return named(build(graph, first=eye, last=eye, **stored))


def rms_norm():
    return between_matmuls(
        "square = Mul(a, a) mean = ReduceMean(square, axes) root = Sqrt(mean) b = Div(a, root)", axes=[-1]
    )


def with_peak(peak):
    x = normal(4, 8, scale=peak / 10)
    x[0, 0] = peak
    return {"x": x}


def all_in_float16(model):
    """As the simplest converters do it, with float32 left at the ends."""
    narrow = onnx.ModelProto.FromString(model.SerializeToString())
    graph = narrow.graph
    for tensor in (each for each in graph.initializer if each.data_type == TensorProto.FLOAT):
        values = numpy_helper.to_array(tensor).clip(-65504, 65504).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = [f"{name}16" if name in ("x", "y") else name for name in names]
    graph.node.insert(0, helper.make_node("Cast", ["x"], ["x16"], "narrow", to=TensorProto.FLOAT16))
    graph.node.append(helper.make_node("Cast", ["y16"], ["y"], "widen", to=TensorProto.FLOAT))
    return narrow


def true_error(model, narrow, feeds):
    expected = session_of(model).run(None, feeds)[0]
    return np.linalg.norm(in_float16(narrow, feeds) - expected) / np.linalg.norm(expected)


def checked(path):
    """The written model, which onnx's checker and onnxruntime must both take."""
    onnx.checker.check_model(path, full_check=True)
    model = onnx.load(path)
    session_of(model)
    return model
