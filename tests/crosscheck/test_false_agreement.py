"""Different models that agree on a careless look."""

import numpy as np
import pytest

import onnxscan
from onnxscan.case import Case
from onnxscan.commands.compare.sides import onnx_side
from onnxscan.runtime.device import Device
from onnxscan.support.arguments import Request
from tests.support import build, one, save

ENDS = "(float[4,8] x{}) => (float[] y)"
MASK = np.float32([-1e4] + [0] * 7)
CONFIDENT = np.float32([20, 0, 1, 2, 3, 4, 5, 6])


def pair(first, second, inputs="", **stored):
    return [build(f"{ENDS.format(inputs)} {{ {nodes} }}", **stored) for nodes in (first, second)]


def either(taken):
    branches = (
        f"then_branch = p () => (float[] a) {{ a = {taken}(x) }}, else_branch = q () => (float[] b) {{ b = Abs(x) }}"
    )
    return f"y = If<{branches}>(cached)"


DIFFERENT = {
    "a masked logit": pair("y = Add(x, mask)", "z = Sub(x, x) y = Add(z, mask)", mask=MASK),
    "a confident softmax": pair(
        "z = Sub(x, x) a = Add(z, up) y = Softmax(a)",
        "z = Sub(x, x) a = Add(z, down) y = Softmax(a)",
        up=CONFIDENT,
        down=np.float32([20, *CONFIDENT[:0:-1]]),
    ),
    "an ignored mask": pair(
        "m = Cast<to=1>(attention_mask) y = Mul(x, m)", "y = Identity(x)", ", int64[4,8] attention_mask"
    ),
    "another branch": pair(either("Relu"), either("Neg"), ", bool cached"),
}


@pytest.mark.parametrize("name", DIFFERENT)
def test_they_differ_from_either_side(name):
    first, second = DIFFERENT[name]
    assert onnxscan.compare(first, second).failed_on == onnxscan.compare(second, first).failed_on == ("outputs_differ",)
    assert onnxscan.compare(first, first).agree


@pytest.mark.parametrize("name", DIFFERENT)
def test_an_audit_sees_it_too(name, tmp_path):
    first, second = (save(model, tmp_path, f"{number}.onnx") for number, model in enumerate(DIFFERENT[name]))
    [row] = onnxscan.audit([first], against=second, run=False, cache=False)
    assert row.output_error > 0.1


@pytest.mark.parametrize("found", ["flat = Reshape(kept, row) y = Compress(x, flat)", "y = Where(kept, x, nothing)"])
def test_two_detectors_that_find_nothing_are_not_compared(found):
    nodes = [f"a = {step}(x) kept = Greater(a, high) {found}" for step in ("Relu", "Neg")]
    assert onnxscan.compare(*pair(*nodes, high=50.0, row=[-1], nothing=-1.0)).failed_on == ("not_compared",)


@pytest.mark.parametrize(("dtype", "option"), [("float", "0"), ("float16", None)])
def test_tf32_is_switched_off_for_float32_alone(dtype, option, monkeypatch):
    monkeypatch.setattr(Case, "outputs", lambda self, runner, *_, **__: [runner.provider.options])
    with onnx_side(one("Relu(x)", (2,), dtype=dtype), Device("cuda")) as side:
        side.case, side.feeds = Case(side.prepared, Request()), {}
        assert side.run().get("use_tf32") == option
