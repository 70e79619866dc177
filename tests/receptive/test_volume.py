"""A plan for a whole volume, held against running it by hand."""

import json
from itertools import product
from math import prod

import numpy as np
import pytest

import onnxscan
from tests.predict.made_up import ONLY_LAUNCHES, target_file
from tests.support import MODELS, build, cli, save, session_of

UNET = MODELS / "unet3d.dynamo.onnx"


def unet(norm=""):
    """Two levels below the first, each with one convolution of 3."""
    same, up = "Conv<pads=[1,1,1,1]>", "ConvTranspose<strides=[2,2]>"
    pool = "MaxPool<kernel_shape=[2,2], strides=[2,2]>"
    body = f"""a = {same}(x, first) b = {norm or "Identity(a)"} c = {pool}(b)
        d = {same}(c, w) e = {pool}(d) f = {same}(e, w)
        g = {up}(f, u) h = Add(g, d) i = {up}(h, u) j = Add(i, b) y = {same}(j, w)"""
    random = np.random.default_rng(0)
    shapes = {"first": (3, 1, 3, 3), "w": (3, 3, 3, 3), "u": (3, 3, 2, 2), "s": (3,)}
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return build(f"(float[1,1,height,width] x) => (float[1,3,height,width] y) {{ {body} }}", **weights)


def by_hand(model, x, tile, halo):
    """The joined output, and the shape of each piece."""
    session, shapes = session_of(model), []
    joined = np.zeros((1, 3, *x.shape[2:]), np.float32)
    for top, left in product(range(0, x.shape[2], tile[0]), range(0, x.shape[3], tile[1])):
        above, before = min(top, halo[0]), min(left, halo[1])
        piece = x[..., top - above : top + tile[0] + halo[0], left - before : left + tile[1] + halo[1]]
        output = session.run(None, {"x": np.ascontiguousarray(piece)})[0]
        joined[..., top : top + tile[0], left : left + tile[1]] = output[..., above:, before:][
            ..., : tile[0], : tile[1]
        ]
        shapes.append(piece.shape[2:])
    return joined, shapes


def whole(model, *shape):
    x = np.random.default_rng(1).standard_normal((1, 1, *shape), np.float32)
    return x, session_of(model).run(None, {"x": x})[0]


def test_a_run_by_the_plan_equals_the_whole_run(tmp_path):
    plan = onnxscan.scan(unet(), tile="32x24", volume=(101, 70), target=target_file(tmp_path, **ONLY_LAUNCHES)).tiling
    x, expected = whole(unet(), *plan.padded_volume)
    joined, shapes = by_hand(unet(), x, plan.tile, plan.halo)
    assert joined == pytest.approx(expected, abs=1e-3)
    assert (plan.padded_volume, plan.tiles, plan.largest_input) == ((104, 72), 4 * 3, max(shapes))
    assert plan.work_ratio == pytest.approx(sum(map(prod, shapes)) / (104 * 72), rel=1e-3)
    assert plan.total_ms == pytest.approx(12 * 10, rel=1e-3), "ten kernels of 1 ms for each tile"


@pytest.mark.parametrize("levels", [1, 2, 3])
@pytest.mark.parametrize("kernel", [3, 5])
def test_one_step_less_than_the_halo_is_not_exact(levels, kernel):
    factor, pads = 2**levels, ",".join([str(kernel // 2)] * 4)
    body = f"""a = AveragePool<kernel_shape=[{factor},{factor}], strides=[{factor},{factor}]>(x)
        b = Conv<pads=[{pads}]>(a, w) y = ConvTranspose<strides=[{factor},{factor}]>(b, u)"""
    model = build(
        f"(float[1,1,h,w2] x) => (float[1,3,h,w2] y) {{ {body} }}", w=(1, 1, kernel, kernel), u=(1, 3, factor, factor)
    )
    plan, (x, expected) = onnxscan.scan(model, tile=32).tiling, whole(model, 96, 96)
    assert plan.halo == (factor * (kernel // 2),) * 2
    assert by_hand(model, x, plan.tile, plan.halo)[0] == pytest.approx(expected, abs=1e-5)
    assert by_hand(model, x, plan.tile, [plan.halo[0] - factor] * 2)[0] != pytest.approx(expected, abs=1e-5)


def test_the_memory_is_that_of_a_tile_with_its_halo():
    report = onnxscan.scan(UNET, tile="96x96x32", target="t4")
    window = [tile + 2 * halo for tile, halo in zip((96, 96, 32), report.tiling.halo, strict=True)]
    assert report.predicted.peak_bytes == onnxscan.scan(UNET, (1, 1, *window), target="t4").predicted.peak_bytes
    assert report.totals == onnxscan.scan(UNET, receptive_field=True).totals


@pytest.mark.parametrize(("norm", "halo"), [("", 4), ("InstanceNormalization(a, s, s)", None), ("", 12)])
def test_the_error_of_a_halo_is_measured(norm, halo):
    model = unet(norm)
    x, expected = whole(model, 32, 32)
    plan = onnxscan.scan(model, tile=16, halo=halo, sample={"x": x}, measure=True, device="cpu").tiling
    joined, _ = by_hand(model, x, plan.seams.tile, plan.halo)
    assert (plan.seams.volume, plan.exact) == ((32, 32), halo == 12)
    assert plan.seams.error == pytest.approx(np.linalg.norm(joined - expected) / np.linalg.norm(expected), abs=1e-5)
    assert plan.seams.changed_share == pytest.approx(np.mean(joined.argmax(1) != expected.argmax(1)), abs=0.002)
    assert (plan.seams.error > 0.001) != plan.exact


def test_fit_chooses_the_tile_with_the_least_work(tmp_path):
    target = target_file(tmp_path, kind="cpu", channel_block=4, memory_gb=1, overhead_mb=1)
    options, limit = {"volume": "1600x960", "halo": 160, "target": target}, 100_000_000

    def plan_with(tile):
        report = onnxscan.scan(model, tile=tile, **options)
        return report.tiling.work_ratio if report.predicted.peak_range_bytes[1] <= limit else np.inf

    model = save(unet(), tmp_path)
    chosen = onnxscan.fit(model, memory=limit, **options).tiling
    others = [plan_with(tile) for tile in product((160, 320, 400, 536, 800, 1600), (240, 320, 480, 960))]
    assert 1 < chosen.work_ratio == plan_with(chosen.tile) <= min(others) < np.inf


def test_the_command_takes_a_volume(tmp_path):
    result = cli("fit", UNET, "--volume", "512x512x301", "--target", "t4", "--memory", "6GB", "--format", "json")
    found = json.loads(result.stdout)
    assert found["tiling"]["padded_volume"] == [512, 512, 302]
    assert list(found["dims"].values()) == found["tiling"]["largest_input"]
    assert found["predicted"]["peak_range_bytes"][1] <= 6e9
    assert [note["code"] for note in found["diagnostics"]] == ["fixed_size"]
    assert cli("fit", UNET, "--volume", "512", "--target", "t4", "--memory", "100MB").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--tile", "8x8"], "3 spatial axes"), (["--halo", "8"], "Add --tile"), (["--volume", "0"], "from 1 up")],
)
def test_a_wrong_extent_names_the_cause(arguments, cause):
    result = cli(UNET, *arguments)
    assert result.exit_code == 2 and cause in result.stderr
