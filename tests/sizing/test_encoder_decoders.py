"""Random encoder-decoder nets, held against onnxruntime and against scans at sizes that a sweep has not seen."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import onnxscan
from tests.support import from_nodes, session_of

CHANNELS = 2


class Net:
    """It slides only along the last axis, so that long inputs stay cheap."""

    def __init__(self):
        self.nodes, self.stored, self.random = [], {}, np.random.default_rng(0)

    def add(self, op_type, *inputs, **attributes):
        self.nodes.append(helper.make_node(op_type, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def store(self, array):
        self.stored[f"w{len(self.stored)}"] = np.asarray(array, np.float32)
        return f"w{len(self.stored) - 1}"

    def weight(self, kernel, inputs=CHANNELS):
        return self.store(self.random.normal(size=(CHANNELS, inputs, kernel)) / 2)

    def block(self, x, kernel, dilation, inputs=CHANNELS):
        pads = [dilation * (kernel // 2)] * 2
        return self.add("Tanh", self.add("Conv", x, self.weight(kernel, inputs), pads=pads, dilations=[dilation]))

    def down(self, x, kind, stride):
        if kind == "conv":
            return self.add("Conv", x, self.weight(3), strides=[stride], pads=[1, 1])
        if kind == "patch":
            return self.add("Conv", x, self.weight(stride), strides=[stride])
        return self.add("MaxPool", x, kernel_shape=[stride], strides=[stride])

    def up(self, x, kind, stride):
        if kind == "transposed":
            return self.add("ConvTranspose", x, self.weight(stride), strides=[stride])
        if kind == "overlapping":
            return self.add("ConvTranspose", x, self.weight(stride + 2), strides=[stride], pads=[1, 1])
        return self.add("Resize", x, "", self.store([1, 1, stride]), mode=kind)

    def level(self, x, levels):
        if not levels:
            return self.block(x, 3, 1)
        kernel, dilation, down, stride, up = levels[0]
        skip = self.block(x, kernel, dilation)
        inner = self.up(self.level(self.down(skip, down, stride), levels[1:]), up, stride)
        return self.block(self.add("Concat", skip, inner, axis=1), kernel, 1, inputs=2 * CHANNELS)


LEVEL = st.tuples(
    st.sampled_from([1, 3, 5]),
    st.sampled_from([1, 2]),
    st.sampled_from(["conv", "patch", "pool"]),
    st.sampled_from([2, 2, 3]),
    st.sampled_from(["transposed", "overlapping", "nearest", "linear"]),
)


@st.composite
def nets(draw):
    net, x = Net(), "x"
    if stem := draw(st.sampled_from([None, None, "conv", "patch"])):  # Nothing is joined to it, so it may round.
        x = net.down(x, stem, 2)
    x = net.level(x, draw(st.lists(LEVEL, min_size=1, max_size=3)))
    if stem:
        net.up(x, "transposed", 2)
    return from_nodes(net.nodes, ["batch", CHANNELS, "length"], net.stored)


def runs(session, length):
    try:
        return session.run(None, {"x": np.ones((1, CHANNELS, length), np.float32)})[0].size > 0
    except (Fail, InvalidArgument, RuntimeException):
        return False


@settings(max_examples=40)
@given(nets())
def test_the_valid_sizes_are_those_that_onnxruntime_runs(model):
    valid, session = onnxscan.sweep(model).valid["length"], session_of(model)
    lengths = [*range(1, 120), *range(1000, 1060)]
    assert [length for length in lengths if length in valid] == [length for length in lengths if runs(session, length)]
    assert valid.maximum is None


@settings(max_examples=25)
@given(nets(), st.integers(1, 40), st.integers(0, 300))
def test_formulas_equal_scans_at_fresh_sizes(model, batch, steps):
    result = onnxscan.sweep(model)
    domain = result.formulas_hold_for["length"]
    dims = {"batch": batch, "length": domain.minimum + steps * domain.step}
    totals = onnxscan.scan(model, dims=dims).totals
    for name in ("macs", "flops", "dmas", "bytes_moved"):
        assert eval(result.formulas[name], dict(dims)) == getattr(totals, name)


def in_tiles(session, x, tile, halo):
    parts = []
    for start in range(0, x.shape[-1], tile):
        first = max(0, start - halo)
        (y,) = session.run(None, {"x": x[..., first : start + tile + halo]})
        parts.append(y[..., start - first : start - first + tile])
    return np.concatenate(parts, axis=-1)


@settings(max_examples=40)
@given(nets(), st.integers(1, 70))
def test_tiled_inference_equals_whole_inference(model, wanted):
    tiling, session = onnxscan.scan(model, dims={"length": 864}, tile=wanted).tiling, session_of(model)
    (tile,), (halo,), (align,) = tiling.tile, tiling.halo, tiling.align
    assert tiling.exact
    assert (tile % align, halo % align) == (0, 0)
    assert wanted <= tile < wanted + align
    x = np.random.default_rng(0).normal(size=(1, CHANNELS, 864)).astype(np.float32)
    assert in_tiles(session, x, tile, halo) == pytest.approx(session.run(None, {"x": x})[0], abs=1e-5)
