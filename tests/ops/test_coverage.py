"""Every operator of the installed onnx, on the test cases that onnx generates."""

import re
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnxruntime.capi._pybind_state import get_all_operator_schema

import onnxscan
from onnxscan.graph.model import operator_key
from onnxscan.ops.entry import OPERATORS
from tests.support import ROOT, cli, codes, one


def test_every_standard_operator_has_a_rule():
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain in ("", "ai.onnx.ml")]
    assert {operator_key(schema.name, schema.domain) for schema in schemas} - OPERATORS.keys() == set()


def without_hints(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for value, data in list(zip(model.graph.input, case.data_sets[0][0], strict=False))[1:]:
        if value.type.HasField("tensor_type"):
            model.graph.initializer.append(
                data if isinstance(data, onnx.TensorProto) else numpy_helper.from_array(np.asarray(data))
            )
            model.graph.initializer[-1].name = value.name
    for value in model.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return model


def test_onnx_operator_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    known, faults = 0, []
    for case in cases:
        report = onnxscan.scan(without_hints(case))
        faults += [
            (case.name, code) for code in codes(report) if code in ("no_cost_rule", "shape_mismatch", "invalid_graph")
        ]
        settled = report.complete
        for output, data in zip(report.outputs, case.data_sets[0][1], strict=True):
            if data is None or isinstance(data, list):
                continue
            real = tuple(data.dims) if isinstance(data, onnx.TensorProto) else np.shape(data)
            settled &= output.shape == real
            guess = real if output.shape is None else output.shape
            if len(guess) != len(real) or any(size not in (None, true) for size, true in zip(guess, real, strict=True)):
                faults.append((case.name, output.shape))
        known += settled
    print(f"{known} of {len(cases)} fully known")
    assert faults == []
    assert known >= 0.93 * len(cases)


@pytest.mark.parametrize(("call", "key", "flops"), [("Softsign(x)", "Softsign", 3 * 6), ("Gelu(x)", "Gelu", 5 * 6)])
def test_an_operator_newer_than_the_rules_is_costed_through_its_body(monkeypatch, call, key, flops):
    monkeypatch.delitem(OPERATORS, key)
    report = onnxscan.scan(one(call, (2, 3)))
    assert report.complete is True
    assert report.totals.flops == flops


def test_the_docs_table_is_what_ops_prints():
    """Renew it with: onnxscan ops --format markdown"""
    assert (ROOT / "docs" / "operators.md").read_text("utf-8").endswith(cli("ops", "--format", "markdown").stdout)


def test_the_docs_list_the_runtimes_operators_that_have_no_rule():
    """The list names its release of onnxruntime. Another release may have more operators, or fewer."""
    section = (
        (ROOT / "docs" / "operators.md").read_text("utf-8").partition("## Without a rule")[2].partition("\n## ")[0]
    )
    rows = re.findall(r"^\| `([\w.]+)` \| (.*) \|$", section, re.MULTILINE)
    listed = {
        operator_key(name, domain.removeprefix("ai.onnx")) for domain, names in rows for name in names.split(", ")
    }
    assert listed and not listed & OPERATORS.keys()
    release = ".".join(onnxruntime.__version__.split(".")[:2])
    if f"onnxruntime {release} " in section:
        installed = {operator_key(schema.name, schema.domain) for schema in get_all_operator_schema()}
        assert installed - OPERATORS.keys() <= listed
