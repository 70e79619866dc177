import pytest

import onnxscan
from tests.support import build, one


def scan(graph, outputs="float[] y", **stored):
    return onnxscan.scan(build(f"(float[1,10] x) => ({outputs}) {{ {graph} }}", up=(10, 100), down=(100, 10), **stored))


@pytest.mark.parametrize(
    ("graph", "elements"),
    [
        ("a = MatMul(x, up) y = MatMul(a, down)", [110, 120]),
        ("a = MatMul(x, up) r = Relu(a) s = Tanh(r) y = MatMul(s, down)", [110, 110, 110, 120]),
        ("a = MatMul(x, up) f = Flatten(a) r = Relu(f) y = MatMul(r, down)", [110, 110, 110, 120]),
        ("a = MatMul(x, up) r = Relu(a) s = Add(a, r) y = MatMul(s, down)", [110, 210, 310, 120]),
        ("a = MatMul(x, up) f = Flatten(a) r = Relu(f) y = Add(a, r)", [110, 110, 210, 310]),
        ("y = Relu(x)", [20]),
        ("t = Transpose(down) y = MatMul(x, t)", [0, 110]),
    ],
)
def test_views_in_place_and_skips(graph, elements):
    report = scan(graph)
    assert [node.activation_bytes for node in report.nodes] == [4 * count for count in elements]
    assert report.totals.peak_activation_bytes == 4 * max(elements)


def test_the_peak_names_its_node_and_tensors():
    memory = scan("a = MatMul(x, up) b = MatMul(a, down) [last] y = MatMul(b, up)", "float[] a, float[] y").memory
    assert memory.peak_node == "last"
    assert [(tensor.name, tensor.bytes) for tensor in memory.peak_tensors] == [
        ("a", 400),
        ("y", 400),
        ("x", 40),
        ("b", 40),
    ]


def test_what_a_loop_reads_lives_through_all_its_passes():
    graph = """a = MatMul(x, up) y = Loop<body = b (int64 i, bool go, float[1,10] s) => (bool go, float[1,10] next) {
        m = MatMul(a, down) next = Add(m, s) }>(n, "", x)"""
    assert scan(graph, n=3).totals.peak_activation_bytes == 4 * (10 + 100 + 10 + 10)


def test_the_column_buffer_of_a_transposed_convolution():
    model = one("ConvTranspose<strides=[2,2,2], pads=[1,1,1,1,1,1]>(x, w)", (1, 32, 48, 48, 48), w=(32, 16, 4, 4, 4))
    memory = onnxscan.scan(model).memory
    assert memory.workspace_bytes == 432 << 20
    assert memory.estimate_bytes == 4 * (32 * 16 * 64 + 32 * 48**3 + 16 * 96**3) + (432 << 20)
