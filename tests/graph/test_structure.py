import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxscan
from tests.support import build, codes, from_nodes, save, shapes

FUNCTION = '<domain: "my", opset_import: ["" : 20, "my" : 1]>'


def test_nodes_out_of_order_and_names_made_unique():
    model = build("(float[2,4] x) => (float y) { [same] y = MatMul(b, w) b = Relu(a) [same] a = Neg(x) }", w=(4, 3))
    report = onnxscan.scan(model)
    assert [(node.name, node.macs) for node in report.nodes] == [("same#2", 0), ("b", 0), ("same", 24)]


def test_a_cycle_names_a_node_on_it():
    with pytest.raises(onnxscan.ModelError, match=r"cycle through node [ab],"):
        onnxscan.scan(build("(float[2] x) => (float y) { y = Relu(b) a = Add(x, b) b = Relu(a) }"))


def test_a_missing_tensor_is_a_diagnostic():
    report = onnxscan.scan(build("(float[2] x) => (float y) { a = Relu(x) y = Add(a, ghost) }"))
    assert codes(report) == ["invalid_graph"]
    assert report.complete is False
    assert report.totals.flops == 2


def test_functions_are_costed_through_their_bodies_and_give_modules():
    model = build(
        f"""(float[1,1,16] x) => (float y) {{ [first] a = my.Block<step=[2]>(x) [second] y = my.Block<step=[4]>(a) }}
        {FUNCTION} Block <step> (p) => (q) {{ [down] h = my.Down<step: ints = @step>(p) q = Relu(h) }}
        {FUNCTION} Down <step> (p) => (q) {{
            w = Constant<value=float[1,1,2]{{1,2}}>() q = Conv<strides: ints = @step>(p, w) }}"""
    )
    report = onnxscan.scan(model)
    assert (shapes(report)["a"], shapes(report)["y"], report.totals.params) == ((1, 1, 8), (1, 1, 2), 2)
    assert [(module.path, module.type, module.macs) for module in report.modules[1:]] == [
        ("first", "Block", 16),
        ("first.down", "Down", 16),
        ("second", "Block", 4),
        ("second.down", "Down", 4),
    ]


def calls(*bodies):
    functions = " ".join(f"{FUNCTION} F{index} (p) => (q) {{ {body} }}" for index, body in enumerate(bodies))
    return build(f"(float[1] x) => (float y) {{ y = my.F0(x) }} {functions}")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (calls("q = my.F1(p)", "q = my.F0(p)"), "recursive, which ONNX forbids: F0 calls F1 calls F0"),
        (calls(*(f"h = my.F{i}(p) q = my.F{i}(h)" for i in range(1, 60))), "limit of 2,000,000 nodes"),
        (calls(*(f"q = my.F{i}(p)" for i in range(1, 500))), "deeper than the limit of 100"),
    ],
)
def test_functions_that_cannot_be_expanded(model, message):
    with pytest.raises(onnxscan.ModelError, match=message):
        onnxscan.scan(model)


def test_nesting_limit(tmp_path):
    model = build("(bool x) => (bool y) { y = Not(x) }")
    graph = model.graph
    for _ in range(60):
        graph = graph.node.add(op_type="If", input=["x"]).attribute.add(name="then_branch", type="GRAPH").g
    graph.doc_string = "padding" * 200
    with pytest.raises(onnxscan.ModelError, match="deeper than the limit of 30"):
        onnxscan.scan(save(model, tmp_path))


def test_sparse_initializer():
    model = from_nodes([helper.make_node("MatMul", ["x", "w"], ["y"])], [2, 4])
    values, indices = numpy_helper.from_array(np.float32([1, 2]), "w"), numpy_helper.from_array(np.int64([0, 7]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4, 3]))
    totals = onnxscan.scan(model).totals
    assert (totals.macs, totals.params, totals.weight_bytes) == (24, 12, 8 + 16)


def test_an_object_that_is_no_model():
    with pytest.raises(onnxscan.UsageError, match="not a GraphProto"):
        onnxscan.scan(onnx.GraphProto())
