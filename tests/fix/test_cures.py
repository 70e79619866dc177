"""The findings that `fix` cures. PyTorch says what each model means."""

import shlex

import numpy as np
import onnx
import pytest
import torch
from torch.nn import functional

import onnxscan
from onnxscan.edit.passes import cures
from tests.fix.drafts import assert_close, noise, operators, rewritten, run
from tests.support import build, check_by_tables, cli, save

WEIGHT = noise(2, 2, 3, 3, seed=1)


def conv(attributes, shape="1,2,9,8", op="Conv", opset=17, weight=WEIGHT):
    return build(f"(float[{shape}] x) => (float[] y) {{ y = {op}<{attributes}>(x, w) }}", opset, w=weight)


def cured(model, cure, folder):
    return rewritten(model, lambda draft: draft.apply(cure), folder)


def cures_of(model, **options):
    return [finding.cure for finding in check_by_tables(model, **options).failures]


@pytest.mark.parametrize(("mode", "pads"), [("SAME_UPPER", (1, 2, 2, 2)), ("SAME_LOWER", (2, 1, 2, 2))])
@pytest.mark.parametrize("shape", ["1,2,9,8", "1,2,height,width"])
def test_same_padding_with_dilation(tmp_path, shape, mode, pads):
    model, x = conv(f'auto_pad="{mode}", dilations=[2, 2], strides=[2, 2]', shape), noise(1, 2, 9, 8)
    meant = functional.conv2d(functional.pad(torch.from_numpy(x), pads), torch.from_numpy(WEIGHT), None, 2, 0, 2)
    assert cures_of(model) == ["padding"]
    assert_close(run(cured(model, cures.write_pads_out, tmp_path), x=x), [meant.numpy()])


def test_pads_beside_auto_pad_are_cured_only_where_they_agree(tmp_path):
    agreeing, differing = (conv(f'auto_pad="SAME_UPPER", pads={[pad] * 4}') for pad in (1, 0))
    assert (cures_of(agreeing), cures_of(differing)) == (["padding"], [None])
    x = noise(1, 2, 9, 8)
    meant = functional.conv2d(torch.from_numpy(x), torch.from_numpy(WEIGHT), padding=1)
    assert_close(run(cured(agreeing, cures.write_pads_out, tmp_path), x=x), [meant.numpy()])


def test_mxnet_slopes_are_aligned_also_where_they_run_by_chance(tmp_path):
    text = """(float[1,3,6,6] x) => (float[] y) {
        a = PRelu(x, s) p = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(a) y = PRelu(p, s) }"""
    slope, x = np.float32([0.1, 0.5, 2]), -np.abs(noise(1, 3, 6, 6))
    result = onnxscan.fix(build(text, s=slope), write=tmp_path / "out.onnx")
    first = functional.prelu(torch.from_numpy(x), torch.from_numpy(slope))
    meant = functional.prelu(functional.max_pool2d(first, 2), torch.from_numpy(slope))
    assert result.reference == "definition"
    assert_close(run(result.written, x=x), [meant.numpy()])


def test_a_slope_that_runs_is_left_alone(tmp_path):
    model = build("(float[1,3,3,3] x) => (float[] y) { y = PRelu(x, s) }", s=(3,))
    assert operators(cured(model, cures.align_slopes, tmp_path)) == ["PRelu"]


def test_uneven_pads_of_a_3d_deconvolution_stay_on_the_gpu(tmp_path):
    weight, x = noise(2, 1, 3, 3, 3), noise(1, 2, 3, 4, 5)
    model = conv("strides=[2, 2, 2], pads=[0, 1, 1, 1, 0, 1]", "1,2,3,4,5", "ConvTranspose", weight=weight)
    whole = functional.conv_transpose3d(torch.from_numpy(x), torch.from_numpy(weight), stride=2).numpy()
    even = cured(model, cures.even_out_pads, tmp_path)
    assert (cures_of(model, target="t4"), cures_of(even, target="t4")) == (["even_pads"], [])
    assert_close(run(even, x=x), [whole[:, :, :-1, 1:, 1:-1]])


def test_the_opset_goes_no_lower_than_the_kernel_needs(tmp_path):
    model = build("(float[1,2,4,4] x) => (float[1,2,3,3] y) { y = MaxPool<kernel_shape=[2, 2]>(x) }", 22)
    written = onnx.load(onnxscan.fix(model, target="t4", write=tmp_path / "out.onnx").written)
    assert (written.opset_import[0].version, written.graph) == (21, model.graph)


def test_denormal_weights_become_zeros_and_no_other_does(tmp_path):
    weight = np.float32([[1e-40, 2], [1.2e-38, -1e-39]])
    model = build("(float[1,2] x) => (float[1,2] y) { y = MatMul(x, w) }", w=weight)
    written = onnx.load(onnxscan.fix(model, write=tmp_path / "out.onnx").written)
    np.testing.assert_array_equal(
        onnx.numpy_helper.to_array(written.graph.initializer[0]), np.float32([[0, 2], [1.2e-38, 0]])
    )


def test_a_wrong_declared_type_and_a_stale_shape_are_corrected(tmp_path):
    model = build("(float[n,4] x) => (float[n,9] y) <float16[n,4] a> { a = Relu(x) y = Neg(a) }")
    graph = onnx.load(onnxscan.fix(model, write=tmp_path / "out.onnx").written).graph
    assert graph.value_info[0].type == graph.output[0].type == graph.input[0].type


def test_the_command_that_check_prints_cures_a_baked_batch_and_length(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = build("(float[batch,T,8] x) => (float[batch,T,2,4] y) { y = Reshape(x, s) }", s=[1, 5, 2, 4])
    command = onnxscan.check(save(model, tmp_path, "my model.onnx").name, run=False).fix_command
    assert command == "onnxscan fix 'my model.onnx' --write 'my model.fixed.onnx'"
    assert cli(*shlex.split(command)[1:]).exit_code == 0
    x = noise(3, 7, 8)
    assert_close(run("my model.fixed.onnx", x=x), [x.reshape(3, 7, 2, 4)])


def test_check_prints_no_command_for_a_table_of_positions(tmp_path):
    model = build("(float[1,T,8] x) => (float[1,T,8] y) { y = Add(x, table) }", table=(1, 5, 8))
    result = check_by_tables(save(model, tmp_path))
    assert (result.failed_on, result.fix_command) == (("baked_size",), None)
