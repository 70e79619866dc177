"""Where float16 does harm, and which nodes must stay wide."""

import json
import zipfile

import numpy as np
import pytest

import onnxscan
from tests.precision.cases import all_in_float16, between_matmuls, normal, rms_norm, true_error, with_peak
from tests.support import MODELS, cli, one, save


def causes(result):
    return [(cause.node, cause.kind) for cause in result.causes]


def test_a_square_that_overflows_is_the_cause_and_not_the_division_where_it_shows():
    result = onnxscan.precision(rms_norm(), sample=with_peak(1000))
    assert not result.safe
    assert causes(result) == [("square", "overflow")]
    assert (result.causes[0].magnitude, result.causes[0].limit) == (1000**2, 65504)
    assert result.keep == ("square", "mean", "root")
    assert result.kept_error < 0.001
    assert result.narrow_macs_share == 1


def test_a_square_that_underflows_is_the_cause():
    """1e-5 squared is below 2^-24, the smallest float16."""
    result = onnxscan.precision(rms_norm(), sample={"x": np.full((4, 8), 1e-4, np.float32) * normal(4, 8)})
    assert causes(result) == [("square", "underflow")]
    assert result.causes[0].limit == 2**-14
    assert result.kept_error < 0.01
    assert result.narrow_macs_share == 1


def test_a_large_offset_loses_the_precision():
    """From 4,096 on, float16 moves in steps of 4."""
    model = between_matmuls("shifted = Add(a, offset) b = Sub(shifted, offset)", offset=5000.0)
    result = onnxscan.precision(model, sample={"x": normal(4, 8)})
    assert causes(result) == [("shifted", "rounding")]
    assert result.causes[0].limit == 4
    assert result.keep == ("shifted", "b")


@pytest.mark.parametrize("masked", [-np.inf, np.finfo(np.float32).min])
def test_a_harmless_mask_is_no_cause(masked):
    mask = np.float32([0] * 4 + [masked] * 4)
    result = onnxscan.precision(between_matmuls("masked = Add(a, mask) b = Softmax(masked)", mask=mask))
    assert result.safe
    assert (result.causes, result.keep) == ((), ())


def test_a_harmless_mask_is_not_blamed_for_an_overflow_elsewhere():
    text = "big = Mul(a, up) small = Div(big, up) masked = Add(small, mask) b = Softmax(masked)"
    model = between_matmuls(text, up=60_000.0, mask=np.float32([0] * 4 + [-3e38] * 4))
    assert causes(onnxscan.precision(model, sample=with_peak(5))) == [("big", "overflow")]


def test_each_of_two_paths_has_its_own_cause():
    text = "p = Mul(a, up) p2 = Div(p, up) q = Mul(a, up) q2 = Div(q, up) b = Add(p2, q2)"
    result = onnxscan.precision(between_matmuls(text, up=60_000.0), sample=with_peak(5))
    assert causes(result) == [("p", "overflow"), ("q", "overflow")]


def test_the_headroom_is_that_of_the_largest_result():
    result = onnxscan.precision(rms_norm(), sample=with_peak(100))
    assert result.safe
    stored_sum = np.square(with_peak(100)["x"][0]).sum()
    assert [(each.node, each.factor) for each in result.headroom[:2]] == [
        ("mean", pytest.approx(65504 / stored_sum)),
        ("square", pytest.approx(65504 / 100**2)),
    ]


def test_the_worst_of_several_samples_decides():
    result = onnxscan.precision(rms_norm(), sample=[with_peak(1), with_peak(1000), with_peak(2)])
    assert (result.safe, result.samples, result.causes[0].magnitude) == (False, 3, 1e6)
    assert result.notes == ()


def test_seeded_inputs_are_said_to_prove_little():
    assert "Real data may behave differently" in onnxscan.precision(rms_norm()).notes[0]


def test_bfloat16_has_the_range_and_lacks_the_precision():
    """1 + 2^-8 lies halfway between two bfloat16 values, and float16 holds it."""
    assert onnxscan.precision(rms_norm(), sample=with_peak(1000), dtype="bfloat16").safe
    model, sample = between_matmuls("b = Relu(a)"), {"x": np.full((4, 8), 1 + 2**-8, np.float32)}
    assert onnxscan.precision(model, sample=sample, dtype="bf16").error == pytest.approx(2**-8 / (1 + 2**-8))
    assert onnxscan.precision(model, sample=sample).error == 0


def test_a_sum_inside_a_matmul_is_kept_in_float32():
    """In float16, adding ones would stop at 2,048."""
    model = one("MatMul(x, w)", (1, 4096), w=np.ones((4096, 1), np.float32))
    assert onnxscan.precision(model, sample={"x": np.ones((1, 4096), np.float32)}).error == 0


def test_a_running_sum_stalls_at_2048():
    model = one("CumSum(x, axis)", (5000,), axis=np.int64(0))
    result = onnxscan.precision(model, sample={"x": np.ones(5000, np.float32)})
    exact = np.arange(1, 5001)
    assert result.error == pytest.approx(np.linalg.norm(exact - np.minimum(exact, 2048)) / np.linalg.norm(exact))
    assert causes(result) == [("y", "rounding")]


@pytest.mark.parametrize("attributes", ["", "<exclusive=1>", "<reverse=1>", "<exclusive=1, reverse=1>"])
def test_a_short_running_sum_is_exact(attributes):
    model = one(f"CumSum{attributes}(x, axis)", (2, 3, 4), axis=np.int64(-2))
    assert onnxscan.precision(model, sample={"x": np.arange(24, dtype=np.float32).reshape(2, 3, 4)}).error == 0


def test_an_output_that_holds_nan_in_float32_is_not_called_safe():
    with pytest.raises(onnxscan.RunError, match="1 of the 2 values"):
        onnxscan.precision(one("Sqrt(x)", (2,)), sample={"x": np.float32([4, -4])})


def test_a_float16_model_is_judged_against_its_widened_copy():
    narrow = all_in_float16(rms_norm())
    assert true_error(rms_norm(), narrow, with_peak(1000)) > 0.1
    result = onnxscan.precision(narrow, sample=with_peak(1000))
    assert causes(result) == [("square", "overflow")]
    assert "its own widened copy" in result.notes[0]


def test_the_command_exits_1_only_for_a_model_that_is_not_safe(tmp_path):
    path = save(rms_norm(), tmp_path)
    for peak, code in ((1, 0), (1000, 1)):
        np.savez(tmp_path / "x.npz", **with_peak(peak))
        result = cli("precision", path, "--sample", tmp_path / "x.npz", "--format", "json")
        assert (result.exit_code, json.loads(result.stdout)["safe"]) == (code, not code)
    table = cli("precision", path, "--sample", tmp_path / "x.npz").stdout
    assert "square" in table and "1,000,000" in table and "65,504" in table


def test_a_cause_names_its_module():
    result = onnxscan.precision(MODELS / "unet3d.dynamo.onnx", sample={"x": np.full((1, 1, 8, 8, 8), 1e6, np.float32)})
    assert result.causes[0].module.startswith("encoder")


def test_without_weights_it_exits_2(tmp_path):
    path = save(rms_norm(), tmp_path, save_as_external_data=True, location="weights", size_threshold=100)
    (tmp_path / "weights").unlink()
    result = cli("precision", path)
    assert result.exit_code == 2
    assert "cannot run without its weights" in result.stderr


def test_a_timeout_stops_a_run():
    result = cli("precision", MODELS / "unet3d.ts.onnx", "--dim", "batch=64", "--timeout", "0.001")
    assert result.exit_code == 1
    assert "--timeout" in result.stderr


@pytest.mark.parametrize(
    "arguments", [["--dtype", "float8"], ["--tolerance", "lots"], ["--dtype", "int8", "--narrow-io"]]
)
def test_a_wrong_option_exits_2(arguments):
    assert cli("precision", MODELS / "unet3d.ts.onnx", *arguments).exit_code == 2


@pytest.mark.parametrize("damage", ["cut", "flipped", "another file"])
def test_a_damaged_sample_exits_2(damage, tmp_path):
    sample = tmp_path / "x.npz"
    np.savez_compressed(sample, **with_peak(1))
    whole = sample.read_bytes()
    if damage == "another file":
        with zipfile.ZipFile(sample, "w") as archive:
            archive.writestr("x", "notes")
    else:
        sample.write_bytes(whole[:100] if damage == "cut" else whole[:70] + bytes(60) + whole[130:])
    result = cli("precision", save(rms_norm(), tmp_path), "--sample", sample)
    assert (result.exit_code, "x.npz" in result.stderr) == (2, True)


def test_classical_operators_are_not_told_to_export_again():
    model = one("ai.onnx.ml.Scaler<offset=[1.0], scale=[2.0]>(x)", (1, 1), opset=1)
    with pytest.raises(onnxscan.UsageError, match="which have no float16"):
        onnxscan.precision(model)
