import json

import pytest

import onnxscan
from tests.support import MODELS, build, cli, codes


def chain(body):
    return build(f"(float[1,1,64,64] x) => (float[] y) {{ {body} }}", w=(1, 1, 3, 3), s=(1,), g=(1, 8, 8, 2))


def test_the_halo_is_the_reach_rounded_up_to_the_total_stride():
    conv = "Conv<strides=[2,2], pads=[1,1,1,1]>"
    tiling = onnxscan.scan(chain(f"a = {conv}(x, w) y = {conv}(a, w)"), tile=30).tiling
    # Output 0 stands for inputs 0 to 3 and reads −3 to 3.
    assert tiling.tile == (32, 32)
    assert tiling.halo == (4, 4)
    assert tiling.align == (4, 4)
    assert tiling.exact is True


@pytest.mark.parametrize(("asked", "halo", "exact"), [(0, 0, False), (1, 4, True), (4, 4, True), (5, 8, True)])
def test_a_halo_that_is_given_is_rounded_up_to_the_total_stride_too(asked, halo, exact):
    conv = "Conv<strides=[2,2], pads=[1,1,1,1]>"
    tiling = onnxscan.scan(chain(f"a = {conv}(x, w) y = {conv}(a, w)"), tile=32, halo=asked).tiling
    assert (tiling.halo, tiling.exact) == ((halo, halo), exact)


@pytest.mark.parametrize(
    ("body", "culprit"),
    [
        ("[norm] y = InstanceNormalization(a, s, s)", "InstanceNormalization node norm"),
        ("[squeeze] m = GlobalAveragePool(a) y = Mul(a, m)", "GlobalAveragePool node squeeze"),
    ],
)
def test_a_global_operator_makes_tiles_inexact(body, culprit):
    tiling = onnxscan.scan(chain(f"a = Conv<pads=[1,1,1,1]>(x, w) {body}"), tile=16).tiling
    assert tiling.exact is False
    assert culprit in tiling.reason


@pytest.mark.parametrize(
    ("body", "exact"),
    [
        ('y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", scales)', False),
        ('y = Resize(x, "", "", sizes)', False),
        ('y = Pad<mode="wrap">(x, pads)', False),
        ("a = Slice(x, three, end, last) b = Slice(x, zero, three, last) y = Concat<axis=2>(a, b)", False),
        ("n = Shape<start=2>(x) f = Cast<to=1>(n) y = Div(x, f)", False),
        ('n = Shape(x) a = MaxPool<kernel_shape=[2], strides=[2]>(x) y = Resize(a, "", "", n)', True),
        ('y = Pad<mode="reflect">(x, pads)', True),
    ],
)
def test_what_depends_on_the_size_of_the_whole_input(body, exact):
    stored = {"scales": [1.0, 1.0, 2.0], "sizes": [1, 1, 64], "pads": [0, 0, 1, 0, 0, 1], "w": (1, 1, 3)}
    stored |= {"zero": [0], "three": [3], "end": [1 << 40], "last": [2]}
    model = build(f"(float[1,1,length] x) => (float[] z) {{ {body} z = Conv(y, w) }}", **stored)
    assert onnxscan.scan(model, tile=16).tiling.exact == exact


def test_an_unknown_field_gives_no_halo():
    report = onnxscan.scan(chain("a = Conv(x, w) y = GridSample(a, g)"), tile=16)
    assert report.tiling is None
    assert "unknown_tiling" in codes(report)


def test_the_command():
    result = json.loads(cli(MODELS / "unet3d.ts.onnx", "--tile", "15", "--format", "json").stdout)
    # Three convolutions of 3, of which the middle one has a stride of 2 below it, and a pool of 2: 1 + 2 + 1 + 1.
    expected = {"tile": [16] * 3, "halo": [6] * 3, "align": [2] * 3, "exact": True, "reason": None}
    assert {key: result["tiling"][key] for key in expected} == expected
    assert "each starting at a multiple of 2" in cli(MODELS / "unet3d.ts.onnx", "--tile", "15").stdout
    assert cli(MODELS / "unet3d.ts.onnx", "--tile", "0").exit_code == 2


@pytest.mark.parametrize(("pads", "noted"), [("4,0", False), ("0,4", True), ("3,1", True)])
def test_a_causal_block_is_off_centre_on_purpose(pads, noted):
    text = f"(float[1,1,64] x) => (float[] y) {{ a = Conv<pads=[{pads}]>(x, w) y = Add(a, x) }}"
    report = onnxscan.scan(build(text, w=(1, 1, 5)), receptive_field=True)
    assert ("branches_off_centre" in codes(report)) == noted
