"""One prepared model at several sizes. What it remembers must never change a result."""

from dataclasses import replace

import numpy as np
import pytest

import onnxscan
from onnxscan.analyses.prepared import PreparedModel
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import resolve
from onnxscan.infer.memo import Memo
from onnxscan.ops.entry import OPERATORS
from onnxscan.scanning.assemble import assemble
from tests.support import MODELS, build, shapes

BRANCHING = build(
    """(float[batch,4] x) => (float[] y) { s = Shape<end=1>(x) many = Greater(s, one)
        y = If(many) <then_branch = a () => (float[] p) { p = MatMul(x, wide) },
                      else_branch = b () => (float[] q) { q = MatMul(x, narrow) }> }""",
    one=[1],
    wide=(4, 9),
    narrow=(4, 2),
)


def at(prepared, **dims):
    return prepared.evaluate(prepared.graph_at(resolve(prepared.model, None, dims)))


def test_totals_follow_the_branch_that_each_size_takes():
    prepared = PreparedModel(open_model(BRANCHING))
    totals = [at(prepared, batch=batch).totals for batch in (1, 3, 1, 5)]
    assert [each.macs for each in totals] == [8, 3 * 36, 8, 5 * 36]
    assert {each.params for each in totals} == {36 + 8}


@pytest.mark.parametrize("source", [MODELS / "transformer.ts.onnx", MODELS / "unet3d.dynamo.onnx", BRANCHING])
def test_a_later_size_gives_the_report_of_a_scan_that_remembers_nothing(source, monkeypatch):
    prepared = PreparedModel(open_model(source))
    reports = {batch: assemble(at(prepared, batch=batch), {}) for batch in (1, 3, 2)}
    monkeypatch.setattr(Memo, "remember", lambda *_: None)
    assert reports == {batch: onnxscan.scan(source, dims={"batch": batch}) for batch in reports}


def test_a_rule_runs_once_for_equal_nodes_and_not_again_at_a_known_size(monkeypatch):
    seen, entry = [], OPERATORS["Neg"]
    monkeypatch.setitem(OPERATORS, "Neg", replace(entry, shape=lambda op: seen.append(op) or entry.shape(op)))
    prepared = PreparedModel(open_model(build("(float[n] x) => (float[] y) { a = Neg(x) b = Neg(a) y = Neg(b) }")))
    assert [at(prepared, n=n).totals.flops for n in (2, 5, 2)] == [6, 15, 6]
    assert len(seen) == 2


def test_equal_nodes_that_read_other_values_differ():
    graph = """(float[100] x) => (float[] a, float[] b, float[] c, float[] d, float[] e, float[] f) {
        a = Reshape(x, wide) b = Reshape(x, tall) c = Compress(x, few) d = Compress(x, most)
        e = Resize(a, "", half) f = Resize(a, "", twice) }"""
    stored = {"wide": [2, 50], "tall": [50, 2], "half": [1.0, 0.5], "twice": [1.0, 2.0]}
    model = build(graph, few=np.arange(100) < 3, most=np.arange(100) < 90, **stored)
    assert list(shapes(onnxscan.scan(model)).values()) == [(2, 50), (50, 2), (3,), (90,), (2, 25), (2, 100)]
