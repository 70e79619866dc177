"""Which releases load a model. The installed one is the oracle for its own."""

import json
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxscan
from onnxscan.backends.onnxruntime.releases import installed
from onnxscan.backends.onnxruntime.releases.table import newest
from tests.support import build, check_by_tables, cli, one, save

LIMITS = installed.release_named(None)
CALLS = [
    *(f"{name}(x)" for name in "Relu Erf Softplus HardSwish Mish Gelu Swish Selu Round Det Abs Softmax".split()),  # noqa: SIM905
    *(f"{name}(x, x)" for name in ("Add", "Pow", "Max", "MatMul", "Conv", "ConvTranspose", "GreaterOrEqual", "PRelu")),
    *("MaxPool<kernel_shape=[1,1]>(x)", "ReduceMean<axes=[1]>(x)", "ReduceSum(x)", "LayerNormalization(x, x)"),
    *("Cast<to=1>(x)", "com.microsoft.Gelu(x)", "ai.onnx.ml.Binarizer(x)", "Relu<slope=1>(x)", "Concat(x, x)"),
    *("com.microsoft.FastGelu(x)", "com.microsoft.QuickGelu(x)"),
]


def really_loads(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    except Exception:
        return False
    return True


def is_said_to_load(model):
    """By the newest table also for a later release, so that one that differs from it fails here."""
    return check_by_tables(model).loads[LIMITS.name]


def with_versions(model, ir_version=8):
    model.ir_version = ir_version
    return model


@pytest.mark.parametrize("call", CALLS)
def test_the_tables_agree_with_the_installed_release(call):
    opsets = 11, 13, 17, 18, 21, 22, LIMITS.opsets[""]
    for opset, dtype in product(opsets, ("float", "float16", "double", "int32", "uint8")):
        model = with_versions(one(call, (1, 1, 3, 3), opset, dtype))
        assert is_said_to_load(model) is really_loads(model), (opset, dtype)


@pytest.mark.parametrize(("more_ir", "more_opset"), [(0, 0), (1, 0), (0, 1)])
def test_the_highest_versions_are_those_of_the_installed_release(more_ir, more_opset):
    model = with_versions(one("Relu(x)", (2,), LIMITS.opsets[""] + more_opset), LIMITS.ir_version + more_ir)
    assert is_said_to_load(model) is really_loads(model) is (more_ir == more_opset == 0)


def named_twice():
    model = build("(float[2] x) => (float[2] y) { a = Neg(x) y = Abs(a) }")
    for node in model.graph.node:
        node.name = "same"
    return model


def in_a_function():
    model = one("my.Wrapped(x)", (1, 1, 3, 3), dtype="double")
    text = '<domain: "my", opset_import: ["" : 20]> Wrapped (a) => (b) { b = Conv(a, a) }'
    model.functions.append(onnx.parser.parse_function(text))
    return model


BRANCHES = """(double[1,1,3,3] x, bool c) => (double[] y) { y = If<
    then_branch = yes () => (double[] a) { a = Neg(x) }, else_branch = no () => (double[] b) { b = Conv(x, x) }>(c) }"""


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (build(BRANCHES), "no kernel for Conv on float64"),
        (in_a_function(), "no kernel for Conv on float64"),
        (one("Add(x, w)", (2,), w=np.ones(2, np.float16)), "Add on float32 and float16 together"),
        (build("(float[2] x) => (float16[2] y) { y = Neg(x) }"), "y is float32, and the file declares it as float16"),
        (build("(float[2] x) => (float[2] y) { y = Neg(nothing) }"), "provides the tensor nothing"),
        (build("(float[2] x) => (float[2] y) { y = Neg(x) y = Abs(x) }"), "written more than once"),
        (named_twice(), "several nodes have the name same"),
        (one("RNN<hidden_size=2, layout=1>(x, w, w)", (1, 3, 2), w=(1, 2, 2)), "RNN with layout=1"),
    ],
)
def test_what_no_release_loads(model, reason):
    finding = check_by_tables(model).findings[0]
    assert finding.code == "does_not_load"
    assert reason in finding.message
    assert not really_loads(model)


@pytest.mark.parametrize(
    ("before", "fix", "after"),
    [
        (
            one("Conv(x, x)", (1, 1, 3, 3), dtype="double"),
            "Use float32 in place of float64",
            one("Conv(x, x)", (1, 1, 3, 3)),
        ),
        (one("Gelu(x)", (2,), 18), "at opset 20", one("Gelu(x)", (2,), 20)),
    ],
)
def test_the_fix_makes_it_load(before, fix, after):
    assert fix in check_by_tables(before).findings[0].fix
    assert really_loads(after)


def test_the_table_leads_with_the_release_that_was_asked_for_and_says_what_stops_the_others(tmp_path):
    """onnxruntime's own table of versions gives IR version 10 from 1.18, and opset 22 from 1.21."""
    path = save(one("Relu(x)", (2,), 22), tmp_path)
    result = cli("check", path, "--runtime", "1.20.1")
    assert result.stdout.splitlines()[:2] == [
        "Does not load in onnxruntime 1.20, going by its tables.",
        f"Other releases: loads in 1.21 to {newest().name}; not in 1.16 to 1.17, as its IR version is 10, and the "
        "highest that loads is 9; not in 1.18 to 1.19, as its opset is 22, and the highest that loads is 21.",
    ]
    assert "Export the model at opset 21. Or use onnxruntime 1.21 or later" in result.stdout
    assert (result.exit_code, cli("check", path, "--runtime", "1.21").exit_code) == (1, 0)


def test_a_release_after_the_tables_is_never_said_to_refuse_what_it_may_know(monkeypatch):
    monkeypatch.setattr(installed, "installed_versions", lambda: ["1.99.0"])
    result = check_by_tables(with_versions(one("Relu(x)", (2,)), newest().ir_version + 1))
    assert (result.runtime, result.loads["1.99"], result.failed_on) == ("1.99", None, ("not_checked",))
    assert "newer than onnxscan's tables" in result.notes[-1]
    assert check_by_tables(one("Relu(x)", (2,))).loads["1.99"] is True
    assert check_by_tables(named_twice()).loads["1.99"] is False


def test_an_operator_of_the_users_own_needs_their_library_and_is_still_predicted():
    model = one("my.Thing(x)", (2,))
    result = check_by_tables(model)
    assert set(result.loads.values()) == {False}
    assert "needs the library that provides it" in result.findings[0].message
    predicted = onnxscan.scan(model, target="t4").predicted
    assert predicted.refusal is None
    assert "only with a library of yours" in predicted.notes[-1]


def test_a_model_that_does_not_load_never_fits_and_the_output_says_why_first(tmp_path):
    path = save(with_versions(one("MatMul(x, w)", ("n", 4), w=(4, 4)), 99), tmp_path)
    report = onnxscan.scan(path, target="t4")
    assert (report.predicted.fits, report.totals.macs) == (None, 16)
    assert onnxscan.scan(path, target="t4", engine="compiled").predicted.fits is True
    for command in (
        ["scan", path],
        ["sweep", path],
        ["fit", path, "--vary", "n"],
        ["audit", path],
        ["diff", path, path],
    ):
        text = cli(*command, "--target", "t4").stdout
        assert text.index("its IR version is 99") < text.index("MiB"), command
    result = cli("fit", path, "--vary", "n", "--target", "t4", "--format", "json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["limited_by"] == "does_not_load"


@pytest.mark.parametrize(
    "arguments", [["--runtime", "1.2"], ["--runtime", "new"], ["--dim", "m=2"], ["--target", "t5"]]
)
def test_bad_options_exit_2(tmp_path, arguments):
    assert cli("check", save(one("Relu(x)", ("n",)), tmp_path), *arguments).exit_code == 2
