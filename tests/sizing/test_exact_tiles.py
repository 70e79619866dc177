"""Plans that are called exact are really run, in tiles and in one pass."""

import random

import numpy as np
import pytest

import onnxscan
from onnxscan.tiles.pieces import given_lengths, spans
from tests.support import MODELS, build, session_of

LENGTH = 192
STORED = {"w3": (2, 2, 3), "w5": (2, 2, 5), "w4": (2, 2, 4), "twice": [1.0, 1.0, 2.0], "channels": (2,)}
STORED |= {"before": [0, 0, 3, 0, 0, 0], "after": [0, 0, 0, 0, 0, 3], "zero": [0], "three": [3], "back": [-3]}
STORED |= {"end": [1 << 40], "last": [2], "axis": 2}
LOCAL = [
    "{y} = Conv<pads=[1,1]>({x}, w3)",
    "{y} = Conv<pads=[4,0]>({x}, w5)",
    "{y} = Conv<pads=[3,3], dilations=[3]>({x}, w3)",
    "{y} = Conv<pads=[1,1], strides=[2]>({x}, w3)",
    "{y} = ConvTranspose<pads=[1,1], strides=[2]>({x}, w4)",
    "{y} = MaxPool<kernel_shape=[2], strides=[2]>({x})",
    "{y} = AveragePool<kernel_shape=[3], pads=[1,1]>({x})",
    '{y} = Resize<mode="linear">({x}, "", twice)',
    "{y} = Softmax<axis=1>({x})",
    "{y}_ = Tanh({x}) {y} = Add({x}, {y}_)",
    "{y}_ = Pad({x}, before) {y} = Slice({y}_, zero, back, last)",
    "{y}_ = Pad({x}, after) {y} = Slice({y}_, three, end, last)",
    "{y}_ = Slice({x}, three, end, last) {y} = Pad({y}_, before)",
    "{y}_ = Slice({x}, zero, back, last) {y} = Pad({y}_, after)",
]
NOT_LOCAL = [
    "{y} = Trilu({x})",
    "{y} = CumSum({x}, axis)",
    "{y} = InstanceNormalization({x}, channels, channels)",
    "{y}q, {y}s, {y}z = DynamicQuantizeLinear({x}) {y} = DequantizeLinear({y}q, {y}s, {y}z)",
]


def net(lines, outputs):
    ends = ", ".join(f"float[] {name}" for name in outputs)
    return build(f"(float[1,2,length] t0) => ({ends}) {{ {' '.join(lines)} }}", **STORED)


def random_net(chance):
    """A tree of steps, with one to three of its tensors as outputs."""
    lines = []
    for number in range(1, chance.randint(3, 7)):
        step = chance.choice(NOT_LOCAL if chance.random() < 0.08 else LOCAL)
        lines.append(step.format(x=f"t{chance.choice([number - 1] * 2 + [chance.randrange(number)])}", y=f"t{number}"))
    others = chance.sample(range(1, len(lines)), min(len(lines) - 1, chance.randint(0, 2)))
    numbers = chance.sample([len(lines), *others], 1 + len(others))
    return net(lines, [f"t{number}" for number in numbers])


def joins_up(model, tiling):
    session, x = session_of(model), np.random.default_rng(0).standard_normal((1, 2, LENGTH), np.float32)
    whole = session.run(None, {"t0": x})
    for kept, given in spans(LENGTH, tiling.tile[0], tiling.halo[0]):
        for right, piece in zip(whole, session.run(None, {"t0": x[..., given.start : given.stop]}), strict=True):
            start, stop, first = (each * right.shape[2] // LENGTH for each in (kept.start, kept.stop, given.start))
            if not np.allclose(piece[..., start - first : stop - first], right[..., start:stop], atol=1e-5):
                return False
    return True


def test_no_plan_that_is_called_exact_differs():
    chance, exact = random.Random(0), 0
    for number in range(200):
        model = random_net(chance)
        tiling = onnxscan.scan(model, dims={"length": LENGTH}, tile=32).tiling
        if tiling and tiling.exact:
            exact += 1
            assert joins_up(model, tiling), number
    assert exact > 120


def test_the_widest_output_sets_the_halo():
    lines = [LOCAL[0].format(x="t0", y="near"), LOCAL[2].format(x="near", y="far")]
    assert onnxscan.scan(net(lines, ["near", "far"]), tile=16).tiling.halo == (1 + 3,)


@pytest.mark.parametrize(
    "step",
    [
        *NOT_LOCAL,
        "{y} = Slice({x}, zero, three, last)",
        "{y} = Concat<axis=2>({x}, {x})",
        "{y}, at = MaxPool<kernel_shape=[2], strides=[2]>({x})",
        "{y} = ConvTranspose<strides=[2], output_shape=[256]>({x}, w4)",
        "n = Size({x}) most = Cast<to=1>(n) {y} = Clip({x}, most)",
        'n = Shape<start=2>({x}) r = Mod(n, three) p = Concat<axis=0>(zero, r) {y} = Pad({x}, p, "", last)',
    ],
)
def test_an_operator_that_is_not_local_is_named(step):
    tiling = onnxscan.scan(
        net([LOCAL[0].format(x="t0", y="a"), step.format(x="a", y="odd")], ["a", "odd"]), dims={"length": 128}, tile=16
    ).tiling
    assert (tiling.exact, "odd" in tiling.reason) == (False, True)


def test_a_map_that_is_padded_to_fit_another_is_local():
    down = "d = MaxPool<kernel_shape=[2], strides=[2]>(t0) u = ConvTranspose<pads=[1,1], strides=[2]>(d, w4)"
    lack = "n = Shape<start=2>(t0) m = Shape<start=2>(u) k = Sub(n, m) p = Concat<axis=0>(zero, k)"
    model = net([down, lack, 'f = Pad(u, p, "", last) y = Add(t0, f)'], ["y"])
    tiling = onnxscan.scan(model, tile=32).tiling
    assert (tiling.exact, joins_up(model, tiling)) == (True, True)


@pytest.mark.parametrize("step", ["Add", "PRelu"])
def test_a_stored_map_is_not_local(step):
    text = f"(float[1,2,64] x) => (float[] y) {{ a = Conv<pads=[1,1]>(x, w) y = {step}(a, table) }}"
    for table, exact in (((1, 2, 64), False), ((1, 2, 1), True)):
        assert onnxscan.scan(build(text, w=(2, 2, 3), table=table), tile=16).tiling.exact is exact


def test_a_measurement_tries_an_exact_plan_too():
    tiling = onnxscan.scan(net([LOCAL[0].format(x="t0", y="y")], ["y"]), tile=16, measure=True, device="cpu").tiling
    assert (tiling.exact, tiling.seams.error < 1e-6) == (True, True)


def test_each_figure_says_whether_it_is_of_a_tile():
    model = net([LOCAL[0].format(x="t0", y="y")], ["y"])
    for options, scopes in (({}, ("input",) * 2), ({"tile": 16}, ("tile", "input")), ({"volume": 99}, ("tile",) * 2)):
        predicted = onnxscan.scan(
            model, dims={} if "volume" in options else {"length": 99}, target="t4", **options
        ).predicted
        assert (predicted.memory_for, predicted.time_for) == scopes


def test_the_lengths_of_the_tiles_are_counted_without_listing_them():
    for length, tile, halo in np.ndindex(24, 9, 12):
        listed = sorted(len(span.given) for span in spans(length + 1, tile + 1, halo))
        assert sorted(given_lengths(length + 1, tile + 1, halo).elements()) == listed


def test_a_huge_volume_gets_a_plan_and_a_larger_one_a_refusal():
    path = MODELS / "unet3d.dynamo.onnx"
    assert 1 < onnxscan.fit(path, volume="51200x51200x30000", target="t4").tiling.work_ratio < 1.25
    with pytest.raises(onnxscan.UsageError, match="may have up to"):
        onnxscan.fit(path, volume=200_000, target="t4")
