"""Random branching networks, against what lights up in onnxruntime when one slice of the input is set."""

import random

import numpy as np
import pytest
from onnx import helper

import onnxscan
from tests.support import from_nodes, session_of

CHANNELS = 2


class Net:
    """Every step keeps the channel count. Weights are positive and there is no bias, so nothing cancels."""

    def __init__(self, seed, rank):
        self.random, self.rank, self.nodes, self.stored = random.Random(seed), rank, [], {}

    def add(self, op_type, *inputs, **attributes):
        names = []
        for given in inputs:
            names.append(given if isinstance(given, str) else f"c{len(self.stored)}")
            if not isinstance(given, str):
                self.stored[names[-1]] = np.asarray(given)
        self.nodes.append(helper.make_node(op_type, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def each(self, *choices):
        return [self.random.choice(choices) for _ in range(self.rank)]

    def conv(self, x, stride=1, channels_in=CHANNELS, channels_out=CHANNELS):
        """Padded at random, but so that the length is divided by the stride."""
        kernel, dilations = self.each(1, 2, 3), self.each(1, 1, 2)
        totals = [(size - 1) * dilation for size, dilation in zip(kernel, dilations, strict=True)]
        before = [self.random.randint(0, total) for total in totals]
        pads = before + [total - first for total, first in zip(totals, before, strict=True)]
        groups = self.random.choice([1, CHANNELS])
        weight = np.ones((channels_out, channels_in // groups, *kernel), np.float32)
        return self.add("Conv", x, weight, strides=[stride] * self.rank, dilations=dilations, pads=pads, group=groups)

    def same(self, x):
        match self.random.choice(["conv", "conv", "pool", "shift", "last", "shuffle"]):
            case "conv":
                return self.add("Relu", self.conv(x))
            case "pool":
                return self.add("MaxPool", x, kernel_shape=self.each(2, 3), auto_pad="SAME_LOWER")
            case "shift":
                padded = self.add("Pad", x, [0, 0, *[1] * self.rank] + [0] * (self.rank + 2))
                return self.add("Slice", padded, [0] * self.rank, [-1] * self.rank, list(range(2, self.rank + 2)))
            case "last":
                last = self.add("Transpose", x, perm=[0, *range(2, self.rank + 2), 1])
                mixed = self.add("MatMul", last, np.ones((CHANNELS, CHANNELS), np.float32))
                return self.add("Transpose", mixed, perm=[0, self.rank + 1, *range(1, self.rank + 1)])
        return self.add("Gather", x, [1, 0], axis=1)

    def down(self, x, shape):
        match self.random.choice(["conv", "pool", "resize", "fold"]):
            case "conv":
                return self.conv(x, stride=2)
            case "pool":
                return self.add("AveragePool", x, kernel_shape=self.each(2, 3), strides=[2] * self.rank, ceil_mode=1)
            case "resize":
                return self.resize(x, 0.5)
        if self.rank == 2:
            folded = self.add("SpaceToDepth", x, blocksize=2)
        else:
            split = self.add("Reshape", x, [0, CHANNELS, *(n for size in shape for n in (size // 2, 2))])
            axes = range(2, 2 + 2 * self.rank)
            moved = self.add("Transpose", split, perm=[0, 1, *axes[1::2], *axes[::2]])
            folded = self.add("Reshape", moved, [0, -1, *(size // 2 for size in shape)])
        return self.conv(folded, channels_in=CHANNELS << self.rank)

    def resize(self, x, scale):
        # The runtime has cubic resizing for 2-D only.
        mode = self.random.choice(["nearest", "linear", "cubic"][: 3 if self.rank == 2 else 2])
        where = self.random.choice(["half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric"])
        rounding = self.random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
        scales = np.float32([1, 1] + [scale] * self.rank)
        more = {"cubic_coeff_a": 0.25} if mode == "cubic" else {}  # All weights are then positive.
        return self.add(
            "Resize", x, "", scales, mode=mode, coordinate_transformation_mode=where, nearest_mode=rounding, **more
        )

    def up(self, x, shape):
        match self.random.choice(["transposed", "transposed", "resize", "shuffle"]):
            case "transposed":
                kernel, dilations = self.each(1, 2, 3, 4), self.each(1, 1, 2)
                excess = [(size - 1) * dilation - 1 for size, dilation in zip(kernel, dilations, strict=True)]
                before = [self.random.randint(0, max(0, total)) for total in excess]
                return self.add(
                    "ConvTranspose",
                    x,
                    np.ones((CHANNELS, CHANNELS, *kernel), np.float32),
                    strides=[2] * self.rank,
                    dilations=dilations,
                    pads=before + [max(0, total) - first for total, first in zip(excess, before, strict=True)],
                    output_padding=[int(total < 0) for total in excess],
                )
            case "resize":
                return self.resize(x, 2)
        deep = self.conv(x, channels_out=CHANNELS << self.rank)
        if self.rank == 2 and self.random.random() < 0.6:
            return self.add("DepthToSpace", deep, blocksize=2, mode=self.random.choice(["DCR", "CRD"]))
        split = self.add("Reshape", deep, [0, CHANNELS, *[2] * self.rank, *shape])
        order = [axis for index in range(2, 2 + self.rank) for axis in (index + self.rank, index)]
        moved = self.add("Transpose", split, perm=[0, 1, *order])
        return self.add("Reshape", moved, [0, CHANNELS, *(2 * size for size in shape)])

    def block(self, x, shape, depth):
        half = [size // 2 for size in shape]
        match self.random.choice(["same", "u", "u", "add", "concat"] if depth else ["same"]):
            case "same":
                return self.same(x)
            case "u":
                return self.up(self.block(self.down(x, shape), half, depth - 1), half)
            case "add":
                return self.add("Add", self.block(x, shape, depth - 1), self.block(x, shape, depth - 1))
        joined = self.add("Concat", x, self.block(x, shape, depth), axis=1)
        if self.random.random() < 0.3:
            return self.add("Slice", joined, [1], [3], [1])
        return self.conv(joined, channels_in=2 * CHANNELS)


def probed(model, shape, axis):
    """For each output element, the first and last input slice that lights it up. Each slice is one of a batch."""
    length = shape[axis]
    x = np.zeros((length, CHANNELS, *shape), np.float32)
    np.moveaxis(x, axis + 2, 1)[np.arange(length), np.arange(length)] = 1
    lit = np.concatenate([session_of(model).run(None, {"x": part})[0] > 0 for part in np.array_split(x, 2)])
    return lit.argmax(0), length - 1 - lit[::-1].argmax(0), lit.any(0)


@pytest.mark.parametrize(
    ("rank", "seed"), [(rank, seed) for rank, count in ((1, 120), (2, 80), (3, 16)) for seed in range(count)]
)
def test_the_field_is_what_probing_shows(rank, seed):
    axis = seed % rank
    shape = [128 if index == axis else 32 if rank == 2 else 16 for index in range(rank)]
    net = Net(seed, rank)
    x = net.block(net.block(net.conv("x"), shape, 2), shape, 1)
    if seed % 3 == 0:
        net.up(x, shape)
    model = from_nodes(net.nodes, ["n", CHANNELS, *shape], net.stored)
    report = onnxscan.scan(model, receptive_field=True)
    field = report.receptive_field
    first, last, lit = (np.moveaxis(found, axis + 1, 0) for found in probed(model, shape, axis))
    middle = slice(len(lit) // 2 - 8, len(lit) // 2 + 8)
    assert field.size[axis] == np.where(lit, last - first + 1, 0)[middle].max()
    assert not field.global_
    widest = 0
    for position in range(len(lit))[middle]:
        start, stop = field.box([position if index == axis else 0 for index in range(rank)])[axis]
        if lit[position].any():
            assert (start, stop) == (first[position][lit[position]].min(), last[position][lit[position]].max() + 1)
            widest = max(widest, stop - start)
    assert report.nodes[0].remaining_field[axis] >= widest
