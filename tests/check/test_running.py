"""What the tables say of models that load and do not run, or that break their definition. onnxruntime is the oracle."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnxscan
from tests.check.damage import DOES_NOT_LOAD, DOES_NOT_RUN, RUNS, damaged_models, real_verdicts, verdict_of_the_tables
from tests.support import build, check_by_tables, cli, one, save

IMAGE, KERNEL = (1, 2, 6, 6), (2, 2, 3, 3)


def branching(declared_type):
    """The branch with the declared tensor is never taken."""
    model = build(
        """(float[2] x) => (float[2] y) { y = If<then_branch = a () => (float[2] p) { h = Relu(x) p = Neg(h) },
        else_branch = b () => (float[2] q) { q = Abs(x) }>(c) }""",
        c=np.array(False),
    )
    model.graph.node[0].attribute[0].g.value_info.append(helper.make_tensor_value_info("h", declared_type, [2]))
    return model


def joined(last_nodes):
    """Twice the width is called the width too."""
    text = f"(float[1,width] x) => (float[] y) {{ a = Relu(x) b = Sigmoid(a) c = Concat<axis=1>(b, b) {last_nodes} }}"
    model = build(text)
    model.graph.value_info.append(helper.make_tensor_value_info("c", TensorProto.FLOAT, [1, "width"]))
    return model


CASES = {
    "dilations of another rank": (one("Conv<dilations=[1,1,1]>(x, w)", IMAGE, w=KERNEL), DOES_NOT_LOAD),
    "a stride of 0": (one("MaxPool<kernel_shape=[2,2], strides=[0,1]>(x)", IMAGE), DOES_NOT_LOAD),
    "a short output_padding": (one("ConvTranspose<output_padding=[0]>(x, w)", IMAGE, w=KERNEL), DOES_NOT_LOAD),
    "an axis beyond the rank": (one("Softmax<axis=4>(x)", IMAGE), DOES_NOT_LOAD),
    "a Split of opset 13": (one("Split<axis=1>(x)", IMAGE, 18, outputs="y, z"), DOES_NOT_LOAD),
    "the same in opset 13": (one("Split<axis=1>(x)", IMAGE, 13, outputs="y, z"), RUNS),
    "pads with auto_pad": (one('Conv<auto_pad="VALID", pads=[0,0,0,0]>(x, w)', IMAGE, w=KERNEL), DOES_NOT_LOAD),
    "pads with NOTSET": (one('Conv<auto_pad="NOTSET", pads=[1,1,1,1]>(x, w)', IMAGE, w=KERNEL), RUNS),
    "a pad of a whole window": (one("AveragePool<kernel_shape=[2,2], pads=[0,0,0,2]>(x)", IMAGE), DOES_NOT_LOAD),
    "a pad below it": (one("AveragePool<kernel_shape=[2,2], pads=[0,0,0,1]>(x)", IMAGE), RUNS),
    "an unknown mode": (one('Pad<mode="mirror">(x, p)', (4,), p=[1, 1]), DOES_NOT_LOAD),
    "cubic in a volume": (one('Resize<mode="cubic">(x, "", s)', (1, 1, 4, 4, 4), s=[1.0, 1, 2, 2, 2]), DOES_NOT_LOAD),
    "linear in a volume": (one('Resize<mode="linear">(x, "", s)', (1, 1, 4, 4, 4), s=[1.0, 1, 2, 2, 2]), RUNS),
    "linear along channels": (one('Resize<mode="linear">(x, "", "", s)', IMAGE, s=[1, 4, 8, 8]), DOES_NOT_RUN),
    "a wrong type in an idle branch": (branching(TensorProto.FLOAT16), DOES_NOT_LOAD),
    "a right one there": (branching(TensorProto.FLOAT), RUNS),
    "other inner sizes": (one("MatMul(x, w)", (2, 3), w=(4, 5)), DOES_NOT_LOAD),
    "other channels": (one("Conv(x, w)", (1, 3, 6, 6), w=KERNEL), DOES_NOT_RUN),
    "dilated with SAME": (one('Conv<auto_pad="SAME_LOWER", dilations=[1,2]>(x, w)', IMAGE, w=KERNEL), DOES_NOT_RUN),
    "SAME alone": (one('Conv<auto_pad="SAME_LOWER", dilations=[1,1]>(x, w)', IMAGE, w=KERNEL), RUNS),
    "MXNet's slope": (one("PRelu(x, s)", IMAGE, s=(2,)), DOES_NOT_RUN),
    "a slope with its axes": (one("PRelu(x, s)", IMAGE, s=(2, 1, 1)), RUNS),
    "a slope for the last axis": (one("PRelu(x, s)", IMAGE, s=(6,)), RUNS),
    "a long bias": (one("Conv(x, w, b)", IMAGE, w=KERNEL, b=(3,)), DOES_NOT_RUN),
    "a long scale": (one("LayerNormalization(x, s)", (2, 4), s=(5,)), DOES_NOT_RUN),
    "a scale for two axes": (one("LayerNormalization<axis=1>(x, s)", (2, 3, 4), s=(3, 4)), RUNS),
    "a stored index too far": (one("GatherElements(x, i)", (2,), i=[0, 2]), DOES_NOT_RUN),
    "a negative one": (one("GatherElements(x, i)", (2,), i=[0, -2]), RUNS),
    "groups of opset 18": (one("GroupNormalization<num_groups=1>(x, s, s)", IMAGE, 18, s=(1,)), RUNS),
    "an STFT of rank 2": (one("STFT(x, step, w)", (1, 16), step=np.int64(4), w=(8,)), RUNS),
}


@pytest.fixture(scope="module")
def real():
    return dict(zip(CASES, real_verdicts([model for model, _ in CASES.values()]), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_the_tables_say_what_the_runtime_does(name, real):
    model, verdict = CASES[name]
    assert (verdict_of_the_tables(model)[0], real[name][0]) == (verdict, verdict)


def test_the_tables_mostly_agree_with_the_runtime_on_damaged_models():
    """benchmarks/agreement.py gives the rate on many more."""
    cases = damaged_models(seed=0, count=400)
    real = [verdict for verdict, _ in real_verdicts([case.model for case in cases])]
    said = [verdict_of_the_tables(case.model)[0] for case in cases]
    pairs = list(zip(real, said, strict=True))
    assert min(real.count(verdict) for verdict in (RUNS, DOES_NOT_LOAD, DOES_NOT_RUN)) > 10
    assert sum(truth == answer for truth, answer in pairs) >= 0.95 * len(cases)
    assert sum(truth == RUNS != answer for truth, answer in pairs) <= 0.01 * len(cases)


def test_no_message_shows_an_error_of_python():
    model = CASES["a short output_padding"][0]
    [finding] = check_by_tables(model).findings
    assert "its output_padding or its output_shape does not describe 2 spatial axes" in finding.message
    assert "zip" not in onnxscan.scan(model).diagnostics[0].message


def test_one_name_for_two_sizes_fails_only_where_a_buffer_is_handed_on():
    harmful, harmless = joined("d = Tanh(c) e = Neg(d) y = Exp(e)"), joined("y = Exp(c)")
    for answer in (check_by_tables, onnxscan.check):
        [finding] = answer(harmful).findings
        assert (finding.code, finding.nodes) == ("does_not_run", ("c", "e"))
        assert answer(harmless).findings == ()
    assert onnxscan.check(harmful).ran == ()


def test_an_open_width_is_found_from_a_norm():
    model = build("(float[n,width] x) => (float[] y) { y = LayerNormalization(x, s) }", s=(7,))
    result = check_by_tables(model)
    assert (result.assumed_dims["width"], result.findings) == (7, ())


NINE_AXES, HUGE = (2,) * 9, (1, 2, 1 << 15, 1 << 15)
SCATTER = 'ScatterND<reduction="add">(x, i, u)'


@pytest.mark.parametrize(
    ("model", "fails"),
    [
        (one(SCATTER, (4,), 18, "int64", i=[[0]], u=[1]), True),
        (one(SCATTER, (4,), 18, i=[[0]], u=[1.0]), False),
        (one("GridSample(x, g)", (1, 1, 3, 3, 3), 19, g=(1, 2, 2, 2, 3)), True),
        (one("GridSample(x, g)", (1, 1, 3, 3, 3), 20, g=(1, 2, 2, 2, 3)), False),
        (one('Resize<mode="linear", antialias=1>(x, "", s)', (1, 8, 8, 3), 18, "uint8", s=[1, 0.5, 0.5, 1]), True),
        (one('Resize<mode="linear", antialias=1>(x, "", s)', (1, 3, 8, 8), 18, "uint8", s=[1, 1, 0.5, 0.5]), False),
        (one("Transpose(x)", NINE_AXES), True),
        (one("Transpose<perm=[1,0,2,3,4,5,6,7,8]>(x)", NINE_AXES), False),
        (one("Add(x, w)", NINE_AXES, w=(2, 1, 2)), True),
        (one("Add(x, w)", NINE_AXES, w=(2,)), False),
        (one("BatchNormalization(x, s, s, s, s)", (2,) * 6, 15, s=(2,)), True),
        (one("Attention<qk_matmul_output_mode=1>(x, x, x)", (1, 2, 4, 8), 23, outputs='y, "", "", q'), True),
        (one("Attention<qk_matmul_output_mode=1>(x, x, x)", (1, 2, 4, 8), 23), False),
        (one("MaxPool<kernel_shape=[2,2]>(x)", HUGE), True),
        (one("MaxPool<kernel_shape=[2,2]>(x)", (1, 2, 1 << 15, (1 << 15) - 1)), False),
        (one("Relu(x)", HUGE), False),
    ],
)
def test_what_fails_only_on_cuda(model, fails):
    """These limits are those of the real CUDA provider of 1.32, on stand-ins for NVIDIA's libraries."""
    assert ("does_not_run" in check_by_tables(model, target="h200").failed_on) is fails
    assert "does_not_run" not in check_by_tables(model).failed_on


def test_a_size_that_the_file_does_not_take_fails_a_check_and_is_only_counted_by_an_audit(tmp_path):
    path = save(one("Relu(x)", (1, 4)), tmp_path)
    [finding] = check_by_tables(path, dims={"batch": 8}).findings
    assert (finding.code, "fixed at 1x4, and takes no 8x4" in finding.message) == ("does_not_run", True)
    assert check_by_tables(path, dims={"batch": 1}).passed
    [row] = onnxscan.audit(path, inputs=(8, 4))
    assert (row.passed, [finding.code for finding in row.findings], row.totals.flops) == (True, ["not_run"], 32)


def test_fit_leads_with_the_batch_that_the_file_takes(tmp_path):
    fixed, opened = (one("MatMul(x, w)", (batch, 1024), w=(1024, 8)) for batch in (1, "batch"))
    result, if_open = (onnxscan.fit(model, "batch", target="t4") for model in (fixed, opened))
    assert (result.dims, result.limited_by, result.dims_if_open) == ({"batch": 1}, "model", if_open.dims)
    assert if_open.dims_if_open is None
    printed = cli("fit", save(fixed, tmp_path), "--vary", "batch", "--target", "t4").stdout
    assert printed.startswith("This file takes only batch=1, which fits")
    longer = onnxscan.fit(one("Relu(x)", (1, "length")), "length", dims={"batch": 8}, target="t4")
    assert (longer.dims, longer.predicted.fits, longer.dims_if_open is None) == (None, None, False)


def test_fit_stops_where_a_kernel_of_cuda_does():
    """Each row of the output has 2^21 elements, so 1,024 rows are one too many."""
    result = onnxscan.fit(one("Concat<axis=1>(x, x)", ("n", 1 << 20)), "n", target="h200")
    assert (result.dims, result.limited_by) == ({"n": 1023}, "kernel")


@pytest.mark.parametrize(
    ("target", "loading"), [("v100-pcie", ("1.23", "1.26")), ("b200", ("1.26", "1.28")), ("t4", ("1.23", "1.32"))]
)
def test_a_card_that_the_wheel_has_no_code_for(target, loading):
    result = check_by_tables(one("Relu(x)", (2,), 17), target=target, runtime="1.32")
    assert [result.loads[name] for name in loading] == [True, True]
    assert result.passed is result.loads["1.32"] is (target == "t4")
    assert all(f"Use onnxruntime {loading[1]}" in finding.fix for finding in result.findings)
