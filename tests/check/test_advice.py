"""Advice is for the model as a whole: following it leaves no further blocker."""

import re

import numpy as np

from tests.support import build, check_by_tables, one

SPEECH = """(float[1,64,1] x) => (float[] y) {
    spectrum = STFT(x, step, window) resized = Resize(spectrum, "", scales) y = ScatterND(resized, at, row) }"""
STORED = {"step": np.int64(8), "window": (8,), "scales": [1.0, 1, 1, 2], "at": [[0, 0]], "row": (1, 5, 4)}


def with_ir(model, version):
    model.ir_version = version
    return model


def fixes(model, **options):
    return [finding.fix for finding in check_by_tables(model, **options).findings]


def test_one_opset_is_advised_and_it_is_one_that_has_all_operators():
    """On CUDA, 1.17 has Resize up to opset 17 and ScatterND up to 15. STFT came in 17."""
    options = {"runtime": "1.17", "target": "t4"}
    advice = " ".join(fixes(with_ir(build(SPEECH, 20, **STORED), 9), **options))
    assert set(re.findall(r"opset (\d+)", advice)) == {"17"}
    after = check_by_tables(with_ir(build(SPEECH, 17, **STORED), 9), **options)
    assert "resized" not in {node for finding in after.findings for node in finding.nodes}
    assert "Export the model at" not in " ".join(finding.fix for finding in after.findings)


def test_all_blockers_are_named_at_once():
    text = "(double[1,1,3,3] x) => (double[] y) { y = Conv(x, x) }"
    fix = fixes(build(text, 22), runtime="1.17")[0]
    assert fix == "Export the model at opset 20. Save it with ir_version = 9. Use float32 in place of float64 in Conv."
    assert fixes(with_ir(build(text.replace("double", "float"), 20), 9), runtime="1.17") == []


def test_the_release_that_is_advised_loads_the_whole_model():
    """Its IR version needs only 1.18."""
    result = check_by_tables(one("RMSNormalization(x, s)", (2, 4), 23, s=(4,)), runtime="1.17")
    first = next(name for name, loads in result.loads.items() if loads)
    assert re.findall(r"onnxruntime (\S+) or later", result.findings[0].fix) == [first] == ["1.23"]


def test_an_opset_that_cannot_say_what_a_node_does_is_not_advised():
    wrapped = with_ir(one('Pad<mode="wrap">(x, p)', (4,), 19, p=[1, 1]), 9)
    plain = with_ir(one('Pad<mode="edge">(x, p)', (4,), 19, p=[1, 1]), 9)
    assert "Export the model at opset" not in fixes(wrapped, runtime="1.17", target="t4")[0]
    assert "Export the model at opset" in fixes(plain, runtime="1.17", target="t4")[0]


def test_text_is_never_to_become_a_number():
    model = build("(string[2] x) => (string[] y) { y = Concat<axis=0>(x, x) }")
    [fix] = fixes(model, target="t4")
    assert fix == "Do these steps before or after the model, or write them with other operators."
