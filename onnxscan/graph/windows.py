"""The sliding window of a convolution or pool along each spatial axis, with padding worked out as onnxruntime does."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from onnxscan.graph.ir import Dims, Mismatch, Op, Shape, Tensor
from onnxscan.graph.roles import MS, Role, roles

CONVOLUTIONS = (
    *("Conv", "ConvInteger", "QLinearConv", "DeformConv"),
    *(MS + name for name in ("FusedConv", "NhwcConv", "NhwcFusedConv", "QLinearConv")),
)
POOLS = ("MaxPool", "AveragePool", "LpPool", MS + "QLinearAveragePool", MS + "NhwcMaxPool")


class Window(NamedTuple):
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    """Padding. A transposed convolution crops its output by it."""
    output: int | None

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1


def channels_last(op: Op) -> bool:
    return op.node.op_type.startswith("Nhwc") or bool(op.attr("channels_last"))


def channels_first(op: Op) -> Dims:
    """The dimensions of the op's data as batch, channels, then space."""
    dims = op.inputs[0].dims
    return (dims[0], dims[-1], *dims[1:-1]) if channels_last(op) else dims


def kernel_tensor(op: Op) -> Tensor:
    return op.inputs[roles(op).index(Role.WEIGHT)]


def kernel_shape(op: Op) -> Shape:
    """The weight's shape as outputs, inputs, then space."""
    shape = kernel_tensor(op).shape
    return (shape[0], shape[-1], *shape[1:-1]) if op.node.op_type.startswith("Nhwc") else shape


def windows(op: Op) -> list[Window]:
    """For a convolution, a transposed convolution or a pool."""
    space = channels_first(op)[2:]
    kernel = op.attributes["kernel_shape"] if op.key in POOLS else kernel_shape(op)[2:]
    if len(kernel) != len(space):
        raise Mismatch(f"its kernel has {len(kernel)} spatial axes, but its input has {len(space)}")
    if op.key == "ConvTranspose":
        return transposed_windows(space, kernel, op.attributes)
    return [
        _forward(size, window, op.attributes, pool=op.key in POOLS)
        for size, window in zip(space, _declared(kernel, op.attributes), strict=True)
    ]


def transposed_windows(space: Dims, kernel: Sequence[int], attributes: Mapping[str, Any]) -> list[Window]:
    rank, mode = len(space), attributes.get("auto_pad", "NOTSET")
    extras = attributes.get("output_padding") or (0,) * rank
    targets = (attributes.get("output_shape") or (None,) * rank)[-rank:]
    result = []
    for size, window, extra, target in zip(space, _declared(kernel, attributes), extras, targets, strict=True):
        if size is None:
            result.append(window._replace(output=target))
            continue
        full = (size - 1) * window.stride + window.span + extra
        if target is not None or mode.startswith("SAME"):
            total = max(0, full - (size * window.stride if target is None else target))
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            window = window._replace(before=before, after=total - before)
        output = full - window.before - window.after if target is None else target
        if output <= 0:
            raise Mismatch(f"its padding leaves an output of length {output}")
        result.append(window._replace(output=output))
    return result


def _declared(kernel: Sequence[int], attributes: Mapping[str, Any]) -> list[Window]:
    rank = len(kernel)
    strides, dilations = (attributes.get(name) or (1,) * rank for name in ("strides", "dilations"))
    explicit = attributes.get("auto_pad", "NOTSET") in ("NOTSET", "")
    pads = (explicit and attributes.get("pads")) or (0,) * 2 * rank
    if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank) or min(*kernel, *strides, *dilations) < 1:
        raise Mismatch(f"its kernel, strides, dilations and pads do not describe {rank} spatial axes")
    return [Window(*axis, None) for axis in zip(kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)]


def _forward(size: int | None, window: Window, attributes: Mapping[str, Any], pool: bool) -> Window:
    if size is None:
        return window
    mode, stride = attributes.get("auto_pad", "NOTSET"), window.stride
    if mode.startswith("SAME"):
        # onnxruntime's pools leave the dilation out of this sum and fail ONNX's own tests, so the standard holds.
        total = max(0, (-(-size // stride) - 1) * stride + window.span - size)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        window = window._replace(before=before, after=total - before)
    room = size + window.before + window.after - window.span
    if pool and attributes.get("ceil_mode"):
        output = -(-room // stride) + 1
        output -= (output - 1) * stride >= size + window.before  # A last window that starts in the padding is dropped.
    else:
        output = 1 if pool and -stride < room < 0 else room // stride + 1  # The runtime rounds toward zero.
    if output <= 0 < size:
        raise Mismatch(f"a window of {window.span} does not fit into a padded length of {room + window.span}")
    return window._replace(output=max(output, 0))
