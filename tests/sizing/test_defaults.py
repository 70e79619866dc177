"""Sizes that the user leaves open, and what is said of sizes that a model does not take."""

import json

import numpy as np
import pytest

import onnxscan
from tests.support import build, cli, codes, real_shapes, save

POOL = "MaxPool<kernel_shape=[{0},{0}], strides=[{0},{0}]>"


def skip_over(stride):
    """It takes the multiples of the stride."""
    body = f'a = {POOL.format(stride)}(x) b = Resize(a, "", scales) y = Concat<axis=1>(x, b)'
    return build(f"(float[batch,3,height,width] x) => (float[] y) {{ {body} }}", scales=[1.0, 1.0, stride, stride])


def with_metadata(model, **entries):
    for key, value in entries.items():
        model.metadata_props.add(key=key, value=value)
    return model


def positions(rows):
    body = """shape = Shape(x) length = Gather(shape, one) ids = Range(zero, length, one)
        [places] p = Gather(table, ids) y = Add(x, p)"""
    text = f"(float[batch,sequence,4] x) => (float[] y) {{ {body} }}"
    return build(text, table=(rows, 4), zero=np.int64(0), one=np.int64(1))


def test_a_default_that_fails_becomes_the_nearest_that_fits():
    report = onnxscan.scan(skip_over(48))
    assert report.complete is True
    assert report.assumed_dims == {"batch": 1, "height": 240, "width": 240}
    assert report.assumed_from == dict.fromkeys(["height", "width"], "the nearest that fits")


def test_only_the_dimension_at_fault_changes():
    body = "a = MaxPool<kernel_shape=[16,2], strides=[16,2]>(x) y = Squeeze(a, axes)"
    model = build(f"(float[n,3,height,width] x) => (float[] y) {{ {body} }}", axes=[2])
    assert onnxscan.scan(model).assumed_dims == {"n": 1, "height": 16, "width": 224}
    assert onnxscan.scan(model, dims={"width": 100}).assumed_dims == {"n": 1, "height": 16}


def test_metadata_replaces_a_default_that_fails(tmp_path):
    path = save(with_metadata(skip_over(64), imgsz="[320, 640]"), tmp_path)
    assert onnxscan.scan(path).inputs[0].shape == (1, 3, 320, 640)
    assert "width=640 (from the metadata's imgsz)" in cli(path).stdout


def test_the_size_in_the_metadata_wins_over_a_default_that_works_and_the_users_over_both(tmp_path):
    path = save(with_metadata(skip_over(32), imgsz="640"), tmp_path)
    assert onnxscan.scan(path).assumed_dims == {"batch": 1, "height": 640, "width": 640}
    assert onnxscan.scan(path, dims={"height": 64, "width": 96}).inputs[0].shape == (1, 3, 64, 96)
    (row,) = onnxscan.audit(path)
    assert row.inputs[0].shape == (1, 3, 640, 640)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("config.json", {"image_size": 384}),
        ("config.json", {"pretrained_cfg": {"input_size": [3, 384, 384]}}),
        ("preprocessor_config.json", {"size": {"longest_edge": 384}, "pad_size": {"height": 384, "width": 384}}),
        ("config.json", {"vision_config": {"image_size": 384}}),
        ("preprocessor_config.json", {"size": {"shortest_edge": 448}, "crop_size": {"height": 384, "width": 384}}),
    ],
)
def test_the_image_size_of_a_config_file_wins_over_a_default_that_works(tmp_path, name, config):
    (tmp_path / name).write_text(json.dumps(config))
    report = onnxscan.scan(save(skip_over(32), tmp_path))
    assert (report.inputs[0].shape, report.assumed_from["height"]) == ((1, 3, 384, 384), name)


@pytest.mark.parametrize(
    ("imgsz", "sides"),
    [
        ("640.0", (640, 640)),
        ("[np.int64(384), np.int64(640)]", (384, 640)),
        ("[3, 384, 640]", (384, 640)),
        ("1000", (1024, 1024)),
        ("[1, 2, 3, 4]", (224, 224)),
    ],
)
def test_a_stated_size_as_exporters_print_it_and_rounded_up_to_the_stride(imgsz, sides):
    assert onnxscan.scan(with_metadata(skip_over(32), imgsz=imgsz)).inputs[0].shape[2:] == sides


def shapes_beside(folder, inputs, config, **metadata):
    (folder / "config.json").write_text(json.dumps(config))
    model = with_metadata(build(f"({inputs}) => (float[] y) {{ y = Neg(one) }}", one=1.0), **metadata)
    return [tensor.shape for tensor in onnxscan.scan(save(model, folder)).inputs]


@pytest.mark.parametrize(
    ("inputs", "shapes"),
    [
        ("float[n,h,w,3] image", [(1, 512, 512, 3)]),
        ("float[3,h,w] image", [(3, 512, 512)]),
        ("float[n,8,3,h,w] pixel_values", [(1, 8, 3, 512, 512)]),
        ("float[n,1,a,b] mask, float[n,3,h,w] masked_image", [(1, 1, 512, 512), (1, 3, 512, 512)]),
        ("float[n,3,h,w] left, float[n,3,a,b] right", [(1, 3, 512, 512)] * 2),
        ("float[n,4,h,w] sample", [(1, 4, 224, 224)]),
        ("float[n,1,h,w] key_cache", [(1, 1, 224, 224)]),
        ("float[n,1,h,w] mask_input", [(1, 1, 224, 224)]),
        ("float[n,1,d,h,w] volume", [(1, 1, 224, 224, 224)]),
        ("float[n,length,3] points", [(1, 128, 3)]),
    ],
)
def test_a_config_file_sizes_the_inputs_that_hold_images_and_no_others(tmp_path, inputs, shapes):
    assert shapes_beside(tmp_path, inputs, {"image_size": 512}) == shapes


def test_an_image_may_have_any_channels_that_the_model_states(tmp_path):
    assert shapes_beside(tmp_path, "float[n,6,h,w] x", {}, imgsz="640") == [(1, 6, 640, 640)]
    assert shapes_beside(tmp_path, "float[n,6,h,w] x", {"image_size": 640, "num_channels": 6}) == [(1, 6, 640, 640)]


def test_a_count_of_pixels_is_no_side(tmp_path):
    config = {"size": {"shortest_edge": 3136, "longest_edge": 12_845_056}}
    assert shapes_beside(tmp_path, "float[n,3,h,w] x", config) == [(1, 3, 224, 224)]


def test_a_mere_maximum_is_only_offered(tmp_path):
    (tmp_path / "config.json").write_text('{"max_source_positions": 1500, "max_position_embeddings": 4096}')
    model = build("(float[batch,encoder_sequence_length,4] x, int64[batch,sequence] ids) => (float[] y) { y = Neg(x) }")
    path = save(model, tmp_path)
    report = onnxscan.scan(path)
    assert report.assumed_dims == onnxscan.scan(model).assumed_dims
    assert [each.dims for each in report.suggestions] == [{"encoder_sequence_length": 1500}]
    assert "--dim encoder_sequence_length=1500" in cli(path).stdout


@pytest.mark.parametrize("folder", [".", "onnx"])
def test_a_config_file_beside_the_model(tmp_path, folder):
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": {"height": 384, "width": 512}}), "utf-8-sig")
    report = onnxscan.scan(save(skip_over(128), tmp_path / folder))
    assert (report.inputs[0].shape, report.assumed_from["width"]) == ((1, 3, 384, 512), "preprocessor_config.json")


@pytest.mark.parametrize("text", ["", "{", "[1]", '{"size": "big"}', '{"size": {"height": -1}}'])
def test_a_config_file_is_never_an_error(tmp_path, text):
    (tmp_path / "config.json").write_text(text)
    assert onnxscan.scan(save(skip_over(128), tmp_path)).inputs[0].shape == (1, 3, 256, 256)


def test_a_waveform_too_short_for_its_window_becomes_a_second():
    model = build("(float[batch,1,samples] audio) => (float[] y) { y = Conv<strides=[160]>(audio, w) }", w=(2, 1, 400))
    report = onnxscan.scan(model)
    assert (report.assumed_dims["samples"], report.totals.macs) == (16000, 2 * 400 * 98)


@pytest.mark.parametrize("batch", [{}, {"batch": 5}])
def test_a_recurrent_state_takes_the_batch(batch):
    body = 't = Transpose<perm=[1,0,2]>(x) y = GRU<hidden_size=2>(t, w, r, "", "", state)'
    model = build(f"(float[batch,7,3] x, float[1,?,2] state) => (float[] y) {{ {body} }}", w=(1, 6, 3), r=(1, 6, 2))
    report, size = onnxscan.scan(model, dims=batch), batch.get("batch", 1)
    assert report.complete is True
    assert report.inputs[1].shape == (1, size, 2)
    feeds = {each.name: np.ones(each.shape, np.float32) for each in report.inputs}
    assert real_shapes(model, **feeds)["y"] == report.outputs[0].shape


def test_a_cache_takes_the_head_width_of_its_attention():
    cache = "float[batch,2,past_sequence_length,kv_cache_dim]"
    inputs = f"float[batch,sequence_length,64] q, {cache} past_key, {cache} past_value, int32[batch] n, int32 total"
    call = 'com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(q, "", "", past_key, past_value, n, total)'
    report = onnxscan.scan(build(f"({inputs}) => (float[] y) {{ y, k, v = {call} }}"))
    assert (report.assumed_dims["kv_cache_dim"], report.assumed_from) == (
        64 // (4 + 2 + 2),
        {"kv_cache_dim": "the graph"},
    )


def test_a_size_that_fails_gets_the_nearest_that_work():
    with pytest.raises(onnxscan.UsageError, match="height 100 does not fit; 96 and 104 do") as raised:
        onnxscan.scan(skip_over(8), dims={"height": 100})
    assert "merge shape" not in str(raised.value)


def test_a_default_stays_within_a_table():
    assert onnxscan.scan(positions(77)).assumed_dims["sequence"] <= 77


def test_a_size_past_a_table_is_counted_reported_and_fails_strict(tmp_path):
    path = save(positions(512), tmp_path)
    assert codes(onnxscan.scan(path, dims={"sequence": 512})) == []
    report = onnxscan.scan(path, dims={"sequence": 513})
    assert (report.totals.flops, codes(report)) == (513 * 4, ["beyond_table"])
    assert "places needs 513 positions, but has only 512" in report.diagnostics[0].message
    arguments = path, "--dim", "sequence=513"
    assert (cli(*arguments).exit_code, cli(*arguments, "--strict").exit_code) == (0, 1)
    assert onnxscan.check(path, dims={"sequence": 513}).failed_on == ("does_not_run",)
    valid = onnxscan.sweep(path).valid["sequence"]
    assert (valid.minimum, valid.maximum, valid.step) == (1, 512, 1)
