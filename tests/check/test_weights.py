"""Harmful weights."""

import csv

import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.support import build, check_by_tables, cli, one, save


def with_denormals(count, dtype=np.float32, value=1e-40):
    weights = np.ones(1000, dtype)
    weights[:count], weights[-500:] = value, 0
    name = "float" if dtype is np.float32 else "float16"
    return one("MatMul(x, w)", (1, 100), dtype=name, w=weights.reshape(100, 10))


@pytest.mark.parametrize(
    ("model", "is_found"),
    [
        (with_denormals(10), True),
        (with_denormals(10, value=-1e-45), True),
        (with_denormals(9), False),
        (with_denormals(500, value=1.2e-38), False),
        (with_denormals(500, np.float16, 1e-6), False),
    ],
)
def test_one_denormal_weight_in_a_hundred_is_a_finding(model, is_found):
    found = check_by_tables(model).findings
    assert [(each.code, each.nodes) for each in found] == [("denormal_weights", ("y",))] * is_found
    assert all("session.set_denormal_as_zero" in each.fix for each in found)


def with_a_lone_nan(body):
    text = f"(float[2] x, bool[2] keep) => (float[] y) {{ s = Shape(x) {body} }}"
    return build(text, lone=np.float32("nan"), scales=np.float32([1, np.inf]))


def with_nan_in(attribute, call):
    model = one(call, (1, 2))
    model.graph.node[0].attribute.append(helper.make_attribute(*attribute))
    return model


def filled_with_nan(body):
    model = with_a_lone_nan(f"filler = ConstantOfShape(s) {body}")
    model.graph.node[1].attribute.append(helper.make_attribute("value", numpy_helper.from_array(np.float32([np.nan]))))
    return model


@pytest.mark.parametrize(
    ("model", "is_found"),
    [
        pytest.param(with_a_lone_nan("e = Exp(lone) y = Mul(x, e)"), True, id="the logit scale of CLIP"),
        pytest.param(with_a_lone_nan("e = Expand(lone, s) y = Add(x, e)"), True, id="expanded and added"),
        pytest.param(with_a_lone_nan("e = Expand(lone, s) y = Where(keep, x, e)"), False, id="expanded as a filler"),
        pytest.param(with_a_lone_nan("y = Mul(x, scales)"), True, id="an infinite scale"),
        pytest.param(filled_with_nan("y = Add(x, filler)"), True, id="filled and added"),
        pytest.param(filled_with_nan("y = Where(keep, x, filler)"), False, id="filled as a filler"),
        pytest.param(with_nan_in(("coefficients", [1.0, np.nan]), "ai.onnx.ml.LinearRegressor(x)"), True, id="linear"),
        pytest.param(
            with_nan_in(("replaced_value_float", np.nan), "ai.onnx.ml.Imputer<imputed_value_floats=[0.0]>(x)"),
            False,
            id="an imputer",
        ),
    ],
)
def test_nan_is_found_wherever_it_does_not_mark_missing_values(model, is_found):
    assert check_by_tables(model).failed_on == (("nan_weights",) if is_found else ())


def test_without_the_weights_the_rest_is_checked(tmp_path):
    path = save(with_denormals(500), tmp_path, save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    result = check_by_tables(path)
    assert (result.failed_on, result.loads["1.20"]) == (("weights_missing",), True)
    assert "weights is not beside the model" in result.notes[0]


def test_names_stay_text_in_every_format(tmp_path):
    model = with_denormals(500)
    model.graph.node[0].name = "=cmd|\x1b[31m<b>"
    path = save(model, tmp_path)
    assert "\x1b" not in cli("check", path).stdout
    assert "<b>" not in cli("check", path, "--format", "markdown").stdout.replace("\\<", "")
    [row] = csv.DictReader(cli("check", path, "--format", "csv").stdout.splitlines())
    assert row["nodes"].startswith("'=cmd")
