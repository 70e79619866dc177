import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnxscan
from tests.support import MODELS, build, codes, one, real_shapes, shapes


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_every_tensor_of_the_real_exports(path):
    model = onnx.load(path)
    before = model.SerializeToString()
    report = onnxscan.scan(model, {"input": (3, 11)} if "transformer" in path.name else None)
    fed = report.inputs[0]
    assert shapes(report) == real_shapes(model, **{fed.name: np.ones(fed.shape, fed.dtype)})
    assert report.complete
    assert model.SerializeToString() == before


@pytest.mark.parametrize(
    "graph",
    [
        "s = Shape(x) d = Div(s, minus) a = Abs(d) y = ConstantOfShape(a)",
        "s = Shape(x) m = ReduceProd(s) y = Reshape(x, m)",
        "s = Shape(x) f = Cast<to=1>(s) r = Sqrt(f) c = Ceil(r) i = Cast<to=7>(c) y = Tile(x, i)",
        "s = Shape<start=1>(x) o = ConstantOfShape<value=int64[1]{1}>(s) n = NonZero(o) y = Transpose(n)",
        "q = SplitToSequence<axis=1>(x, two) y = SequenceAt(q, last)",
        "q = SplitToSequence<axis=1>(x, two) e = SequenceErase(q) i = SequenceInsert(e, x) "
        "y = ConcatFromSequence<axis=1>(i)",
        "e = Slice(x, zero, zero) y = Reshape(e, flat)",
    ],
)
def test_shape_arithmetic(graph):
    model = build(f"(float[5,7] x) => (float y) {{ {graph} }}", minus=[-2], two=2, last=-1, zero=[0], flat=[-1, 7])
    report = onnxscan.scan(model)
    assert shapes(report) == real_shapes(model)
    assert report.complete is True


def test_a_data_dependent_shape_is_reported_once_and_known_sizes_carry_on():
    graph = "[find] n = NonZero(x) t = Transpose(n) s = Shape(t) k = Slice(s, one, two) c = ConstantOfShape(k)"
    report = onnxscan.scan(
        build(f"(float[5,7] x) => (float y) {{ {graph} y = MatMul(c, w) }}", one=[1], two=[2], w=(2, 3))
    )
    assert (shapes(report)["t"], shapes(report)["y"], report.totals.macs) == ((None, 2), (3,), 6)
    assert [(note.code, note.node) for note in report.diagnostics] == [("unknown_shape", "find")]
    assert "--run" in report.diagnostics[0].fix


def test_a_huge_constant_is_counted_and_never_made():
    graph = "c = ConstantOfShape(s) m = ReduceSum(c) i = Cast<to=7>(m) z = Expand(x, i) y = Add(x, c)"
    report = onnxscan.scan(build(f"(float[1] x) => (float y) {{ {graph} }}", s=[10**12]))
    assert (report.nodes[-1].flops, shapes(report)["z"]) == (10**12, (None,))


def with_stored_shape(declared, stored):
    model = build(f"(float[{declared}] x) => (float y) {{ h = my.Mystery(x) y = MatMul(h, w) }}", w=(4, 3))
    model.graph.value_info.append(helper.make_tensor_value_info("h", TensorProto.FLOAT, stored))
    return model


@pytest.mark.parametrize(
    ("declared", "stored", "inputs", "macs"),
    [
        ("2,6", [2, 4], None, 24),
        ("n,6", ["n", 4], (5, 6), 60),
        ("2,6", [2, 4], (5, 6), None),
        ("n,6", [2, 4], (5, 6), None),
    ],
)
def test_stored_shapes_are_used_only_where_they_fit(declared, stored, inputs, macs):
    report = onnxscan.scan(with_stored_shape(declared, stored), inputs)
    assert [node.macs for node in report.nodes] == [None, macs]
    assert "no_cost_rule" in codes(report)


def test_stale_stored_shapes_are_ignored():
    assert onnxscan.scan(build("(float[n,4] x) => (float[9,9] y) { y = Relu(x) }")).outputs[0].shape == (1, 4)


def test_nodes_in_an_older_form_than_their_opset():
    assert onnxscan.scan(one("Unsqueeze<axes=[0]>(x)", (3,), opset=21)).outputs[0].shape == (1, 3)
    assert onnxscan.scan(one("Split(x)", (6,), opset=19, outputs="y, z")).outputs[1].shape == (3,)


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("Upsample<scales=[1.0,1.0,2.0]>(x)", (1, 2, 12)),
        ("Pad<pads=[0,0,1,0,0,2]>(x)", (1, 2, 9)),
        ("Slice<starts=[1], ends=[4], axes=[2]>(x)", (1, 2, 3)),
        ("ReduceSum<axes=[1], keepdims=0>(x)", (1, 6)),
        ("Clip<min=0.0>(x)", (1, 2, 6)),
        ("Dropout(x)", (1, 2, 6)),
    ],
)
def test_opset_7(call, shape):
    report = onnxscan.scan(one(call, (1, 2, 6), opset=7))
    assert report.outputs[0].shape == shape
    assert report.complete is True


def test_an_lstm_whose_weights_do_not_fit_its_hidden_size_is_not_counted():
    report = onnxscan.scan(one("LSTM<hidden_size=4>(x, w, r)", (5, 1, 8), w=(1, 64, 8), r=(1, 64, 4)))
    assert report.complete is False
    assert codes(report) == ["shape_mismatch"]
