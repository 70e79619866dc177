"""Unfolds, rolls, joins and class tokens, against what lights up in onnxruntime."""

import numpy as np
import pytest

import onnxscan
from tests.receptive.test_probing import CHANNELS, Net, probed
from tests.support import build, from_nodes

END = 2**63 - 1


def ones(*shape):
    return np.ones(shape, np.float32)


def cut(net, x, start, stop, axis):
    return net.add("Slice", x, [start], [stop], [axis])


def roll(net, x, shift, axis):
    return net.add("Concat", cut(net, x, -shift, END, axis), cut(net, x, 0, -shift, axis), axis=axis)


def unfolded(net, x, shape):
    """A convolution written as a table of windows along each axis and a product."""
    counts, taps, order = [], [], []
    for place, length in enumerate(shape):
        kernel, stride, dilation = (net.random.choice(choices) for choices in ((1, 2, 3, 4), (1, 2, 3), (1, 2)))
        table = np.arange(kernel)[:, None] * dilation + np.arange(0, length - (kernel - 1) * dilation, stride)
        axis, flipped = 2 + 2 * place, net.random.choice([False, True])
        x = net.add("Gather", x, table.T if flipped else table, axis=axis)
        counts.append(table.shape[1]), taps.append(kernel), order.append((axis + flipped, axis + 1 - flipped))
    x = net.add("Transpose", x, perm=[0, 1, *(pair[0] for pair in order), *(pair[1] for pair in order)])
    depth = CHANNELS * int(np.prod(taps))
    x = net.add("MatMul", ones(CHANNELS, depth), net.add("Reshape", x, [0, depth, -1]))
    return net.add("Reshape", x, [0, CHANNELS, *counts])


def in_windows(net, x, shape, side):
    """Attention within windows, as in Swin."""
    height, width = (size // side for size in shape)
    x = net.add("Reshape", x, [0, CHANNELS, height, side, width, side])
    x = net.add("Reshape", net.add("Transpose", x, perm=[0, 2, 4, 3, 5, 1]), [-1, side * side, CHANNELS])
    x = net.add("MatMul", ones(side * side, side * side), x)
    x = net.add("Transpose", net.add("Reshape", x, [-1, height, width, side, side, CHANNELS]), perm=[0, 5, 1, 3, 2, 4])
    return net.add("Reshape", x, [0, CHANNELS, *shape])


def shifted_windows(net, x, shape):
    for _ in range(2):
        shift = net.random.choice([-3, -2, -1, 1, 2])
        inner = in_windows(net, roll(net, roll(net, x, -shift, 2), -shift, 3), shape, 4)
        x = net.add("Add", x, roll(net, roll(net, inner, shift, 2), shift, 3))
    return x


def circular(net, x, shape):
    for axis in (2, 3):
        x = net.add("Concat", cut(net, x, -2, END, axis), x, cut(net, x, 0, 1, axis), axis=axis)
    return x


def class_token(net, x, shape):
    """The map is flattened, gets tokens before and after it, and is made a map again, as in CoaT."""
    before, after = net.random.randint(1, 2), net.random.randint(0, 1)
    tokens = net.add("Transpose", net.add("Reshape", x, [0, CHANNELS, -1]), perm=[0, 2, 1])
    if net.random.random() < 0.5:
        tokens = net.add("Pad", tokens, [0, before, 0, 0, after, 0])
    else:
        batch = net.add("Concat", net.add("Shape", x, end=1), [1, 1], axis=0)
        first, last = (net.add("Expand", 0 * ones(1, count, CHANNELS), batch) for count in (before, after))
        tokens = net.add("Concat", first, tokens, last, axis=1)
    heads = net.add("Reshape", net.add("MatMul", tokens, ones(CHANNELS, CHANNELS)), [0, 0, CHANNELS, 1])
    tokens = net.add("Add", tokens, net.add("Reshape", heads, [0, 0, CHANNELS]))
    tokens = cut(net, tokens, before, -after or END, 1)
    return net.add("Reshape", net.add("Transpose", tokens, perm=[0, 2, 1]), [0, CHANNELS, *shape])


def flattened_blocks(net, x, shape):
    """Channels that see different positions are flattened and come back, as around MobileViT's norms."""
    deep = net.add("SpaceToDepth", x, blocksize=2)
    flat = net.add("Relu", net.add("Reshape", deep, [0, 1, -1]))
    return net.add("DepthToSpace", net.add("Reshape", flat, net.add("Shape", deep)), blocksize=2)


def overwritten(net, x, shape):
    places = np.moveaxis(np.indices((CHANNELS, *shape)), 0, -1)
    old, new = (net.add("Transpose", net.conv(x), perm=[1, 2, 3, 0]) for _ in range(2))
    result = net.add("ScatterND", old, places, new, reduction=net.random.choice(["none", "add"]))
    return net.add("Transpose", result, perm=[3, 0, 1, 2])


def scanned_and_probed(net, shape, axis):
    model = from_nodes(net.nodes, ["n", CHANNELS, *shape], net.stored)
    report = onnxscan.scan(model, receptive_field=True)
    assert not report.receptive_field.global_
    return report, *(np.moveaxis(found, axis + 1, 0) for found in probed(model, shape, axis))


def assert_boxes(report, axis, first, last, lit, positions):
    field = report.receptive_field
    assert field.size[axis] == np.where(lit, last - first + 1, 0)[positions].max()
    for position in range(len(lit))[positions]:
        box = field.box([position if index == axis else 0 for index in range(len(field.size))])[axis]
        assert box == (first[position][lit[position]].min(), last[position][lit[position]].max() + 1)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("block", [unfolded, shifted_windows, circular, class_token, flattened_blocks, overwritten])
def test_the_field_is_what_probing_shows(block, seed):
    axis, net = seed % 2, Net(seed, 2)
    shape = [96 if index == axis else 24 for index in range(2)]
    net.conv(block(net, net.conv("x"), shape))
    report, first, last, lit = scanned_and_probed(net, shape, axis)
    middle = slice(len(lit) // 2 - 4, len(lit) // 2 + 4)
    assert_boxes(report, axis, first, last, lit, middle)
    if block not in (shifted_windows, class_token, flattened_blocks):  # Elsewhere it takes whole blocks together.
        assert report.nodes[0].remaining_field[axis] == report.receptive_field.size[axis]
    assert report.nodes[0].remaining_field[axis] >= report.receptive_field.size[axis]


@pytest.mark.parametrize("seed", range(30))
def test_unrelated_pieces_that_are_joined_along_space(seed):
    """The pieces keep away from the border, and none is another's far end, so probing shows all positions."""
    net, pieces = Net(seed, 1), []
    x = net.add("Relu", "x")
    for start in net.random.sample([8, 27, 48], net.random.randint(2, 3)):
        branch = net.conv(x, stride=net.random.choice([1, 1, 2]))
        pieces.append(cut(net, branch, start, start + net.random.choice([2, 4, 4]), 2))
    net.add("Conv", net.add("Concat", *pieces, axis=2), ones(CHANNELS, CHANNELS, 2))
    report, first, last, lit = scanned_and_probed(net, [128], 0)
    assert_boxes(report, 0, first, last, lit, slice(None))
    assert report.nodes[0].remaining_field == report.receptive_field.size


def field_of(graph, **stored):
    model = build(f"(float[1,1,8] x) => (float[] y) {{ {graph} }}", **stored)
    return onnxscan.scan(model, receptive_field=True).receptive_field


def test_a_roll_by_half_and_back_changes_nothing():
    halves = "a, b = Split<axis=2, num_outputs=2>(x) r = Concat<axis=2>(b, a) c, d = Split<axis=2, num_outputs=2>(r)"
    assert field_of(halves + " s = Concat<axis=2>(d, c) t = Add(x, s) y = Conv(t, w)", w=(1, 1, 1)).size == (1,)


def test_windows_that_are_longer_than_their_row_are_not_taken_for_global():
    windows = np.arange(6)[:, None] + np.arange(3)
    assert field_of("u = Gather<axis=2>(x, i) y = ReduceSum<keepdims=0>(u, a)", i=windows, a=[3]).size == (3,)
    assert field_of("u = Gather<axis=2>(x, i) y = ReduceSum<keepdims=0>(u, a)", i=windows, a=[2]) is None


def test_irregular_windows_and_scatters_are_unknown():
    assert field_of("u = Gather<axis=2>(x, i) y = Conv(u, w)", i=[[0, 1], [2, 3], [7, 4]], w=(1, 1, 1, 2)) is None
    backwards = np.moveaxis(np.indices((1, 1, 8)), 0, -1)[:, :, ::-1]
    assert field_of("u = ScatterND(x, i, x) y = Conv(u, w)", i=backwards, w=(1, 1, 3)) is None
