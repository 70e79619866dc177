"""With the real PyTorch, MXNet and onnxruntime."""

import json
import shlex
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest

from onnxscan.commands.deconv.backends import Backends
from onnxscan.commands.deconv.reference import conv_transpose
from onnxscan.commands.deconv.sources import from_options
from tests.support import MODELS, cli, one, save

CPU = ("torch", "mxnet", "onnxruntime-cpu")


def check(*arguments):
    result = cli("check-deconv", *arguments, "--format", "json")
    return result.exit_code, json.loads(result.stdout)["cases"]


def statuses(case, names=CPU):
    return [case["backends"][name]["status"] for name in names]


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    with closing(Backends(tmp_path_factory.mktemp("backends"), None, 120)) as running:
        yield running


def test_the_reference_by_hand():
    case = from_options(size=(2,), kernel=(2,), stride=(2,), dilation=(2,), rank=1)
    found = conv_transpose(np.array([[[1, 2]]]), np.array([[[1, 10]]]), np.array([100]), case.windows(), 1)
    assert found.tolist() == [[[101, 100, 112, 100, 120]]]


def test_the_classic_pair_and_its_exports():
    code, cases = check("--exported", "--require", ",".join(CPU))
    assert [(case["config"]["size"], case["config"]["kernel"]) for case in cases] == [
        ([3] * 3, [3] * 3),
        ([3, 3], [1, 1]),
    ]
    names = (*CPU, "torch-ts-export", "torch-dynamo-export", "mxnet-export")
    assert (code, [statuses(case, names) for case in cases]) == (0, [["agree"] * 6] * 2)


def test_a_sweep_raises_no_false_alarm():
    code, cases = check("--sweep", 300, "--seed", 7)
    assert (code, len(cases), {case["config"]["rank"] for case in cases}) == (0, 300, {1, 2, 3})
    for case in cases:
        refuses = case["config"]["rank"] == 3 and max(case["config"]["dilation"]) > 1
        assert statuses(case) == ["agree", "refused" if refuses else "agree", "agree"]


@pytest.mark.parametrize(
    "layer",
    [
        {"padding": (0, 2, 1, 0), "stride": (2, 3), "output_padding": (1, 2), "groups": 2, "bias": True},
        {"auto_pad": "SAME_UPPER", "stride": (2,), "output_padding": (1,)},
        {"auto_pad": "SAME_LOWER", "stride": (2,)},
        {"target_shape": (8, 7), "size": (4,), "stride": (2,)},
        {"target_shape": (10,), "size": (4,), "stride": (2,), "bias": True},
        {"target_shape": (8,), "size": (4,), "stride": (2,), "auto_pad": "SAME_UPPER", "rank": 3},
    ],
    ids=str,
)
def test_conventions_are_translated(backends, layer):
    assert [verdict.status for verdict in backends.judge(from_options(**layer), list(CPU)).values()] == ["agree"] * 3


def test_tolerances_follow_the_type_and_the_length_of_the_sums(backends):
    def judged(**layer):
        return backends.judge(from_options(**layer), ["torch"])["torch"]

    half, single, double = (judged(dtype=dtype, channels=(256, 4)) for dtype in ("float16", "float32", "float64"))
    assert {half.status, single.status, double.status} == {"agree"}
    assert half.tolerance > 1000 * single.tolerance > 1e9 * double.tolerance
    assert single.tolerance > judged(channels=(1, 4)).tolerance


def test_only_torch_takes_an_output_padding_above_the_stride(backends):
    verdicts = backends.judge(from_options(rank=1, dilation=(2,), output_padding=(1,)), list(CPU))
    assert [verdict.status for verdict in verdicts.values()] == ["agree", "refused", "refused"]


def test_a_crash_costs_one_case(backends):
    case = from_options()
    assert backends.judge(case, ["mxnet"])["mxnet"].status == "agree"
    for child in psutil.Process().children(recursive=True):
        if child.name() != "uv" and any("libmxnet" in part.path for part in child.memory_maps()):
            child.kill()
    assert [backends.judge(case, ["mxnet"])["mxnet"].status for _ in range(2)] == ["refused", "agree"]


def test_it_finds_mxnets_stride_with_dilation_and_the_command_repeats_it(monkeypatch):
    monkeypatch.setenv("MXNET_MKLDNN_ENABLED", "0")
    code, (case,) = check("--rank", 2, "--stride", 2, "--dilation", 2, "--groups", 2, "--bias")
    assert (code, statuses(case)) == (1, ["agree", "differ", "agree"])
    small, (setting, _, *arguments) = (
        case["backends"]["mxnet"]["shrunk"],
        shlex.split(case["backends"]["mxnet"]["repeat"]),
    )
    assert [small[name] for name in ("size", "kernel", "stride", "dilation", "groups")] == [[2], [2], [2], [2], 1]
    again = cli(*arguments)
    assert setting == "MXNET_MKLDNN_ENABLED=0"
    assert again.exit_code == 1
    assert "mxnet differs" in again.stdout


def test_it_finds_mxnets_target_shape_shift():
    code, (case,) = check("--rank", 1, "--kernel", 3, "--stride", 3, "--padding", 1, "--target-shape", 12)
    assert (code, case["config"]["size"], statuses(case)) == (1, [4], ["agree", "differ", "agree"])


def test_the_layers_of_a_model():
    code, (case,) = check(MODELS / "unet3d.mxnet.onnx")
    config = case["config"]
    assert (config["node"], config["size"], config["kernel"], config["in_channels"]) == (
        "unet3d0_up_fwd",
        [16] * 3,
        [4] * 3,
        16,
    )
    assert (code, statuses(case)) == (0, ["agree"] * 3)


def test_a_models_own_weights_are_used_and_unavailable_is_not_agreeing(tmp_path):
    path = save(one("ConvTranspose(x, w)", (1, 1, 4), w=np.zeros((1, 1, 3), np.float32)), tmp_path)
    code, (case,) = check(path, "--mxnet-python", sys.executable, "--require", "mxnet")
    assert (code, statuses(case)) == (1, ["agree", "unavailable", "agree"])
    assert (case["backends"]["torch"]["tolerance"], case["backends"]["mxnet"]["reason"]) == (
        0,
        "No module named 'mxnet'",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rank", 3, "--kernel", "3,3"], "2 numbers for 3 axes"),
        (["--stride", 0], "no transposed convolution"),
        (["--size", 1, "--padding", 5], "leaves an output"),
        (["--channels", 3, "--groups", 2], "2 groups"),
        (["--sweep", 3, "--kernel", 3], "does not go with --sweep"),
        (["--require", "caffe"], "takes torch, mxnet"),
    ],
)
def test_wrong_usage(arguments, message):
    result = cli("check-deconv", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_case_that_no_backend_runs_is_not_called_a_pass(tmp_path):
    path = save(one("ConvTranspose(x, w)", (1, 1, 3), w=np.full((1, 1, 2), np.nan, np.float32)), tmp_path)
    result = cli("check-deconv", path)
    assert result.exit_code == 1
    assert "Failed: 0 results agree" in result.stdout and "No backend ran 1 case" in result.stdout
