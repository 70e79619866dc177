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
    assert (tiling.tile, tiling.halo, tiling.align, tiling.exact) == ((32, 32), (4, 4), (4, 4), True)


@pytest.mark.parametrize(
    ("body", "culprit"),
    [
        ("[norm] y = InstanceNormalization(a, s, s)", "InstanceNormalization node norm"),
        ("[squeeze] m = GlobalAveragePool(a) y = Mul(a, m)", "GlobalAveragePool node squeeze"),
    ],
)
def test_a_global_operator_makes_tiles_inexact(body, culprit):
    tiling = onnxscan.scan(chain(f"a = Conv<pads=[1,1,1,1]>(x, w) {body}"), tile=16).tiling
    assert (tiling.exact, culprit in tiling.reason) == (False, True)


def test_an_unknown_field_gives_no_halo():
    report = onnxscan.scan(chain("a = Conv(x, w) y = GridSample(a, g)"), tile=16)
    assert (report.tiling, "unknown_tiling" in codes(report)) == (None, True)


def test_the_command():
    result = json.loads(cli(MODELS / "unet3d.ts.onnx", "--tile", "15", "--format", "json").stdout)
    # Three convolutions of 3, of which the middle one has a stride of 2 below it, and a pool of 2: 1 + 2 + 1 + 1.
    assert result["tiling"] == {"tile": [16] * 3, "halo": [6] * 3, "align": [2] * 3, "exact": True, "reason": None}
    assert "each starting at a multiple of 2" in cli(MODELS / "unet3d.ts.onnx", "--tile", "15").stdout
    assert cli(MODELS / "unet3d.ts.onnx", "--tile", "0").exit_code == 2


@pytest.mark.parametrize(("pads", "noted"), [("4,0", False), ("0,4", True), ("3,1", True)])
def test_a_causal_block_is_off_centre_on_purpose(pads, noted):
    text = f"(float[1,1,64] x) => (float[] y) {{ a = Conv<pads=[{pads}]>(x, w) y = Add(a, x) }}"
    report = onnxscan.scan(build(text, w=(1, 1, 5)), receptive_field=True)
    assert ("branches_off_centre" in codes(report)) == noted
