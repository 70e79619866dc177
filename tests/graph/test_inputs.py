import pytest

import onnxscan
from tests.support import build, codes, one


def input_shapes(declared, **options):
    report = onnxscan.scan(build(f"({declared}) => (float y) {{ y = Identity(a) }}"), **options)
    return [tensor.shape for tensor in report.inputs], dict(report.assumed_dims)


@pytest.mark.parametrize(
    ("declared", "shape", "assumed"),
    [
        ("float[N,3,H,W] a", (1, 3, 224, 224), {"N": 1, "H": 224, "W": 224}),
        ("float[n,p,q,3] a", (1, 224, 224, 3), {"n": 1, "p": 224, "q": 224}),
        ("float[?,?] a", (1, 128), {"a[0]": 1, "a[1]": 128}),
        ("float[seq_len,batch,8] a", (128, 1, 8), {"seq_len": 128, "batch": 1}),
        ("float[b,4,past_len,8] a", (1, 4, 128, 8), {"b": 1, "past_len": 128}),
        ("float[-1,5] a", (1, 5), {"a[0]": 1}),
        ("float[0,5] a", (0, 5), {}),
    ],
)
def test_defaults(declared, shape, assumed):
    assert input_shapes(declared) == ([shape], assumed)


def test_open_channels_follow_the_first_weight():
    report = onnxscan.scan(one("Conv(x, w)", "nchw", w=(4, 5, 1, 1)))
    assert report.inputs[0].shape == (1, 5, 224, 224)


def test_one_input_sets_the_symbols_of_the_others():
    assert input_shapes("float[b,s] a, float[b,s] m", inputs={"a": (2, 9)}) == ([(2, 9), (2, 9)], {})


def test_dimensions_are_worked_out():
    declared = 'float[b,sequence_length] a, float[b,"past_sequence_length + 1"] m, float[b,2,past_sequence_length] k'
    assert input_shapes(declared, dims={"past_sequence_length": 7})[0] == [(1, 1), (1, 8), (1, 2, 7)]
    declared = "float[sequence_length] a, float[total_sequence_length] m, float[past_sequence_length] k"
    assert input_shapes(declared, dims={"past_sequence_length": 7, "sequence_length": 2})[0] == [(2,), (9,), (7,)]


def test_a_fixed_size_can_be_overridden():
    model = one("Conv(x, w)", (1, 2, 8, 8), w=(4, 2, 3, 3))
    assert onnxscan.scan(model, (3, 2, 12, 12)).totals.macs == 3 * 4 * 100 * 18
    assert onnxscan.scan(model, dims={"x[0]": 5}).totals.macs == 5 * 4 * 36 * 18


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("f = Flatten(x) [head] y = Gemm(f, w)", "Gemm node head cannot take inputs of 1x18, 12x5"),
        ("[view] y = Reshape(x, s)", "6 does not fit; 4 is the nearest that does. Reshape node view cannot take"),
    ],
)
def test_a_size_that_cannot_work_names_the_node(graph, message):
    model = build(f"(float[1,3,4] x) => (float y) {{ {graph} }}", w=(12, 5), s=[1, 12])
    with pytest.raises(onnxscan.UsageError, match=message):
        onnxscan.scan(model, {"x": (1, 3, 6)})


def test_a_node_that_is_broken_anyway_does_not_end_the_scan():
    model = build("(float[n,4] x) => (float y) { a = MatMul(x, v) b = MatMul(a, w) y = Relu(b) }", v=(4, 3), w=(7, 5))
    report = onnxscan.scan(model, dims={"n": 2})
    assert report.complete is False
    assert codes(report) == ["shape_mismatch"]
    assert [node.macs for node in report.nodes] == [24, None, None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"c": (1, 2)}}, "no input named c. Its inputs are: a, m"),
        ({"inputs": (1, 2)}, "say which input"),
        ({"inputs": {"a": (1, 2, 3)}}, "has rank 2"),
        ({"inputs": {"a": (1, -2)}}, "whole number"),
        ({"inputs": {"a": "1x2"}}, "list of sizes"),
        ({"dims": {"batch": 2}}, "It has: b, s"),
        ({"inputs": {"a": (1, 2)}, "dims": {"b": 3}}, "also set to 3"),
    ],
)
def test_wrong_sizes(options, message):
    with pytest.raises(onnxscan.UsageError, match=message):
        input_shapes("float[b,s] a, float[b,s] m", **options)


def test_a_resize_to_the_exported_size_is_named():
    model = one('Resize(x, "", "", sizes)', (1, 2, 4, 4), sizes=[1, 2, 8, 8])
    assert codes(onnxscan.scan(model)) == []
    (note,) = onnxscan.scan(model, (1, 2, 6, 6)).diagnostics
    assert note.code == "fixed_size"
    assert "turns 1x2x6x6 into 1x2x8x8" in note.message
    with pytest.raises(onnxscan.UsageError, match="turns 3x2x6x6 into 1x2x8x8"):
        onnxscan.scan(model, (3, 2, 6, 6))


@pytest.mark.parametrize(
    ("target", "shape", "noted"),
    [
        ([-1, 32], (3, 2, 16), False),
        ([-1, 32], (1, 2, 64), True),
        ([1, -1], (3, 2, 9), True),
        ([1, -1], (1, 2, 9), False),
    ],
)
def test_a_reshape_that_takes_up_a_change_on_the_wrong_axis_is_named(target, shape, noted):
    assert codes(onnxscan.scan(one("Reshape(x, target)", (1, 2, 16), target=target), shape)) == ["fixed_size"] * noted
