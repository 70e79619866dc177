"""The operators' named inputs, and what becomes of a node that does not fit them."""

import random
import re
from dataclasses import replace

import onnx
import pytest
from onnx import helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

import onnxscan
from onnxscan.graph.model import operator_key
from onnxscan.ops.entry import OPERATORS
from tests.ops.rows import ALL_ROWS
from tests.support import ROOT, codes, one


def test_named_inputs_take_all_that_the_schemas_allow():
    schemas = [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]
    refused = []
    for schema in schemas:
        if entry := OPERATORS.get(operator_key(schema.name, schema.domain)):
            fewest = tuple("" if "Optional" in str(each.option) else "x" for each in schema.inputs)[: schema.min_input]
            for names in (fewest, ("x",) * len(schema.inputs)):
                if fault := entry.signature_at(schema.since_version).fault(names):
                    refused.append((schema.name, fault))
    assert set(refused) == {("QLinearConcat", "it lacks the input scale")}  # Its one variadic input comes in threes.


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("Conv(x)", "it lacks the input W"),
        ('Conv(x, "", x)', "it lacks the input W"),
        ("Add(x, x, x)", "it has 3 inputs, but its operator takes at most 2"),
        ("MaxPool(x)", "it lacks the attribute kernel_shape"),
        ('MaxPool<kernel_shape="two">(x)', "its attribute kernel_shape is no list of int"),
        ("Concat<axis=[1]>(x)", "its attribute axis is no int"),
        ("If(x)", "it lacks the subgraph then_branch"),
    ],
)
def test_an_invalid_node_is_named_with_its_fault(call, cause):
    report = onnxscan.scan(one(call, (1, 2, 4)))
    assert report.complete is False
    assert codes(report) == ["invalid_graph"]
    assert report.diagnostics[0].message.endswith(f"node y is invalid: {cause}.")


@pytest.mark.parametrize(("bug", "error"), [(lambda op: op.ouput, AttributeError), (lambda op: op + 1, TypeError)])
def test_a_bug_in_a_rule_of_ours_is_not_blamed_on_the_model(monkeypatch, bug, error):
    entry = OPERATORS["Relu"]
    for changed in (replace(entry, shape=bug), replace(entry, cost=entry.cost._replace(apply=bug))):
        monkeypatch.setitem(OPERATORS, "Relu", changed)
        with pytest.raises(error):
            onnxscan.scan(one("Relu(x)", (2,)))


def damage(model, chance):
    """Change one input, output, attribute, rank or element type of the last node."""
    graph, node = model.graph, model.graph.node[-1]
    names = ["", "x", *(tensor.name for tensor in graph.initializer)]
    stored = chance.choice(graph.initializer) if graph.initializer else None
    match chance.randrange(7):
        case 0 if node.input:
            node.input[chance.randrange(len(node.input))] = chance.choice(names)
        case 1:
            del chance.choice([node.input, node.output, node.attribute])[-1:]
        case 2 | 3 if node.attribute:
            attribute = chance.choice(node.attribute)
            value = chance.choice([0, -1, 7, 1.5, "text", [0], [-9, 2], [0.5], ["a"]])
            attribute.CopyFrom(helper.make_attribute(attribute.name, value))
        case 4 if stored:
            stored.dims[:] = chance.choice([[], [0], [1], [*stored.dims, 1], stored.dims[1:]])
        case 5 if stored:
            stored.data_type = chance.randrange(20)
        case _:
            dims = chance.choice([None, [], [0], [3], [2, 3], [1, 2, 3, 4, 5]])
            graph.input[0].type.CopyFrom(helper.make_tensor_type_proto(chance.choice([1, 2, 7, 8, 9]), dims))


@pytest.mark.parametrize("row", ALL_ROWS, ids=lambda row: row.operator)
def test_a_damaged_node_is_counted_or_explained(row):
    chance = random.Random(row.call)
    for _ in range(12):
        model = row.model()
        damage(model, chance)
        report = onnxscan.scan(model, receptive_field=True, sparsity=True)
        assert report.complete or set(codes(report)) & {
            "invalid_graph",
            "shape_mismatch",
            "unknown_shape",
            "unknown_trip_count",
            "open_generation",
        }


def test_operators_are_named_only_under_ops_and_where_runtimes_are_known():
    """Control flow is walked elsewhere, Constants are loaded, and check-deconv is about one operator.

    The worker that calls onnxruntime's quantiser knows what that writes.
    """
    may_name = {"ops", "backends", "checks", "edit", "deconv", "quantise.py"}
    keys = (
        OPERATORS.keys() - {"If", "Loop", "Scan", "SequenceMap", "Constant"} - {"Shape", "Size"}
    )  # These two are also headings.
    sources = [path for path in (ROOT / "onnxscan").rglob("*.py") if not may_name & set(path.parts[-4:])]
    named = {(path.name, word) for path in sources for word in re.findall(r'"(\w+)"', path.read_text("utf-8"))}
    assert len(sources) > 50
    assert {(name, word) for name, word in named if word in keys} == set()
